"""The size, the style and the files of every chart. One fits a column of a two-column paper."""

import contextlib
import io
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from synth.report.page import Chart
from synth.report.slugs import Slugs

type Legend = list[tuple[Artist, str]]

GREY = "#555555"
# Okabe and Ito's, which colour-blind readers can tell apart; then three of Paul Tol's.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288"),
)
MARKERS = "os^Dv<>PX*"

_WIDTH_INCHES, _LINE_INCHES = 3.4, 0.14
_LEGEND_CHARACTERS, _LABEL_CHARACTERS = 62, 28
_SPELLINGS = {"mhz": "(MHz)"} | {
    each.lower(): each for each in ("SM", "L1", "L2", "DRAM", "FP16", "FP32", "FP64", "SFU")
}
_STYLE: Any = {
    "svg.hashsalt": "synth",
    "svg.fonttype": "path",
    "pdf.fonttype": 42,  # Publishers refuse Type 3.
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 7.5,
    "axes.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "legend.fontsize": 6.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.35,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
}


class Canvas:
    """Keeps the charts that are drawn on it."""

    def __init__(self, with_pdf: bool) -> None:
        self.charts: list[Chart] = []
        self._taken = 0
        self._with_pdf, self._slug = with_pdf, Slugs()

    @contextlib.contextmanager
    def chart(self, name: str, caption: str, height: float = 2.4) -> Iterator[tuple[Axes, Legend]]:
        """What is added to the legend goes below the axes, and takes none of their height."""
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
            legend: Legend = []
            yield figure.add_subplot(), legend
            if legend:
                labels = [brief(label) for _, label in legend]
                columns = min(_LEGEND_CHARACTERS // (max(map(len, labels)) + 6), len(labels))
                figure.set_figheight(height + _LINE_INCHES * math.ceil(len(labels) / columns))
                handles = [handle for handle, _ in legend]
                figure.legend(handles, labels, loc="outside lower center", ncols=columns)
            svg = _saved(figure, "svg", {"Date": None})
            figure.set_layout_engine("none")
            pdf = _saved(figure, "pdf", {"CreationDate": None}) if self._with_pdf else None
        self.charts.append(Chart(self._slug(name), caption, svg, pdf))

    def take(self) -> list[Chart]:
        """Those drawn since the last call."""
        new, self._taken = self.charts[self._taken :], len(self.charts)
        return new


def _saved(figure: Figure, format: str, metadata: dict[str, Any]) -> bytes:
    figure.savefig(file := io.BytesIO(), format=format, metadata=metadata)
    return file.getvalue()


def brief(label: str) -> str:
    half = _LABEL_CHARACTERS // 2
    return label if len(label) <= 2 * half else f"{label[: half - 1]}…{label[-half:]}"


def in_words(name: str) -> str:
    """`dram.clock_mhz` is "DRAM clock (MHz)". An option of GPGPU-Sim stays as it is."""
    if name.startswith("-"):
        return name
    return " ".join(_SPELLINGS.get(word, word) for word in re.split("[._]", name))


def styles[T](names: Iterable[T]) -> dict[T, dict[str, Any]]:
    """A colour and a marker for each, so that they also differ in black and white."""
    return {
        name: {"color": COLOURS[n % 10], "marker": MARKERS[(n + n // 10) % 10]}
        for n, name in enumerate(dict.fromkeys(names))
    }


def key(label: str, **style: Any) -> tuple[Artist, str]:
    return Line2D(
        [], [], **{"linestyle": "none", "color": GREY, "solid_capstyle": "butt", **style}
    ), label


def short(number: float) -> str:
    for scale, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= max(scale, 1e4):
            return f"{number / scale:g}{prefix}"
    return f"{number:g}"


def label_numbers(axis: Axis, suffix: str = "") -> None:
    axis.set_major_formatter(lambda value, _: short(value) + suffix)


def label_percentages(axis: Axis) -> None:
    axis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")


def label_logarithms(axis: Axis, suffix: str = "") -> None:
    """For an axis whose scale and limits are set."""
    low, high = axis.get_view_interval()
    steps = (1, 2, 5) if high < 300 * low else (1,)
    is_narrow = high < 5 * low
    axis.set_major_locator(ticker.MaxNLocator(5) if is_narrow else ticker.LogLocator(subs=steps))
    axis.set_minor_locator(ticker.NullLocator())
    label_numbers(axis, suffix)


def thinned[T](items: Sequence[T], most: int) -> list[T]:
    """At most so many, evenly spaced, with the first and the last among them."""
    if len(items) <= most:
        return [*items]
    return [items[n * (len(items) - 1) // (most - 1)] for n in range(most)]


def grouped[T, K](items: Iterable[T], key_of: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for each in items:
        groups.setdefault(key_of(each), []).append(each)
    return groups
