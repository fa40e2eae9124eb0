"""The command that runs a study."""

import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import synth
from synth.cli import options as o
from synth.cli.outcome import DONE, FAILED, Outcome
lazy from synth.report.studies import job_line, studied_view
lazy from synth.workflow.study_results import JobReport

_QUIET_SECONDS = 1


def study(
    file: Annotated[Path, Argument(metavar="STUDY.toml", help="Its workloads and machines.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="Its results, and its finished jobs."),
    ] = None,
    jobs: Annotated[
        int | None,
        Option("-j", "--jobs", metavar="N", help="Jobs at a time: by default, one for each core."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    slurm: Annotated[
        bool, Option("--slurm", help="Run in --jobs Slurm jobs, as the file's [slurm] says.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the jobs, and run none.")] = False,
    json: o.Json = False,
) -> Outcome:
    """Evaluate workloads and their proxies on many machines, and write a report."""
    printed = 0.0

    def on_job(job: JobReport, ended: int, total: int) -> None:
        nonlocal printed
        if job.is_bad or ended == total or time.monotonic() - printed > _QUIET_SECONDS:
            printed = time.monotonic()
            print(job_line(job, ended, total), file=sys.stderr, flush=True)

    result = synth.run_study(
        file, output, jobs=jobs, scheduler=scheduler, slurm=slurm, dry_run=dry_run, on_job=on_job
    )
    status, reason = DONE, None
    if failures := result.failures:
        status = FAILED
        reason = f"{len(failures):,} of {len(result.jobs):,} jobs failed; a rerun tries them again"
    return Outcome(result, lambda: studied_view(result), status, reason)
