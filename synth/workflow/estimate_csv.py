"""Estimates as one CSV table."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Mapping

from synth.workflow.estimates import Estimate, Estimated
from synth.workflow.kernel_names import source_name
from synth.workflow.results import Timing

_PLACE = ("app", "args", "config")
_FIGURES = tuple(name for name in Timing.model_fields if name != "stalls")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def estimates_csv(result: Estimated, by_kernel: bool = False) -> str:
    """A row for each log, with no figures if it was refused. `by_kernel` adds each kernel's."""
    names = _counter_names(result)
    agree = {log: check.agree for check in result.length_checks for log in check.logs}
    rows = [
        row | {"lengths_agree": agree.get(run.log), "log": run.log}
        for run in result.runs
        for row in _rows(run, names, by_kernel)
    ]
    columns = [*{name: None for row in rows for name in row}, "refused"]
    for each in result.refused:
        rows.append(each.model_dump(include={*_PLACE, "log"}) | {"refused": each.reason})
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(csv_cell, columns))
    writer.writerows([csv_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def _counter_names(result: Estimated) -> dict[str, str]:
    """By pattern: the log's own label where that tells it from every other column."""
    labels = {each.pattern: each.label for run in result.runs for each in run.stats if each.label}
    uses = Counter([*labels.values(), *Estimated.model_fields, "kernel"])
    names = {pattern: label for pattern, label in labels.items() if uses[label] == 1}
    return {each.pattern: names.get(each.pattern, each.pattern) for each in result.stats}


def _rows(run: Estimate, names: Mapping[str, str], by_kernel: bool) -> Iterator[dict[str, object]]:
    place = {name: getattr(run, name) for name in (*_PLACE, "proxy", "program")}
    place |= {"arguments": " ".join(run.arguments), "length": run.length}
    yield (
        place
        | ({"kernel": None} if by_kernel else {})
        | _figures(run)
        | {names[each.pattern]: each.value for each in run.stats}
    )
    for kernel, timing in run.kernels.items() if by_kernel else ():
        counters = {names[each.pattern]: each.kernels.get(kernel) for each in run.stats}
        yield place | {"kernel": source_name(kernel)} | _figures(timing) | counters


def _figures(timing: Timing) -> dict[str, object]:
    stalls = {f"stalls_{cause}": cycles for cause, cycles in timing.stalls.items()}
    return {name: getattr(timing, name) for name in _FIGURES} | stalls


def csv_cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, int | float):
        return value
    return f"'{value}" if str(value).lstrip(" ").startswith(_FORMULA_STARTS) else value
