"""Peak memory beyond the program's own buffers, at one size and at ten times the instructions.

python benchmarks/memory.py
"""

import dataclasses
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor

from suite import BUNDLED, Workload, read_suite

import synth

# Ten times the blocks, the blocks and trips, and the launches and blocks.
SIZES = {"saxpy": (5_200_000, 52_000_000), "matmul_tiled": (282, 608), "wavefront": (1455, 4600)}


def peak_mib(call: str, workload: Workload) -> float:
    with workload.checked_output() as stdout, tempfile.TemporaryDirectory() as folder:
        output = [folder] if call == "shrink" else []
        getattr(synth, call)(workload.input, *output, args=workload.args, stdout=stdout)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def buffers_mib(workload: Workload) -> float:
    with workload.checked_output() as stdout:
        profile = synth.profile_program(workload.input, args=workload.args, stdout=stdout).profile
    calls = (s.call for kernel in profile.kernels for part in kernel.strata for s in part.samples)
    return sum(each.size for each in {each for call in calls for each in call.buffers}) / 2**20


def main() -> None:
    bundled = {each.name: each for each in read_suite(BUNDLED)}
    print("workload size buffers_mib profile_mib simulate_mib shrink_mib")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        pool.submit(peak_mib, "shrink", read_suite(BUNDLED, "test")[0]).result()
        for name, sizes in SIZES.items():
            for size in sizes:
                workload = dataclasses.replace(bundled[name], args=[str(size)])
                own = pool.submit(buffers_mib, workload).result()
                calls = ("profile_program", "simulate", "shrink")
                beyond = [pool.submit(peak_mib, call, workload).result() - own for call in calls]
                print(name, size, *(round(each) for each in (own, *beyond)), flush=True)


if __name__ == "__main__":
    main()
