"""What a simulator measured."""

import math
from collections.abc import Callable, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.table import Table

from synth.report.columns import long_table
from synth.report.terminal import heading, notes, remark, section, table
from synth.report.units import count, plural, share
from synth.workflow.kernel_names import source_name
from synth.workflow.results import Simulated, Timing, Totals

type Metrics = Mapping[str, Callable[[Timing], str]]
type Labelled = Sequence[tuple[Sequence[str], Timing]]

_SHOWN_LAUNCHES = 12


def _occupancy(run: Timing) -> str:
    return "-" if run.occupancy is None else f"{run.occupancy:.1%}"


SPEED: Metrics = {
    "IPC (thread instructions a cycle)": lambda run: f"{run.ipc:,.2f}",
    "Cycles": lambda run: f"{run.cycles:,}",
    "Thread instructions": lambda run: f"{run.thread_instructions:,}",
    "Warp instructions": lambda run: f"{run.warp_instructions:,}",
    "Launches": lambda run: f"{run.launches:,}",
    "Achieved occupancy": _occupancy,
    "SIMT efficiency": lambda run: f"{run.simt_efficiency:.1%}",
}
WITH_LATENCY: Metrics = {
    "IPC with launch latency": lambda run: f"{run.ipc_with_launch_latency:,.2f}",
    "Cycles with launch latency": lambda run: f"{run.cycles_with_launch_latency:,}",
}
MEMORY: Metrics = {
    "L1 accesses": lambda run: f"{run.l1_accesses:,}",
    "L1 hit rate": lambda run: share(run.l1_accesses - run.l1_misses, run.l1_accesses),
    "L2 accesses": lambda run: f"{run.l2_accesses:,}",
    "L2 hit rate": lambda run: share(run.l2_accesses - run.l2_misses, run.l2_accesses),
    "DRAM reads": lambda run: f"{run.dram_reads:,}",
    "DRAM writes": lambda run: f"{run.dram_writes:,}",
}
_SPEED_COLUMNS: Metrics = {
    "Cycles": SPEED["Cycles"],
    "IPC": lambda run: f"{run.ipc:,.2f}",
    "Occupancy": _occupancy,
    "SIMT": SPEED["SIMT efficiency"],
}
_MEMORY_COLUMNS = {name: value for name, value in MEMORY.items() if "accesses" not in name}


def rows(metrics: Metrics, *runs: Timing) -> list[tuple[str, ...]]:
    return [(name, *map(value, runs)) for name, value in metrics.items()]


def scheduler_uses(run: Timing) -> Metrics:
    """Issuing, then the causes of this run's stalls from the largest down, as shares."""

    def use(cause: str | None) -> Callable[[Timing], str]:
        return lambda each: share(
            each.stalls.get(cause, 0) if cause else each.warp_instructions,
            each.warp_instructions + sum(each.stalls.values()),
        )

    causes = sorted(filter(run.stalls.get, run.stalls), key=lambda each: -run.stalls[each])
    return {"Issued": use(None)} | {f"Stalled: {cause}": use(cause) for cause in causes}


def simulated_view(result: Simulated, every_launch: bool = False) -> Group:
    kernels = plural(len(result.kernels), "kernel")
    return Group(
        heading(f"Built-in simulator, {result.gpu}", kernels),
        *totals_view(result),
        *_launches(result, every_launch),
        *notes(result.notes),
    )


def totals_view(result: Totals) -> list[RenderableType]:
    kernels = sorted(result.kernels.items(), key=lambda each: -each[1].cycles)
    labelled = [((source_name(name),), run) for name, run in kernels]
    return [
        section("Summary, without launch latency", table(("", ">"), rows(SPEED, result))),
        section("Launch latency", table(("", ">"), rows(WITH_LATENCY, result))),
        section("Memory, in 32-byte sectors", table(("", ">"), rows(MEMORY, result))),
        section("Scheduler cycles", table(("", ">"), rows(scheduler_uses(result), result))),
        section("Kernels", _kernels(kernels, result)),
        *(_details("Kernels", ("Kernel",), labelled, result) if len(kernels) > 1 else ()),
    ]


def _kernels(kernels: Sequence[tuple[str, Timing]], total: Timing) -> Table:
    return table(
        ("Kernel", ">Launches", ">Cycles", ">Share", ">Thread instructions", ">IPC"),
        (
            (
                source_name(name),
                f"{run.launches:,}",
                f"{run.cycles:,}",
                share(run.cycles, total.cycles),
                count(run.thread_instructions),
                f"{run.ipc:,.2f}",
            )
            for name, run in kernels
        ),
    )


def _launches(result: Simulated, every_launch: bool) -> list[RenderableType]:
    shown = list(result.per_launch)
    if not every_launch:
        longest = sorted(shown, key=lambda each: -each.cycles)[:_SHOWN_LAUNCHES]
        shown = sorted(longest, key=lambda each: each.index)
    if not shown:
        return []
    labelled = [
        ((str(each.index), source_name(each.kernel), f"{math.prod(each.grid):,}"), each)
        for each in shown
    ]
    parts = [_by_row((">Launch", "Kernel", ">Blocks"), labelled, _SPEED_COLUMNS)]
    if left_out := result.launches - len(shown):
        parts.append(remark(f"The longest; `--every-launch` adds the other {left_out:,}."))
    indexed = [(labels[:1], run) for labels, run in labelled]
    details = _details("Launches", (">Launch",), indexed, result) if result.launches > 1 else ()
    return [section("Launches", *parts), *details]


def _details(title: str, labels: Sequence[str], runs: Labelled, total: Timing) -> list[Group]:
    uses = {name.removeprefix("Stalled: "): use for name, use in scheduler_uses(total).items()}
    return [
        section(f"{title}: memory", _by_row(labels, runs, _MEMORY_COLUMNS)),
        section(f"{title}: scheduler cycles, issued or stalled", _by_row(labels, runs, uses)),
    ]


def _by_row(labels: Sequence[str], runs: Labelled, metrics: Metrics) -> RenderableType:
    return long_table(
        (*labels, *(f">{name}" for name in metrics)),
        ((*cells, *(value(run) for value in metrics.values())) for cells, run in runs),
    )
