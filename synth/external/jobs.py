"""Finds the logs in a folder, such as the `sim_run_*` tree of Accel-Sim's run_simulations.py."""

import re
from dataclasses import dataclass
from pathlib import Path

_JOB_LOG = re.compile(r"\.o\d+$")


@dataclass(frozen=True)
class Job:
    """The names are those of the folders in `APP/ARGS/CONFIG/NAME.oJOBID`."""

    log: Path
    app: str | None = None
    args: str | None = None
    config: str | None = None


def job_of(log: Path) -> Job:
    folders = log.absolute().parent.parts
    return Job(log, *folders[-3:]) if _JOB_LOG.search(log.name) and len(folders) > 3 else Job(log)


def find_jobs(tree: Path) -> list[Job]:
    """Every `.log`, and the newest log of each job, since running a job again adds another."""
    logs = []
    for folder, _, names in tree.walk():
        files = [folder / name for name in names if (folder / name).is_file()]
        logs += [each for each in files if each.suffix == ".log"]
        if runs := [each for each in files if _JOB_LOG.search(each.name)]:
            logs.append(max(runs, key=lambda each: (each.stat().st_mtime_ns, each.name)))
    return [job_of(each) for each in sorted(logs)]
