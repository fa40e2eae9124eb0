"""The charts that a study's report and a program's share: instruction mix, stalls and roofline."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from synth.gpus import Gpu
from synth.gpus.granules import SECTOR_BYTES, WARP_SIZE
from synth.report.canvas import (
    GREY,
    Canvas,
    brief,
    in_words,
    key,
    label_logarithms,
    label_percentages,
    styles,
)
from synth.workflow.machines import describe_gpu
lazy from synth.workflow.predicting import Sensitivity

# Paul Tol's muted and light colours, in which a whole bar is easier on the eye.
_FILLS = ("#4477AA", "#66CCEE", "#228833", "#CCBB44", "#EE6677", "#AA3377", "#EE8866", "#BBBBBB")
_FAMILIES = {
    "Integer": ("int", "move"),
    "FP32": ("fp32",),
    "FP64": ("fp64",),
    "FP16, tensor": ("fp16", "tensor"),
    "Memory": ("load", "store", "atomic"),
    "Control": ("branch", "barrier", "fence"),
    "Special": ("sfu",),
    "Other": (),
}
_USES = ("issued", "dependency", "unit_busy", "branch", "memory", "memory_busy", "barrier", "idle")
# Each shows around or within the others, where a level passes on all that it gets.
_LEVELS: dict[str, dict[str, Any]] = {
    "L1": {"marker": "o", "ms": 7, "mfc": "none"},
    "L2": {"marker": "s", "ms": 4.2, "mfc": "none"},
    "DRAM": {"marker": "^", "ms": 3.2},
}

type Mixes = Mapping[str, Mapping[str, int]]


class Work(NamedTuple):
    ipc: float
    thread_instructions: int
    sectors: tuple[float, float, float]
    """At L1, at L2 and at DRAM."""


def work_of(run: Any) -> Work:
    """`run` has a simulator's counts, as a `Timing` or a study's row does."""
    sectors = run.l1_accesses, run.l2_accesses, run.dram_reads + run.dram_writes
    return Work(run.ipc, run.thread_instructions, sectors)


def draw_mix(canvas: Canvas, mixes: Mixes) -> None:
    families = {each: name for name, prefixes in _FAMILIES.items() for each in prefixes}
    bars: dict[str, Counter[str]] = {name: Counter() for name in mixes}
    for name, mix in mixes.items():
        for timing_class, count in mix.items():
            bars[name][families.get(timing_class.partition("_")[0], "Other")] += count
    caption = "Instruction mix. Moves count as integer instructions."
    _shares(canvas, "instruction mix", caption, "Thread instructions", bars, [*_FAMILIES])


def draw_stalls(
    canvas: Canvas, runs: Mapping[str, tuple[int, Mapping[str, int]]], machine: str
) -> None:
    """Each run is its warp instructions and its stalls."""
    bars = {name: {"issued": issued, **stalls} for name, (issued, stalls) in runs.items()}
    caption = f"Scheduler cycles on {machine}: issuing, or stalled by each cause."
    _shares(canvas, f"stalls {machine}", caption, "Scheduler cycles", bars, [*_USES])


def draw_utilization(
    canvas: Canvas, kernel: str, resources: Sequence[Sensitivity], machine: str
) -> None:
    used = sorted(resources, key=lambda each: -each.utilization)
    caption = f"What {kernel} keeps busy on {machine}, by the latency-gap model."
    with canvas.chart("utilization", caption, max(0.55 + 0.19 * len(used), 1)) as (axes, _):
        names = [in_words(each.resource) for each in used]
        axes.barh(names, [each.utilization for each in used], 0.72, color=_FILLS[0])
        axes.set(xlim=(0, 1), ylim=(len(used) - 0.5, -0.5), xlabel="Share of the time")
        axes.grid(False, axis="y")
        label_percentages(axes.xaxis)


def _shares(
    canvas: Canvas,
    name: str,
    caption: str,
    whole: str,
    bars: Mapping[str, Mapping[str, int]],
    order: list[str],
) -> None:
    parts = dict.fromkeys([*order, *(part for bar in bars.values() for part in bar)])
    with canvas.chart(name, caption, max(0.55 + 0.19 * len(bars), 1)) as (axes, legend):
        starts = [0.0] * len(bars)
        for number, part in enumerate(parts):
            widths = [bar.get(part, 0) / (sum(bar.values()) or 1) for bar in bars.values()]
            if any(widths):
                colour = _FILLS[number % len(_FILLS)]
                drawn = axes.barh(range(len(bars)), widths, 0.72, starts, color=colour)
                legend.append((drawn[0], part.replace("_", " ")))
                starts = [start + width for start, width in zip(starts, widths, strict=True)]
        axes.set_yticks(range(len(bars)), [*map(brief, bars)])
        axes.set(xlim=(0, 1), ylim=(len(bars) - 0.5, -0.5), xlabel=whole)
        axes.grid(False)
        label_percentages(axes.xaxis)


def draw_roofline(
    canvas: Canvas, work: Mapping[str, Work], mixes: Mixes, gpu: Gpu, machine: str
) -> None:
    """Of instructions, and not of flops, so that it also says something of integer kernels."""
    peak = gpu.sm.count * gpu.sm.sub_cores * WARP_SIZE
    l2_cycles = (gpu.l2.clock_mhz or gpu.sm.clock_mhz) / gpu.sm.clock_mhz
    bytes_per_cycle = {
        "L1": gpu.sm.count * gpu.l1.banks * SECTOR_BYTES,
        "L2": gpu.l2_slices * SECTOR_BYTES * l2_cycles,
        "DRAM": describe_gpu(gpu).dram_bytes_per_second / (gpu.sm.clock_mhz * 1e6),
    }
    points = {
        name: {
            level: each.thread_instructions / (sectors * SECTOR_BYTES)
            for level, sectors in zip(_LEVELS, each.sectors, strict=True)
            if sectors >= 1
        }
        for name, each in work.items()
    }
    xs = [x for each in points.values() for x in each.values()]
    xs += [peak / each for each in bytes_per_cycle.values()]
    left, right = min(xs) / 8, max(xs) * 6
    ceilings: dict[str, float] = {"issue": peak}
    if any(name.startswith("fp64") for mix in mixes.values() for name in mix):
        ceilings["FP64"] = peak / gpu.units.fp64.mad.interval
    bottom = min(*(each.ipc for each in work.values()), peak / 10) / 2
    caption = (
        f"Instruction roofline on {machine}, with a point for each level of memory that is used."
    )
    with canvas.chart(f"roofline {machine}", caption) as (axes, legend):
        axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(bottom, 2 * peak))
        axes.set(xlabel="Thread instructions a byte", ylabel="IPC")
        for name, height in ceilings.items():
            if height > bottom and (name == "issue" or height < peak):
                start = height / max(bytes_per_cycle.values())
                line = "-" if name == "issue" else ":"
                axes.plot([start, right], [height] * 2, line, color=GREY, linewidth=0.8)
                _note(axes, name, (right, height), ha="right")
        for (level, rate), along in zip(bytes_per_cycle.items(), (0.2, 0.42, 0.64), strict=True):
            _slope(axes, level, rate, (max(left, bottom / rate), peak / rate), along)
        for name, style in styles(work).items():
            at, ipc, colour = points[name], work[name].ipc, style["color"]
            axes.plot([*at.values()], [ipc] * len(at), color=colour, linewidth=0.6)
            for level, x in at.items():
                axes.plot(x, ipc, color=colour, **_LEVELS[level])
            legend.append(key(name, color=colour, linestyle="-", linewidth=2))
        legend += [key(level, **look) for level, look in _LEVELS.items()]
        label_logarithms(axes.xaxis)
        label_logarithms(axes.yaxis)


def _slope(axes: Axes, level: str, rate: float, ends: tuple[float, float], along: float) -> None:
    """Labels go at different heights, since two slopes can be the same."""
    start, end = ends
    axes.plot([start, end], [start * rate, end * rate], color=GREY, linewidth=0.8)
    x = start ** (1 - along) * end**along
    angle = math.degrees(math.atan(rate))
    turned = {"rotation": angle, "transform_rotates_text": True, "rotation_mode": "anchor"}
    _note(axes, level, (x, x * rate), **turned)


def _note(axes: Axes, text: str, place: tuple[float, float], **style: Any) -> None:
    axes.text(*place, text, color=GREY, size=6.5, va="bottom", **style)
