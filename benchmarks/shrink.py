"""Shrinks each program of some lists with the default settings, and tabulates the scores.

python benchmarks/shrink.py --csv results.csv workloads/workloads.toml more.toml
"""

import argparse
import csv
import statistics
import tempfile
import time
from pathlib import Path

from suite import Workload, read_suite

from synth.workflow import api


def measure(workload: Workload, proxies: Path) -> dict[str, object]:
    started = time.process_time()
    with workload.checked_output() as stdout:
        scored = api.shrink(
            workload.input,
            proxies / workload.name,
            args=workload.args,
            flags=workload.flags,
            stdout=stdout,
        )
    return {
        "workload": workload.name,
        "arguments": " ".join(workload.args),
        "own_check": "passed" if workload.passed else "none",
        "launches": scored.original.launches,
        "thread_instructions": scored.original.thread_instructions,
        "cycles": scored.original.cycles,
        "ipc_error": round(scored.ipc_error, 4),
        "raw_ipc_error": round(scored.raw_ipc_error, 4),
        "panel_error": round(scored.manifest.panel_error or 0, 4),
        "instruction_reduction": round(scored.instruction_reduction, 1),
        "met": scored.met,
        "cpu_seconds": round(time.process_time() - started),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", nargs="+", type=Path)
    parser.add_argument("--csv", type=Path, required=True)
    parser.add_argument("--only", nargs="+", help="names of workloads")
    parser.add_argument("--proxies", type=Path, help="a folder in which to keep them")
    options = parser.parse_args()
    workloads = [each for path in options.lists for each in read_suite(path)]
    rows = []
    with tempfile.TemporaryDirectory() as scratch, options.csv.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for workload in workloads:
            if options.only and workload.name not in options.only:
                continue
            row = measure(workload, (options.proxies or Path(scratch)).resolve())
            writer.writerows([row.values()] if rows else [row, row.values()])
            file.flush()
            rows.append(row)
            print(*row.values(), flush=True)
    error = statistics.mean(row["ipc_error"] for row in rows)
    reduction = statistics.geometric_mean(row["instruction_reduction"] for row in rows)
    print(f"mean IPC error {error:.2%}, geometric mean reduction {reduction:.1f}x")


if __name__ == "__main__":
    main()
