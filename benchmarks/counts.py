"""Compares our thread instruction counts with GPGPU-Sim's, in `reference/rtx2060.csv`.

python benchmarks/counts.py FOLDER

FOLDER holds each row's program, named after its workload and built as `reference/README.md` says.
"""

import contextlib
import csv
import os
import sys
import tempfile
from pathlib import Path

from synth.workflow import api

REFERENCE = Path(__file__).parent / "reference" / "rtx2060.csv"


def counts(programs: Path) -> dict[str, tuple[int, int]]:
    """For each workload, our count and GPGPU-Sim's."""
    programs, found = programs.resolve(), {}
    with (
        REFERENCE.open() as rows,
        Path(os.devnull).open("w") as nowhere,
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
    ):
        for row in csv.DictReader(rows):
            name = row["workload"]
            ours = api.profile(programs / name, args=row["arguments"].split(), stdout=nowhere)
            found[name] = ours.thread_instructions, int(row["thread_instructions"])
    return found


if __name__ == "__main__":
    for name, (ours, theirs) in counts(Path(sys.argv[1])).items():
        print(f"{name:12} {ours:12,} {theirs:12,} {ours / theirs - 1:+.4%}")
