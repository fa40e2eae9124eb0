"""Paints a diagram with matplotlib. Coordinates are in inches, and y grows downward."""

import io
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Polygon

from synth.report.diagram import Arrow, Box, Diagram

_HALF_HEIGHT, _PITCH, _PORT = 0.29, 0.92, 0.2
_FIRST_LANE, _LANE, _HEAD = 0.62, 0.16, 0.11
_CHARACTER = 0.068
_INK, _LOOP, _DIVERGENT = "#444444", "#1f63b0", "#c0272d"
_MOST_PIXELS = 30_000
_LEGEND = (
    "Edge labels and widths: warps. Blue: back edges. Shading: warp instructions.\n"
    "Red: the branch diverges. Taken is a share of threads, diverges of warps."
)
# Without these a file holds the time and random ids, and a `$` in a name starts a formula.
_SETTINGS: Any = {"svg.hashsalt": "synth", "text.parse_math": False, "font.size": 8}
_METADATA: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def painted(diagram: Diagram, format: str) -> bytes:
    longest = max(len(line) for box in diagram.boxes for line in box.lines)
    half_width = max(longest * _CHARACTER / 2 + 0.1, 1.3)
    lanes = [0, *(each.lane for each in diagram.arrows)]
    left, right = (half_width + _FIRST_LANE + _LANE * abs(n) for n in (min(lanes), max(lanes)))
    width, height = left + right + 2, _PITCH * len(diagram.boxes) + 0.9
    with mpl.rc_context(_SETTINGS):
        figure = Figure(figsize=(width, height))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-left, right + 2), ylim=(height - 1.2, -1.2))
        axes.set_axis_off()
        axes.text(0, -0.95, diagram.title, ha="center", size=11, weight="bold")
        axes.text(0, -0.55, _LEGEND, ha="center", size=7, color=_INK)
        for row, box in enumerate(diagram.boxes):
            _box(axes, box, row * _PITCH, half_width)
            axes.text(right, row * _PITCH, box.loop, va="center", color=_LOOP)
        for arrow in diagram.arrows:
            _arrow(axes, arrow, half_width, _exit_port(arrow, diagram))
        file, dpi = io.BytesIO(), min(120, _MOST_PIXELS / height)
        figure.savefig(
            file, format=format, dpi=dpi, metadata=_METADATA[format], bbox_inches="tight"
        )
    return file.getvalue()


def _box(axes: Axes, box: Box, y: float, half_width: float) -> None:
    axes.add_patch(
        FancyBboxPatch(
            (-half_width, y - _HALF_HEIGHT),
            2 * half_width,
            2 * _HALF_HEIGHT,
            boxstyle="round,pad=0,rounding_size=0.06",
            facecolor=mpl.colormaps["Oranges"](0.45 * box.heat),
            edgecolor=_DIVERGENT if box.diverges else _INK,
            linewidth=1.6 if box.diverges else 0.7,
            zorder=3,
        )
    )
    for n, line in enumerate(box.lines):
        color = _DIVERGENT if box.diverges and n == 2 else "black"
        middle = y + 0.165 * (n - (len(box.lines) - 1) / 2)
        weight = "normal" if n else "bold"
        axes.text(0, middle, line, ha="center", va="center", color=color, weight=weight, zorder=4)


def _exit_port(arrow: Arrow, diagram: Diagram) -> float:
    """Of two edges that leave one side of a box, the outer starts higher, to keep them apart."""
    lanes = (each.lane for each in diagram.arrows if each.source == arrow.source)
    return 0 if any(0 < lane * arrow.lane < arrow.lane**2 for lane in lanes) else _PORT


def _arrow(axes: Axes, arrow: Arrow, half_width: float, exit_port: float) -> None:
    color = _LOOP if arrow.lane > 0 else _INK
    start, end = arrow.source * _PITCH, arrow.target * _PITCH
    barb = 0.035 + arrow.width_points / 100
    if arrow.lane:
        side = 1 if arrow.lane > 0 else -1
        start, end, edge = start + exit_port, end - _PORT, side * half_width
        lane, base = edge + side * (_FIRST_LANE - _LANE) + arrow.lane * _LANE, edge + side * _HEAD
        path = [(edge, start), (lane, start), (lane, end), (base, end)]
        head = [(edge, end), (base, end - barb), (base, end + barb)]
        label = edge + side * 0.06, start + 0.11
    else:
        side, start, end = 1, start + _HALF_HEIGHT, end - _HALF_HEIGHT
        path = [(0, start), (0, end - _HEAD)]
        head = [(0, end), (-barb, end - _HEAD), (barb, end - _HEAD)]
        label = 0.14, (start + end) / 2
    axes.plot(*zip(*path, strict=True), color=color, lw=arrow.width_points, solid_capstyle="butt")
    axes.add_patch(Polygon(head, color=color, linewidth=0))
    align = "left" if side > 0 else "right"
    axes.text(*label, arrow.label, ha=align, va="center", size=7, color=color)
