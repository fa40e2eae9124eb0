"""Profiles or shrinks each of a list of programs, and stores a CSV row for each.

python benchmarks/survey.py shrink LIST.toml OUTPUT [NAME...] --csv ROWS.csv [--option=--keep-data]

LIST.toml is in the format of `workloads/workloads.toml`; `suite.py` reads it. OUTPUT keeps each
program's profile or proxy, and all that it printed. Rows are stored as they arrive, and those that
the file already has are skipped, so a run can be stopped and resumed.
"""

import argparse
import csv
import json
import re
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from references import update_csv
from suite import Workload, read_suite

_FIGURES = ("launches", "thread_instructions", "ipc_error", "instruction_reduction")


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def survey(
    workload: Workload, command: list[str], output: Path, log: Path, limit: int
) -> dict[str, object]:
    program = [workload.input, *workload.flags, "--", *workload.args]
    started = _cpu_seconds()
    run = subprocess.run(
        [sys.executable, "-m", "synth.cli", *command, "--json", "-o", output, *program],
        cwd=workload.folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit + 1)),
    )
    log.write_text(run.stderr + run.stdout)
    result = json.loads(run.stdout) if run.stdout else {"error": run.stderr.strip()}
    cause = result.get("error", "").rpartition("\n")[2] or result.get("shortfall")
    if run.returncode == -signal.SIGXCPU:
        cause = f"stopped after {limit} CPU seconds"
    figures = result.get("original", {}) | result
    return {
        "size": workload.size or shlex.join(workload.args),
        "status": run.returncode,
        "verified": workload.passed and bool(re.search(workload.passed, run.stderr)),
        **{name: figures.get(name) for name in _FIGURES},
        "cpu_seconds": round(_cpu_seconds() - started),
        "cause": cause,
    }


def _is_stored(path: Path, key: dict[str, str]) -> bool:
    rows = csv.DictReader(path.read_text().splitlines() if path.exists() else ())
    return any(key.items() <= row.items() for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("command", choices=["profile", "shrink"])
    parser.add_argument("list", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--csv", type=Path, required=True, help="where the rows are stored")
    parser.add_argument("--again", action="store_true", help="replace rows that are stored")
    parser.add_argument("--option", action="append", default=[], help="a word for the command")
    parser.add_argument("--cpu-seconds", type=int, default=300, help="the limit for each")
    options = parser.parse_args()
    workloads = {each.name: each for each in read_suite(options.list)}
    if unknown := set(options.names) - set(workloads):
        parser.error(f"{options.list} has no {', '.join(sorted(unknown))}")
    command = [options.command, *options.option]
    folder = options.output.resolve() / "".join(command)
    folder.mkdir(parents=True, exist_ok=True)
    for name in options.names or workloads:
        key = {"suite": options.list.stem, "workload": name, "command": shlex.join(command)}
        if options.again or not _is_stored(options.csv, key):
            output = folder / (f"{name}.json" if options.command == "profile" else name)
            log = folder / f"{name}.log"
            row = survey(workloads[name], command, output, log, options.cpu_seconds)
            update_csv(options.csv, key, row)


if __name__ == "__main__":
    main()
