"""The command that writes an Accel-Sim trace."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option
lazy from rich.console import Group

from synth.cli import options as o
from synth.cli.machines import chosen_gpu
from synth.cli.outcome import Outcome
lazy from synth.cli.progress import progress_bar
lazy from synth.report.terminal import heading, metrics, notes, section
lazy from synth.report.units import size
lazy from synth.workflow.tracing import Traced
lazy from synth.workflow.tracing import trace as write_trace


def trace(
    proxy: Annotated[Path, Argument(metavar="DIR", help="The proxy's folder.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FOLDER", help="The trace's folder, if not DIR/traces."),
    ] = None,
    gpu: o.Gpu = o.DEFAULT_GPU,
    settings: o.Settings = None,
    nvcc: o.Nvcc = None,
    json: o.Json = False,
) -> Outcome:
    """Write a proxy as an Accel-Sim trace, with no GPU."""
    with progress_bar() as on_progress:
        result = write_trace(
            proxy, output, gpu=chosen_gpu(gpu, settings), nvcc=nvcc, on_progress=on_progress
        )
    return Outcome(result, lambda: _traced_view(result))


def _traced_view(result: Traced) -> Group:
    written = metrics(
        ("Launches", f"{result.launches:,}", ""),
        ("Thread instructions", f"{result.thread_instructions:,}", ""),
        ("Warp instructions", f"{result.warp_instructions:,}", ""),
        ("Binary version", str(result.binary_version), ""),
        ("Size", size(result.size_bytes), ""),
    )
    cautions = (
        "It is mapped from PTX, so its cycles won't match those of a trace from a real GPU.",
        f"Its grids suit the SM count and occupancy of {result.gpu}. Trace again if those change.",
    )
    return Group(
        heading(f"Accel-Sim trace of proxy {result.id}", result.gpu),
        section(f"Written to {result.folder}", written),
        *notes(cautions),
    )
