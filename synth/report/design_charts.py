"""How workloads respond to their machines."""

from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes

from synth.gpus.values import as_text
from synth.report.canvas import (
    COLOURS,
    Canvas,
    brief,
    grouped,
    in_words,
    key,
    label_logarithms,
    label_numbers,
    styles,
    thinned,
)
from synth.workflow.study_results import Baseline, Row, Value

_MOST_CURVES, _MOST_TICKS, _MOST_MARKERS, _MOST_POINTS = 5, 7, 16, 400
_OTHER_LINES = tuple(zip(("--", ":", "-.") * 3, "o^sDv<>PX", strict=True))


def series_name(row: Row, has_two_simulators: bool) -> str:
    if row.subject == "profile":
        return row.evaluator
    name = f"proxy ({row.proxy})" if row.proxy else "original"
    return f"{name}, {row.evaluator}" if has_two_simulators else name


def most_trusted(rows: Sequence[Row]) -> Row:
    """An original before a proxy, that before a model, and GPGPU-Sim before ours."""
    subjects = ("original", "proxy", "profile")
    evaluators = ("gpgpusim", "built-in", "latency-gap", "mwp-cwp")
    return min(rows, key=lambda row: (subjects.index(row.subject), evaluators.index(row.evaluator)))


def draw_sweep(canvas: Canvas, rows: Sequence[Row], baseline: Baseline, along: str) -> None:
    """A chart for each workload, with a colour for each value of the next swept parameter."""
    varied = [*swept_keys(rows)]
    across = varied[(varied.index(along) + 1) % len(varied)]
    held = {name: baseline.settings[name] for name in varied if name not in (along, across)}
    shown = [row for row in rows if all(row.settings[name] == held[name] for name in held)]
    metric, unit = ("microseconds", "Time (µs)") if "sm.clock_mhz" in varied else ("ipc", "IPC")
    two = len({row.evaluator for row in rows if row.subject != "profile"}) > 1
    values = _values(shown, along)
    curves = [None] if across == along else thinned(_values(shown, across), _MOST_CURVES)
    shades = mpl.colormaps["viridis"]
    colours = [shades(0.85 * n / max(len(curves) - 1, 1)) for n in range(len(curves))]
    fixed = "".join(f", {name}={as_text(name, value)}" for name, value in held.items())
    for workload, own in grouped(shown, lambda row: row.workload).items():
        if across != along:
            # With several curves for each, a model beside the simulations would be unreadable.
            own = [row for row in own if row.subject != "profile"] or own
        series = grouped(own, lambda row: series_name(row, two))
        first = series_name(most_trusted(own), two)
        caption = f"{workload} on {baseline.gpu}{fixed}, against {in_words(along)}."
        with canvas.chart(f"sweep {along} {workload} {baseline.gpu}", caption) as (axes, legend):
            places = _lay_out(axes, along, values)
            for number, name in enumerate(sorted(series, key=lambda each: each != first)):
                line, marker = _OTHER_LINES[(number - 1) % 9] if number else ("-", ".")
                style: dict[str, Any] = {"linestyle": line, "mfc": "none" if number else None}
                style["marker"] = marker if len(values) <= _MOST_MARKERS else ""
                if across == along:
                    style["color"] = COLOURS[number % len(COLOURS)]
                for value, colour in zip(curves, colours, strict=True):
                    points = sorted(
                        (places[row.settings[along]], getattr(row, metric))
                        for row in series[name]
                        if value is None or row.settings[across] == value
                    )
                    xy = zip(*thinned(points, _MOST_POINTS), strict=True)
                    axes.plot(*xy, **dict(style, color=style.get("color", colour)))
                legend.append(key(name, **style))
            for value, colour in zip(curves, colours, strict=True) if across != along else ():
                label = f"{in_words(across)}: {as_text(across, value)}"
                legend.append(key(label, color=colour, linestyle="-", linewidth=3))
            axes.set(title=brief(workload), xlabel=in_words(along), ylabel=unit)
            axes.set_ylim(0, 1.08 * max(getattr(row, metric) for row in own))
            label_numbers(axes.yaxis)


def swept_keys(rows: Sequence[Row]) -> Iterator[str]:
    return (name for name in rows[0].settings if len(_values(rows, name)) > 1) if rows else iter(())


def _values(rows: Sequence[Row], name: str) -> list[Value]:
    values = [*dict.fromkeys(row.settings[name] for row in rows)]
    return values if any(isinstance(each, str) for each in values) else sorted(values)


def _lay_out(axes: Axes, name: str, values: list[Any]) -> dict[Value, float]:
    """Each value's place on the x axis, which is logarithmic if they multiply."""
    places: dict[Any, float] = {each: n for n, each in enumerate(values)}
    if not any(isinstance(each, str) for each in values):
        places = {each: each for each in values}
        low, middle, high = values[0], values[len(values) // 2], values[-1]
        if low > 0 and high >= 8 * low and middle < 0.4 * (low + high):
            axes.set_xscale("log")
            axes.minorticks_off()
    ticks = thinned(values, _MOST_TICKS if len(values) <= _MOST_TICKS else 5)
    labels = [brief(as_text(name, each)) for each in ticks]
    is_crowded = len(labels) * max(map(len, labels), default=0) > 44
    turned: dict[str, Any] = {"rotation": 30, "ha": "right"} if is_crowded else {}
    axes.set_xticks([places[each] for each in ticks], labels, **turned)
    return places


def draw_machines(canvas: Canvas, rows: Sequence[Row], metric: str, unit: str) -> None:
    """There is one row for each workload and GPU."""
    workloads = [*dict.fromkeys(row.workload for row in rows)]
    by_gpu = grouped(rows, lambda row: row.gpu)
    height = 0.6 + len(workloads) * (0.09 + 0.06 * len(by_gpu))
    values = [getattr(row, metric) for row in rows]
    is_log = max(values) > 50 * min(values)
    with canvas.chart(f"{metric} by machine", f"{unit} on each GPU.", max(height, 1.2)) as drawn:
        axes, legend = drawn
        width, looks = 0.8 / len(by_gpu), styles(by_gpu)
        for number, (gpu, own) in enumerate(by_gpu.items()):
            places = [workloads.index(row.workload) for row in own]
            lengths, look = [getattr(row, metric) for row in own], looks[gpu]
            # A bar's length means nothing on a logarithmic scale.
            if is_log:
                axes.plot(lengths, places, linestyle="", mfc="none", **look)
                legend.append(key(gpu, mfc="none", **look))
            else:
                beside = [each - 0.4 + width * (number + 0.5) for each in places]
                legend.append((axes.barh(beside, lengths, width, color=look["color"])[0], gpu))
        axes.set_yticks(range(len(workloads)), [*map(brief, workloads)])
        axes.set(xscale="log" if is_log else "linear", xlabel=unit)
        axes.set_ylim(len(workloads) - 0.5, -0.5)
        axes.grid(is_log, axis="y")
        (label_logarithms if is_log else label_numbers)(axes.xaxis)
