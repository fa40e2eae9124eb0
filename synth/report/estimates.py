"""An original's figures, as estimated from logs of its proxy."""

import shlex
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from synth.report.columns import long_table
from synth.report.simulation import MEMORY, totals_view
from synth.report.terminal import heading, notes, section, table
from synth.report.units import decimal, plural
from synth.workflow.estimates import Estimate, Estimated, LengthCheck


def estimated_view(result: Estimated) -> Group:
    is_one_machine = len(result.runs) == 1 + len(result.length_checks) <= 2
    command = shlex.join([result.program, *result.arguments])
    parts: list[RenderableType] = []
    if is_one_machine:
        detail = f"from {result.log}: proxy {result.proxy} on {result.simulator}"
        parts += [heading(f"Estimate of {command}", detail), *totals_view(result)]
        parts += [section("Statistics", _counters(result))] if result.stats else []
    else:
        parts.append(heading("Estimates", plural(len(result.runs), "log")))
    if len(result.runs) > 1:
        parts.append(section("Logs", _runs(result)))
    if result.stats and not is_one_machine:
        parts += [section(f"Statistics of {_name(run)}", _counters(run)) for run in result.runs]
    if result.length_checks:
        parts.append(section("Lengths", *map(_verdict, result.length_checks)))
    return Group(*parts, *notes([*remarks(result)]))


def remarks(result: Estimated) -> Iterator[str]:
    yield from result.notes
    if result.skipped:
        yield f"Skipped {plural(len(result.skipped), 'log')} of other programs."


def _name(run: Estimate) -> str:
    return f"{run.app}/{run.args}/{run.config}" if run.app else str(run.log)


def _runs(result: Estimated) -> RenderableType:
    rates = ("L1 hit rate", "L2 hit rate")
    return long_table(
        ("Log", ">Length", ">Cycles", ">IPC", ">With latency", *(f">{each}" for each in rates)),
        (
            (
                _name(run),
                f"{run.length:g}",
                f"{run.cycles:,}",
                f"{run.ipc:,.2f}",
                f"{run.ipc_with_launch_latency:,.2f}",
                *(MEMORY[each](run) for each in rates),
            )
            for run in result.runs
        ),
    )


def _counters(run: Estimate) -> RenderableType:
    return table(
        ("", ">", ""),
        (
            (
                each.label if each.label and each.value is not None else each.pattern,
                "-" if each.value is None else decimal(each.value),
                each.problem or "",
            )
            for each in run.stats
        ),
    )


def length_verdict(check: LengthCheck) -> str:
    short, long = check.lengths
    runs = f"Lengths {short:g} and {long:g} ({check.logs[1]})"
    gap = f"IPC differs by {check.ipc_difference:.2%}, and the bound is {check.bound:.2%}."
    if check.agree:
        return f"{runs} agree: {gap}"
    return f"{runs} disagree: {gap} Trust the longer, and check it against a longer one still."


def _verdict(check: LengthCheck) -> Text:
    return Text(length_verdict(check), "bold green" if check.agree else "bold red")
