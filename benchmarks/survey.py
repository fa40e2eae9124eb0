"""Profiles or shrinks each of a list of programs, and prints a CSV row for each.

python benchmarks/survey.py shrink LIST.toml OUTPUT [NAME...] [--cpu-seconds 300]

LIST.toml is in the format of `workloads/workloads.toml`. Programs run in its folder. OUTPUT keeps
each one's profile or proxy, and all that it printed.
"""

import argparse
import csv
import json
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

from suite import Workload, read_suite

_FIGURES = ("launches", "thread_instructions", "ipc_error", "instruction_reduction")
_COLUMNS = ("workload", "status", "verified", *_FIGURES, "cpu_seconds", "cause")


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def survey(workload: Workload, command: str, folder: Path, limit: int) -> dict[str, object]:
    output = folder / (f"{workload.name}.json" if command == "profile" else workload.name)
    program = [workload.input, *workload.flags, "--", *workload.args]
    started = _cpu_seconds()
    run = subprocess.run(
        [sys.executable, "-m", "synth.cli", command, "--json", "-o", output, *program],
        cwd=workload.folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit + 1)),
    )
    (folder / f"{workload.name}.{command}.log").write_text(run.stderr + run.stdout)
    row = {
        "workload": workload.name,
        "status": run.returncode,
        "verified": workload.passed and bool(re.search(workload.passed, run.stderr)),
        "cpu_seconds": round(_cpu_seconds() - started),
    }
    if run.returncode == -signal.SIGXCPU:
        return row | {"cause": f"stopped after {limit} CPU seconds"}
    if run.returncode not in (0, 3):
        return row | {"cause": run.stderr.strip().rpartition("\n")[2]}
    result = json.loads(run.stdout)
    return row | {name: result.get(name) for name in _FIGURES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("command", choices=["profile", "shrink"])
    parser.add_argument("list", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--cpu-seconds", type=int, default=300, help="the limit for each")
    options = parser.parse_args()
    workloads = {each.name: each for each in read_suite(options.list)}
    if unknown := set(options.names) - set(workloads):
        parser.error(f"{options.list} has no {', '.join(sorted(unknown))}")
    options.output.mkdir(parents=True, exist_ok=True)
    writer = csv.DictWriter(sys.stdout, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    for name in options.names or workloads:
        folder = options.output.resolve()
        writer.writerow(survey(workloads[name], options.command, folder, options.cpu_seconds))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
