"""Describes the contents of a steering buffer by statistics, from which a like one can be drawn."""

import itertools
from dataclasses import dataclass

import numpy as np

from synth.emulator.memory import Allocation, Memory
from synth.jit import Array
from synth.profile.history import Span
from synth.profile.schema import Column, Distribution, Stretch, Table
from synth.ptx.types import Type

_WINDOWS = 64
_WINDOW_BYTES = 4096
_MAX_EXACT = 64
"""Up to this many values that every lane reads alike are kept, as parameters are."""

_NARROW = 8
_MAX_COLUMNS = 256
_STRETCHES = 8
_LEAST_STRETCH = 16
_LEAST_RUN = 4
_MANY_STEPS = 16
_FREQUENT = 12
_CERTAIN = 2**32
# Finer toward the ends, where the rare long rows and far neighbours are.
_TAIL = 2.0 ** -np.arange(14, 4, -1)
_QUANTILES = np.concatenate([_TAIL, np.arange(1, 16) / 16, 1 - _TAIL[::-1], [1]])


@dataclass(frozen=True)
class Excerpt:
    """Windows of equal length, spread over some memory."""

    starts: Array
    windows: Array

    def within(self, low: int, high: int) -> Excerpt | None:
        if len(self.starts) == 1:
            start = int(self.starts[0])
            return Excerpt(np.array([low]), self.windows[:, low - start : high - start])
        inside = (self.starts >= low) & (self.starts + _WINDOW_BYTES <= high)
        return Excerpt(self.starts[inside], self.windows[inside]) if inside.any() else None


def excerpt(memory: Memory, low: int, high: int, whole: bool = False) -> Excerpt:
    if whole or high - low <= _WINDOWS * _WINDOW_BYTES:
        return Excerpt(np.array([low]), memory.bytes[None, low:high].copy())
    starts = low + np.linspace(0, high - low - _WINDOW_BYTES, _WINDOWS).astype(np.int64) // 8 * 8
    windows = np.lib.stride_tricks.sliding_window_view(memory.bytes[:high], _WINDOW_BYTES)
    return Excerpt(starts, windows[starts])


def fit_table(
    contents: Excerpt,
    span: Span,
    type_: Type,
    uniform: bool,
    record_bytes: int,
    buffers: list[Allocation],
) -> Table:
    size = type_.bits // 8
    count = (span.high - span.low) // size
    width = contents.windows.shape[1] // size
    raw = np.ascontiguousarray(contents.windows[:, : width * size]).view(f"<i{size}")
    if type_.is_float:
        raw = raw ^ (raw >> 8 * size - 1 & np.iinfo(raw.dtype).max)
    values = raw.astype(np.int64).ravel()
    places = (((contents.starts - span.low) // size)[:, None] + np.arange(width)).ravel()
    words = values[:0] if type_.is_float else _words(values, size, span.low + places * size)

    def field(mine: Array) -> tuple[Array, bool]:
        """The values at these places, and whether they are pointers."""
        pointers = words.size > 0 and _are_pointers(words[mine], buffers)
        return (words if pointers else values)[mine], pointers

    if uniform and count <= _MAX_EXACT:
        columns = tuple(_constant(*field(places == each)) for each in places)
        stretches: tuple[Stretch, ...] = (Stretch(records=1, columns=columns),)
    else:
        # Wide records hold arrays of their own, which hide their size from the values alone.
        period = record_bytes // size
        if not (_NARROW < period <= min(_MAX_COLUMNS, len(values) // 8)) or record_bytes % size:
            period = _period(values)
        records = -(-count // period)
        fields = [
            _fitted(*field(mine), places[mine] // period, records, type_)
            for mine in (places % period == each for each in range(period))
        ]
        parts = _STRETCHES if period <= _NARROW and any(each.drifts for each in fields) else 1
        ends = [records * (part + 1) // parts for part in range(parts)]
        stretches = tuple(
            Stretch(records=end - start, columns=tuple(each.column(start, end) for each in fields))
            for start, end in itertools.pairwise([0, *ends])
        )
    return Table(
        address=span.low,
        size=count * size,
        element_bytes=size,  # type: ignore[arg-type]
        floats=type_.is_float,
        written=span.written,
        stretches=stretches,
    )


def _fitted(values: Array, pointers: bool, places: Array, records: int, type_: Type) -> _Field:
    """A load does not tell whether its integers have a sign, but their order may."""
    signed = _Field(values, pointers, places, records)
    if signed.is_ordered or pointers or type_.is_float or type_.bits == 64 or values.min() >= 0:
        return signed
    unsigned = _Field(values % 2**type_.bits, pointers, places, records)
    return unsigned if unsigned.is_ordered else signed


def _words(values: Array, size: int, addresses: Array) -> Array:
    """The 64 bits at each place where a pointer could begin, and -1 elsewhere."""
    if size != 4:
        return values if size == 8 else values[:0]
    begins = (addresses % 8 == 0) & np.append(np.diff(addresses) == 4, False)
    return np.where(begins, values & 0xFFFF_FFFF | np.roll(values, -1) << 32, -1)


def _are_pointers(values: Array, buffers: list[Allocation]) -> bool:
    set_ = values[values != 0]
    inside = sum(((set_ >= each.address) & (set_ <= each.end)).sum() for each in buffers)
    return bool(inside > 0.9 * set_.size)


def _constant(values: Array, pointers: bool) -> Column:
    n, levels = int(pointers), ((_CERTAIN, int(pointers), int(pointers)),)
    return Column(origin=int(values[0]) - n, unit=1, highest=n, levels=levels, pointers=pointers)


def _period(values: Array) -> int:
    """How many fields a record seems to have: the lag at which values are plainly most alike."""
    head = values[:16384].astype(float)
    lags = range(1, min(_NARROW, len(head) // 32) + 1)
    surprise = [np.log2(np.abs(head[lag:] - head[:-lag]) + 1).mean() for lag in lags]
    good_enough = min(surprise, default=0) + 0.25
    return next((lag for lag in lags if surprise[lag - 1] <= good_enough), 1)


class _Field:
    """The sampled values of one field, as small numbers n with `value = origin + unit * n`."""

    def __init__(self, values: Array, pointers: bool, places: Array, records: int) -> None:
        self.places, self.records, self.pointers = places, records, pointers
        nulls = pointers and bool((values <= 0).any())
        if pointers:
            # Null takes the place just below the lowest pointer, so that no draw falls between.
            real = values[values > 0]
            spacing = int(np.gcd.reduce(real - real.min())) or 8
            values = np.append(
                np.where(values > 0, values, real.min() - spacing), real.min() - spacing
            )
        self.origin = int(values.min())
        above = (values - self.origin).view(np.uint64)
        # Values too wide for a double to count are coarsened.
        self.unit = max(min(int(np.gcd.reduce(above)), 2**62), 1 + (int(above.max()) >> 50))
        self.n = (above // np.uint64(self.unit)).astype(np.int64)[: len(places)]
        self.highest = int(self.n.max())
        self.adjacent = np.append(False, np.diff(places) == 1)
        self.steps = np.diff(self.n, prepend=self.n[:1])
        trend = 0.0 if nulls else self._trend()
        line = (trend * places).astype(np.int64)
        level = int(np.median(self.n - line))
        # Such as each cell's neighbour, where the edge is its own.
        on_line = bool((np.clip(line + level, 0, self.highest) == self.n).all())
        self.sorted = not on_line and self._is_sorted()
        self.run = 0 if on_line or self.sorted or nulls else self._run()
        self.is_ordered = self.sorted or self.run > 0
        self.trend = 0.0 if self.is_ordered else trend
        self.levels = self.n - line if self.trend else self.n
        if on_line:
            self.levels = np.full_like(line, level)
        self._on_line = on_line
        self._is_whole_and_sorted = self.sorted and len(places) == records

    def _is_sorted(self) -> bool:
        """A drawn step lands anywhere, so where one decides most values, they are not steps."""
        moves = np.count_nonzero(self.steps)
        if moves < _MANY_STEPS and _MANY_STEPS * moves < len(self.steps):
            return False
        is_even = -4 * self.steps.min() <= self.highest
        # Values that nearly all differ are keys to search, whose order matters most.
        falls = (self.steps <= 0).all() and (is_even or 2 * moves > len(self.steps))
        return bool((self.steps >= 0).all() or falls)

    def _run(self) -> int:
        """The length of its runs, if it falls only where one of equal runs ends."""
        falls = self.places[self.adjacent & (self.steps < 0)]
        if np.count_nonzero(self.adjacent & (self.steps > 0)) < max(2 * len(falls), _MANY_STEPS):
            return 0
        run = int(np.gcd.reduce(falls))
        ends = self.adjacent & (self.places % max(run, 1) == 0)
        return run if run >= _LEAST_RUN and 2 * len(falls) > ends.sum() else 0

    def _trend(self) -> float:
        """The slope, if most values lie near a line, as the columns of a banded matrix do."""
        half = len(self.n) // 2
        if half < 16:
            return 0.0
        rises = (self.n[half : 2 * half] - self.n[:half]).astype(float)
        slope = float(np.median(rises / (self.places[half : 2 * half] - self.places[:half])))
        helps = 4 * _scatter(self.n - slope * self.places) < _scatter(self.n)
        return slope if helps and abs(slope) < min(2**39, 2**60 / self.records) else 0.0

    @property
    def drifts(self) -> bool:
        """Whether parts of the field differ by more than chance, as those of a sorted one do."""
        measure = self.levels
        if self.records < _LEAST_STRETCH * _STRETCHES or np.ptp(self.places) < 0.95 * self.records:
            return False
        if self.is_ordered:
            return self.sorted
        means = np.array([part.mean() for part in np.array_split(measure, _STRETCHES)])
        noise = measure.std() / np.sqrt(len(measure) / _STRETCHES)
        return bool(means.std() > max(4 * noise, 0.1 * measure.std()))

    def column(self, start: int, end: int) -> Column:
        mine = (self.places >= start) & (self.places < end)
        if not mine.any():
            mine = np.ones_like(mine)
        follows, chance = self._following(mine)
        jumps = mine & ~follows
        if chance and not (self.is_ordered or self.steps[follows].any()):
            # The values that start runs are no fair sample: of flags, half are always set.
            jumps, chance = mine, _beyond_luck(chance, self.levels[mine])
        elif self.run:
            jumps = mine & (self.places % self.run == 0)
        zero = None if self.trend else -(self.origin // self.unit)
        # Among this many values that were drawn freely, some would repeat.
        crowded = len(self.n) ** 2 > 64 * self.highest > 0
        whole = end - start == self.records and not chance and not self.trend
        return Column(
            origin=self.origin,
            unit=self.unit,
            highest=int(self.n[mine].max()) if self._is_whole_and_sorted else self.highest,
            trend=self.trend,
            follows=chance,
            run=self.run,
            levels=_distribution(
                self.levels[mine][:1] if self.sorted else self.levels[jumps], zero
            ),
            steps=_distribution(self.steps[follows]) if chance else (),
            distinct=whole and crowded and self._is_permutation(),
            pointers=self.pointers,
        )

    def _following(self, mine: Array) -> tuple[Array, int]:
        """The values that are a step from the one before, and the chance of that."""
        could = mine & self.adjacent & (self.places % (self.run or self.records + 1) > 0)
        follows = could & (self.is_ordered or self._close_to_last(mine))
        follows &= not self._on_line
        return follows, _CERTAIN * int(follows.sum()) // max(int(could.sum()), 1)

    def _is_permutation(self) -> bool:
        ordered = np.sort(self.n)
        even = (
            np.abs(ordered - np.linspace(0, self.highest, len(ordered))).max() < self.highest / 20
        )
        return bool(even and np.diff(ordered).all())

    def _close_to_last(self, mine: Array) -> Array:
        """The values that follow the one before, if more do than chance would explain."""
        levels = self.levels[mine]
        unrelated = np.abs(levels - np.random.default_rng(0).permutation(levels))
        reach = np.quantile(unrelated, 0.02, method="lower")
        close: Array = np.abs(self.steps) <= reach
        by_chance, seen = (unrelated <= reach).mean(), close[mine].mean()
        related = seen - by_chance > 0.1 * (1 - by_chance) and not close[mine].all()
        return close & related


def _beyond_luck(chance: int, values: Array) -> int:
    """The chance of a repeat, less what fresh draws from these values give anyway."""
    luck = float(np.square(np.unique(values, return_counts=True)[1] / len(values)).sum())
    return max(int((chance - luck * _CERTAIN) / (1 - luck)), 0) if luck < 1 else chance


def _scatter(values: Array) -> float:
    return float(np.median(np.abs(values - np.median(values))))


def _distribution(values: Array, zero: int | None = None) -> Distribution:
    """Quantile bins, with a bin of its own for each of the most frequent values."""
    if not len(values):
        return ((_CERTAIN, 0, 0),)
    ordered = np.sort(values)
    _, firsts, counts = np.unique(ordered, return_index=True, return_counts=True)
    frequent = np.argsort(-counts, kind="stable")[:_FREQUENT]
    if len(counts) > _FREQUENT:
        frequent = frequent[counts[frequent] > max(len(values) / 200, 3)]
    # No bin may be so small that it gives away a single value.
    quantiles = _QUANTILES[np.minimum(_QUANTILES, 1 - _QUANTILES) * len(values) >= 4]
    cuts = np.searchsorted(ordered, ordered[(quantiles * len(values)).astype(int)])
    bounds = [cuts, firsts[frequent], (firsts + counts)[frequent], [0, len(values)]]
    # Kernels test signs, and a bin across zero would hold every tiny float of either sign.
    if zero is not None and ordered[0] < zero <= ordered[-1]:
        bounds.append([np.searchsorted(ordered, zero)])
    edges = np.unique(np.concatenate(bounds).astype(int)).tolist()
    return tuple(
        (_CERTAIN * end // len(values), int(ordered[start]), int(ordered[end - 1]))
        for start, end in itertools.pairwise(edges)
    )
