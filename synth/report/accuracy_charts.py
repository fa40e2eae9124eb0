"""Proxies and models against their originals."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from synth.report.canvas import (
    GREY,
    MARKERS,
    Canvas,
    brief,
    grouped,
    key,
    label_logarithms,
    label_numbers,
    label_percentages,
    styles,
    thinned,
)
from synth.workflow.study_results import Agreement, Row

type Styles = Mapping[str, dict[str, Any]]

_MOST_POINTS = 400
_METRICS = {
    "ipc": "IPC",
    "cycles": "Cycles",
    "occupancy": "Occupancy",
    "simt_efficiency": "SIMT efficiency",
    "l1_hit_rate": "L1 hit rate",
    "l2_hit_rate": "L2 hit rate",
    "dram_reads": "DRAM reads",
    "dram_writes": "DRAM writes",
}
_FRACTIONS = ("occupancy", "simt_efficiency", "l1_hit_rate", "l2_hit_rate")
_SIMULATORS = {"built-in": "the built-in simulator", "gpgpusim": "GPGPU-Sim"}


def simulator_name(evaluator: str) -> str:
    return _SIMULATORS.get(evaluator, evaluator)


def draw_error_against_speedup(
    canvas: Canvas, agreements: Sequence[Agreement], looks: Styles
) -> None:
    proxies = (each for each in agreements if each.proxy)
    for evaluator, some in grouped(proxies, lambda each: each.evaluator).items():
        is_timed = all(each.speedup for each in some)
        variants = [*dict.fromkeys(each.proxy or "" for each in some)]
        caption = f"IPC error against speed-up on {simulator_name(evaluator)}."
        if any(each.machines > 1 for each in some):
            caption += " A point is the mean over the machines, and its line goes to the worst."
        with canvas.chart(f"error against speedup {evaluator}", caption) as (axes, legend):
            for each in some:
                x: Any = each.speedup if is_timed else each.instruction_reduction
                style = dict(looks[each.workload])
                if len(variants) > 1:
                    style["marker"] = MARKERS[variants.index(each.proxy or "") % len(MARKERS)]
                errors = each.mean_ipc_error, each.worst_ipc_error
                axes.plot([x, x], errors, **style, markevery=[0], linewidth=0.7, clip_on=False)
            for name in dict.fromkeys(each.workload for each in some):
                swatch = {"marker": "", "linestyle": "-", "linewidth": 3} if variants[1:] else {}
                legend.append(key(name, **looks[name] | swatch))
            if len(variants) > 1:
                legend += [key(v, marker=MARKERS[n % len(MARKERS)]) for n, v in enumerate(variants)]
            unit = "simulator's CPU time" if is_timed else "thread instructions"
            axes.set(xscale="log", xlabel=f"Speed-up, in {unit}", ylabel="IPC error")
            axes.set_ylim(0, max(1.08 * max(each.worst_ipc_error for each in some), 0.001))
            label_logarithms(axes.xaxis, "\N{MULTIPLICATION SIGN}")
            label_percentages(axes.yaxis)


def draw_metrics(canvas: Canvas, pairs: Sequence[tuple[Row, Row]], looks: Styles) -> None:
    """Each pair is a proxy's or a model's row, and the original's."""
    for evaluator, some in grouped(pairs, lambda pair: pair[0].evaluator).items():
        is_proxy = bool(some[0][0].proxy)
        for metric in _METRICS if is_proxy else ["cycles"]:
            values = [
                (row.workload, getattr(original, metric), getattr(row, metric))
                for row, original in some
            ]
            values = [each for each in values if None not in each]
            if any(x or y for _, x, y in values):
                where = simulator_name(some[0][1].evaluator)
                what = "each proxy's estimate" if is_proxy else f"the {evaluator} model"
                caption = f"{_METRICS[metric]}: {what} against the original on {where}."
                with canvas.chart(f"{metric} {evaluator}", caption, 2.6) as (axes, legend):
                    for name, points in grouped(values, lambda each: each[0]).items():
                        _, xs, ys = zip(*thinned(points, _MOST_POINTS), strict=True)
                        axes.plot(xs, ys, ls="", **looks[name], mfc="none", clip_on=False)
                        legend.append(key(name, **looks[name], mfc="none"))
                    axes.set(title=_METRICS[metric], xlabel="Original")
                    axes.set_ylabel("Proxy" if is_proxy else evaluator)
                    _diagonal(axes, [n for each in values for n in each[1:]], metric in _FRACTIONS)


def _diagonal(axes: Axes, values: Sequence[float], is_fraction: bool) -> None:
    low, high = min(values), max(values)
    is_log = not is_fraction and 0 < 20 * low < high
    ends = (0, 1) if is_fraction else (low / 1.5, high * 1.5) if is_log else (0, high * 1.06)
    scale = "log" if is_log else "linear"
    axes.set(xscale=scale, yscale=scale, xlim=ends, ylim=ends)
    axes.plot(ends, ends, color=GREY, linewidth=0.6, zorder=1)
    for axis in (axes.xaxis, axes.yaxis):
        (label_percentages if is_fraction else label_logarithms if is_log else label_numbers)(axis)


def draw_ranks(canvas: Canvas, agreements: Sequence[Agreement]) -> None:
    ranked = [each for each in agreements if each.kendall_tau is not None and each.machines > 2]
    looks = styles((each.evaluator, each.proxy) for each in ranked)
    for (name, reference), some in grouped(ranked, lambda e: (e.workload, e.reference)).items():
        count = max(each.machines for each in some)
        caption = f"{name}: {count:,} machines ranked by time, on {simulator_name(reference)}."
        with canvas.chart(f"ranks {name} {reference}", caption, 2.6) as (axes, legend):
            for each in some:
                style: dict[str, Any] = looks[each.evaluator, each.proxy] | {"mfc": "none"}
                points = thinned(sorted(set(each.ranks)), _MOST_POINTS)
                axes.plot(*zip(*points, strict=True), linestyle="", **style)
                label = f"{each.proxy or each.evaluator}: τ = {each.kendall_tau:.2f}"
                legend.append(key(label, **style))
            axes.set(
                title=brief(name), xlabel="Rank by the original", ylabel="Rank by proxy or model"
            )
            _diagonal(axes, [0, count], False)
            axes.locator_params(integer=True)
