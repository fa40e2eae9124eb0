"""Programs' latencies on a partitioned GPU."""

from collections.abc import Callable, Iterator

from rich.console import Group, RenderableType

from synth.report.terminal import heading, metrics, notes, section, table
from synth.workflow.corunning import Corun, Corunner

type Columns = dict[str, Callable[[Corunner], str]]

_PREDICTED: Columns = {
    "Program": lambda each: each.name,
    ">SMs": lambda each: str(each.sms),
    ">Alone on all SMs": lambda each: f"{each.cycles_on_all_sms:,.0f}",
    ">Alone on its share": lambda each: f"{each.solo_cycles:,.0f}",
    ">Together": lambda each: f"{each.cycles:,.0f}",
    ">Slowdown": lambda each: f"{each.slowdown:.2f}x",
}
_DEADLINES: Columns = {
    ">Deadline": lambda each: f"{each.deadline:,.0f}" if each.deadline else "-",
    "Met": lambda each: {True: "yes", False: "no", None: "-"}[each.meets_deadline],
}
_SIMULATED: Columns = {
    "Program": lambda each: each.name,
    ">Alone on its share": lambda each: f"{each.simulated_solo_cycles:,}",
    ">Together": lambda each: f"{each.simulated_cycles:,}",
    ">Slowdown": lambda each: f"{each.simulated_slowdown:.2f}x",
}


def corun_view(result: Corun, searched: bool) -> RenderableType:
    def tabled(columns: Columns) -> RenderableType:
        rows = ([cell(each) for cell in columns.values()] for each in result.programs)
        return table(list(columns), rows)

    shares = ",".join(map(str, result.sms))
    has_deadlines = result.deadlines_met is not None
    parts: list[RenderableType] = [
        heading(f"{len(result.sms)} programs on {result.gpu}", f"{'best ' * searched}SMs {shares}"),
        section("Predicted cycles", tabled(_PREDICTED | (_DEADLINES if has_deadlines else {}))),
    ]
    if result.slowdown_error is not None:
        parts.append(section("Cycles on the built-in simulator", tabled(_SIMULATED)))
    parts.append(section("In all", metrics(*_totals(result, searched))))
    return Group(*parts, *notes(result.notes))


def _totals(result: Corun, searched: bool) -> Iterator[tuple[str, str, str]]:
    yield "Together", f"{result.total_cycles:,.0f}", "cycles until the last ends"
    yield "One after another", f"{result.serial_cycles:,.0f}", "cycles, each on all SMs"
    if result.deadlines_met is not None:
        why = "no partition that was tried meets them" * (searched and not result.deadlines_met)
        yield "Deadlines", "met" if result.deadlines_met else "missed", why
    if result.slowdown_error is not None:
        yield "Error of the slowdowns", f"{result.slowdown_error:.1%}", "against the simulator"
