"""Writes the profile of each bundled workload, at its default size, to `profiles/`."""

import dataclasses

from suite import BUNDLED, read_suite

from synth.workflow import api

if __name__ == "__main__":
    for each in read_suite(BUNDLED):
        workload = dataclasses.replace(each, args=[])
        with workload.checked_output() as stdout:
            path = BUNDLED.parents[1] / "profiles" / f"{workload.name}.json"
            api.profile(workload.input, path, stdout=stdout)
