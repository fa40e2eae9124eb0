"""A proxy's score on the user's GPGPU-Sim."""

import shlex

from rich.console import Group
from rich.text import Text

from synth.report.simulation import MEMORY, SPEED, WITH_LATENCY, rows, scheduler_uses
from synth.report.terminal import heading, metrics, notes, section, table
from synth.report.units import share
from synth.workflow.kernel_names import source_name
from synth.workflow.results import Judged


def judged_view(result: Judged) -> Group:
    manifest, runs = result.manifest, (result.original, result.estimate, result.proxy)
    seconds = f"{result.original_seconds:,.1f} against {result.proxy_seconds:,.1f}"
    clock = "CPU" if result.clock == "cpu" else "elapsed"
    summary = metrics(
        ("IPC error", f"{result.ipc_error:.2%}", "of the proxy's weighted estimate"),
        ("Cycle error", f"{result.cycle_error:.2%}", "of the same"),
        ("Raw IPC error", f"{result.raw_ipc_error:.2%}", "of the proxy's own IPC, with no weights"),
        ("Reduction", f"{result.instruction_reduction:,.2f}x", "in thread instructions"),
        ("Speed-up", f"{result.speedup:,.2f}x", f"{seconds} {clock} seconds"),
    )
    verdict = Text(f"Met: the error is within {manifest.max_error:.2%}.", "bold green")
    if result.shortfall:
        verdict = Text(f"Not met: {result.shortfall}.", "bold red")
    figures = {**SPEED, **MEMORY, **scheduler_uses(result.original), **WITH_LATENCY}
    files = [
        ("Config", str(result.config)),
        *(("Then", f"{name} {value}") for name, value in result.overrides.items()),
        ("Original's log", str(result.original_log)),
        ("Proxy's log", str(result.proxy_log)),
    ]
    command = shlex.join([manifest.program, *manifest.arguments])
    return Group(
        heading(f"{command} -> {result.folder}", f"proxy {manifest.id}, {manifest.compiler}"),
        section(f"Score on {result.simulator}, {result.original.gpu}", summary, verdict),
        section("Figures", table(("", ">Original", ">Estimate", ">Proxy"), rows(figures, *runs))),
        *([_kernels(result)] if len(result.original.kernels) > 1 else []),
        section("Files", table(("", ""), files)),
        *notes(result.notes),
    )


def _kernels(result: Judged) -> Group:
    estimated = {name: each.cycles for name, each in result.estimate.kernels.items()}
    return section(
        "Cycles by kernel",
        table(
            ("Kernel", ">Share", ">Original", ">Estimate"),
            (
                (
                    source_name(name),
                    share(run.cycles, result.original.cycles),
                    f"{run.cycles:,}",
                    f"{estimated[name]:,}" if name in estimated else "-",
                )
                for name, run in result.original.kernels.items()
            ),
        ),
    )
