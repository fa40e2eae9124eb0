"""What the built-in simulator measured."""

from collections.abc import Callable, Mapping

from rich.console import Group
from rich.table import Table

from synth.report.terminal import heading, notes, section, table
from synth.report.units import count, plural, share
from synth.workflow.results import Simulated, Timing
from synth.workflow.tools import source_name

type Metrics = Mapping[str, Callable[[Timing], str]]

SPEED: Metrics = {
    "IPC (thread instructions a cycle)": lambda run: f"{run.ipc:,.2f}",
    "Cycles": lambda run: f"{run.cycles:,}",
    "Thread instructions": lambda run: f"{run.thread_instructions:,}",
    "Warp instructions": lambda run: f"{run.warp_instructions:,}",
    "Launches": lambda run: f"{run.launches:,}",
    "Achieved occupancy": lambda run: f"{run.occupancy:.1%}",
    "SIMT efficiency": lambda run: f"{run.simt_efficiency:.1%}",
}
WITH_LATENCY: Metrics = {
    "IPC with launch latency": lambda run: f"{run.ipc_with_launch_latency:,.2f}",
    "Cycles with launch latency": lambda run: f"{run.cycles_with_launch_latency:,}",
}
MISS_RATES: Metrics = {
    "L1 miss rate": lambda run: share(run.l1_misses, run.l1_accesses),
    "L2 miss rate": lambda run: share(run.l2_misses, run.l2_accesses),
}
_TRAFFIC: Metrics = {
    "L1 accesses": lambda run: f"{run.l1_accesses:,}",
    "L2 accesses": lambda run: f"{run.l2_accesses:,}",
    "DRAM reads": lambda run: f"{run.dram_reads:,}",
    "DRAM writes": lambda run: f"{run.dram_writes:,}",
}


def rows(metrics: Metrics, *runs: Timing) -> list[tuple[str, ...]]:
    return [(name, *map(value, runs)) for name, value in metrics.items()]


def simulated_view(result: Simulated) -> Group:
    kernels = plural(len(result.kernels), "kernel")
    return Group(
        heading(f"Built-in simulator, {result.gpu}", kernels),
        section("Summary, without launch latency", table(("", ">"), rows(SPEED, result))),
        section("Launch latency", table(("", ">"), rows(WITH_LATENCY, result))),
        section(
            "Memory, in 32-byte sectors", table(("", ">"), rows({**_TRAFFIC, **MISS_RATES}, result))
        ),
        section("Scheduler cycles", _stalls(result)),
        section("Kernels", _kernels(result)),
        *notes(result.notes),
    )


def _stalls(run: Timing) -> Table:
    cycles = run.warp_instructions + sum(run.stalls.values())
    stalls = sorted(run.stalls.items(), key=lambda each: -each[1])
    uses = [("Issued", run.warp_instructions), *((f"Stalled: {why}", n) for why, n in stalls if n)]
    return table(("", ">"), ((name, share(n, cycles)) for name, n in uses))


def _kernels(result: Simulated) -> Table:
    return table(
        ("Kernel", ">Launches", ">Cycles", ">Share", ">Thread instructions", ">IPC"),
        (
            (
                source_name(name),
                f"{run.launches:,}",
                f"{run.cycles:,}",
                share(run.cycles, result.cycles),
                count(run.thread_instructions),
                f"{run.ipc:,.2f}",
            )
            for name, run in sorted(result.kernels.items(), key=lambda each: -each[1].cycles)
        ),
    )
