"""Times profiling and simulating on one core, with the peak memory of each.

python benchmarks/speed.py --csv speed.csv workloads/workloads.toml more.toml

Each figure is one call of the API in a new process, once the caches are warm. It counts that
process's CPU time, so it leaves out nvcc and the host program's own work.
"""

import argparse
import csv
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from suite import BUNDLED, Workload, read_suite

import synth

CALLS = {"profile": synth.profile_program, "simulate": synth.simulate}


def measure(call: str, workload: Workload) -> tuple[int, float, float]:
    """Thread instructions, millions of them a second, and peak MiB."""
    started = time.process_time()
    with workload.checked_output() as stdout:
        result = CALLS[call](
            workload.input, args=workload.args, flags=workload.flags, stdout=stdout
        )
        seconds = time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return result.thread_instructions, result.thread_instructions / seconds / 1e6, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", nargs="+", type=Path)
    parser.add_argument("--csv", type=Path, required=True)
    options = parser.parse_args()
    rates: dict[str, list[float]] = {call: [] for call in CALLS}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool, options.csv.open("w") as file:
        for call in CALLS:
            pool.submit(measure, call, read_suite(BUNDLED, "test")[0]).result()
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(
            ["workload", "call", "thread_instructions", "millions_a_second", "peak_mib"]
        )
        for workload in (each for path in options.lists for each in read_suite(path)):
            for call in CALLS:
                instructions, rate, peak = pool.submit(measure, call, workload).result()
                rates[call].append(rate)
                writer.writerow([workload.name, call, instructions, round(rate), round(peak)])
                file.flush()
    for call, measured in rates.items():
        print(f"{call}: {statistics.geometric_mean(measured):.0f} M thread instructions a second")


if __name__ == "__main__":
    main()
