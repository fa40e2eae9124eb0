"""The command that reads a simulator's logs of a proxy."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import synth
from synth.cli import options as o
from synth.cli.outcome import DONE, FAILED, Outcome
lazy from synth.report.estimates import estimated_view, length_verdict, remarks
lazy from synth.workflow.estimate_csv import estimates_csv


def estimate(
    proxy: Annotated[
        Path, Argument(metavar="DIR", help="The proxy's folder, or a folder of proxies.")
    ],
    logs: Annotated[
        list[Path],
        Argument(metavar="LOG...", help="Logs of GPGPU-Sim or Accel-Sim, or a sim_run_* tree."),
    ],
    stats: Annotated[
        Path | None,
        Option(metavar="FILE", help="More counters, as Accel-Sim's example_stats.yml lists them."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="Write a CSV, with a row for each log."),
    ] = None,
    by_kernel: Annotated[
        bool, Option("--by-kernel", help="Add a row for each kernel to the CSV.")
    ] = False,
    json: o.Json = False,
) -> Outcome:
    """Give the original's figures from a simulator's logs of its proxy.

    A folder of logs is printed as CSV, unless -o or --json is given.
    """
    result = synth.estimate(proxy, logs, stats=stats, output=output, by_kernel=by_kernel)
    reasons = "".join(f"\n  {each.reason}" for each in result.refused)
    status, reason = (FAILED, f"some logs give no estimate:{reasons}") if reasons else (DONE, None)
    if output or json or not any(each.is_dir() for each in logs):
        return Outcome(result, lambda: estimated_view(result), status, reason)
    sys.stdout.buffer.write(estimates_csv(result, by_kernel).encode(errors="surrogateescape"))
    disagreements = (length_verdict(each) for each in result.length_checks if not each.agree)
    for line in (*disagreements, *remarks(result)):
        print(f"synth: {line}", file=sys.stderr)
    return Outcome(result, None, status, reason)
