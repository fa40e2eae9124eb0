"""What an analytical model predicts, and why."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from synth.models.mwp_cwp import Solution
from synth.report.columns import long_table
from synth.report.terminal import heading, metrics, remark, section, table
from synth.report.units import plural, share
from synth.workflow.predicting import Predicted, Prediction

_DETAILED_KERNELS = 3
_CASES = {
    "few_warps": "MWP = CWP = N: too few warps to hide memory's latency",
    "memory": "CWP >= MWP, or Comp > Mem: warps queue for memory",
    "compute": "MWP > CWP: computation hides memory's latency",
}
_MWP_LIMITS = {
    "latency": "set by Mem_L over the departure delay",
    "bandwidth": "set by the bandwidth",
    "warps": "set by the active warps",
}


def predicted_view(result: Predicted, everything: bool) -> RenderableType:
    subject = plural(len(result.kernels), "kernel") if result.kernels else "Raw inputs"
    on = f" on {result.gpu}" * bool(result.kernels)
    parts: list[RenderableType] = [
        heading(f"{subject}{on}", f"predicted by {result.model}"),
        section("Time", metrics(*_time(result))),
    ]
    if len(result.kernels) <= 1:
        return Group(*parts, *_reasons(result, ""))
    rows = (
        (
            each.name,
            f"{each.launches:,}",
            f"{each.cycles:,.0f}",
            share(each.cycles, result.cycles),
            f"{each.ipc:,.2f}",
            _bottleneck(each),
        )
        for each in result.kernels
    )
    columns = "Kernel", ">Launches", ">Cycles", ">Share", ">IPC", "Bottleneck"
    parts.append(section("Kernels", long_table(columns, rows)))
    if result.resources:
        parts += _reasons(result, ", all kernels")
    detailed = result.kernels if everything else result.kernels[:_DETAILED_KERNELS]
    for each in detailed:
        parts += _reasons(each, f", {each.name}")
    if len(detailed) < len(result.kernels):
        parts += ["", remark("--all explains every kernel.")]
    return Group(*parts)


def _bottleneck(result: Prediction) -> str:
    return f"{result.bottleneck} ({result.limit})" if result.bottleneck else "-"


def _time(result: Predicted) -> Iterator[tuple[str, str, str]]:
    yield "Cycles", f"{result.cycles:,.{0 if result.kernels else 2}f}", ""
    if result.kernels:
        yield "IPC", f"{result.ipc:,.2f}", "thread instructions a cycle"
        with_latency = f"{result.cycles_with_launch_latency:,.0f}"
        yield (
            "Cycles with launch latency",
            with_latency,
            plural(result.launches, "launch", "launches"),
        )
    if result.sync_cycles is not None:
        cost = f"cycles, {share(result.sync_cycles, result.cycles)} of the time"
        yield "Barrier cost", f"{result.sync_cycles:,.0f}", cost
    yield "Bottleneck", result.bottleneck or "-", f"its {result.limit}" if result.limit else ""


def _reasons(result: Prediction, of: str) -> list[RenderableType]:
    if solution := result.mwp_cwp:
        inputs = [(name, f"{value:,.6g}", "") for name, value in solution.inputs]
        one = remark("For one launch, of the stratum that takes the most time.")
        return [
            section(
                f"Equations{of}", metrics(*_equations(solution)), *[one] * (result.launches > 1)
            ),
            section(f"Inputs{of}", metrics(*inputs)),
        ]
    rows = (
        (
            each.resource,
            f"{each.utilization:.0%}",
            f"{each.speedup_with_twice_the_throughput:.2f}x",
            f"{each.speedup_with_half_the_latency:.2f}x",
        )
        for each in result.resources
    )
    columns = "Resource", ">Busy", ">Twice the throughput", ">Half the latency"
    return [section(f"Speed-up from each resource{of}", table(columns, rows))]


def _equations(solved: Solution) -> Iterator[tuple[str, str, str]]:
    yield "N", f"{solved.active_warps:g}", "active warps on an SM"
    yield "MWP", f"{solved.mwp:.6g}", _MWP_LIMITS[solved.mwp_limit]
    yield "CWP", f"{solved.cwp:.6g}", ""
    yield (
        "Case",
        solved.case,
        _CASES[solved.case] if solved.mem_cycles else "no memory instructions",
    )
    yield "Mem_L", f"{solved.mem_l:,.2f}", "cycles for a memory instruction"
    yield "Mem", f"{solved.mem_cycles:,.2f}", "cycles a warp"
    yield "Comp", f"{solved.comp_cycles:,.2f}", "cycles a warp"
    yield "Rep", f"{solved.repetitions:,.2f}", "waves"
    raised = ", raised to the time that issuing takes" * solved.is_issue_bound
    yield "Exec", f"{solved.exec_cycles:,.2f}", f"cycles{raised}"
    yield "Sync", f"{solved.sync_cycles:,.2f}", "cycles at barriers"
