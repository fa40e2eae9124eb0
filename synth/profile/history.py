"""What earlier launches and copies leave behind for a launch to find in a cache."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from synth.profile.schema import Range

_MAX_EVENTS = 32
_MAX_PREDECESSORS = 8
_MAX_JOINED_SPANS = 6
_SURELY_CACHED = 1 << 20
"""A line stays in any L2 while so many other bytes are touched."""

ELSEWHERE = 1 << 39
"""Past every buffer. Ranges from here stand for as many bytes, touched here and there."""

_MOST_SCATTERED = 1 << 26
_WORTH_AN_EVENT = 1 << 18


class Span(NamedTuple):
    low: int
    high: int
    written: bool = False
    traffic: int = 0
    """Bytes asked for in it. Far fewer than its size means that most of it was not touched."""

    @property
    def size(self) -> int:
        return self.high - self.low

    @property
    def dense(self) -> bool:
        return 2 * self.traffic >= self.size


type Event = tuple[Span, ...]


def merged(spans: Iterable[Span]) -> list[Span]:
    """Joins the spans that overlap."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.low < result[-1].high:
            last = result.pop()
            high, written = max(last.high, span.high), last.written or span.written
            span = Span(last.low, high, written, last.traffic + span.traffic)
        result.append(span)
    return result


def in_buffers(events: Sequence[Sequence[Range]]) -> list[tuple[Range, ...]]:
    real = (tuple(each for each in event if each.low < ELSEWHERE) for event in events)
    return [event for event in real if event]


class _Scatter:
    """Sparse reads, or sparse writes. Their lines are unknown, but they displace others."""

    def __init__(self, written: bool) -> None:
        self._written, self._start = written, ELSEWHERE + written * 2 * _MOST_SCATTERED
        self._cursor = self._reach = self.pending = 0

    def add(self, spans: list[Span]) -> None:
        own = [each for each in spans if each.written == self._written]
        self.pending += sum(each.traffic for each in own)
        self._reach = min(max(self._reach, sum(each.size for each in own)), _MOST_SCATTERED)

    def take(self) -> list[Span]:
        """The addresses come round again, since no more can be touched than was spanned."""
        size, self.pending = min(self.pending, self._reach), 0
        low = self._cursor if self._cursor + size <= self._reach else 0
        self._cursor, low = low + size, self._start + low
        return [Span(low, low + size, self._written, size)] if size else []


class History[Call]:
    def __init__(self) -> None:
        self.events: tuple[Event, ...] = ()
        self.calls: deque[Call] = deque(maxlen=_MAX_PREDECESSORS)
        self._scatters = _Scatter(written=False), _Scatter(written=True)

    def copied(self, low: int, high: int) -> None:
        self.calls.clear()
        last = self.events[-1] if self.events else ()
        if len(last) == 1 and last[0].high == low and not last[0].written:
            low = last[0].low
        self._add([Span(low, high)])

    def launched(self, touched: list[Span], call: Call | None) -> None:
        """`call` is None for a launch that can't be repeated from its arguments alone."""
        if call is None:
            self.calls.clear()
        else:
            self.calls.append(call)
            self._scatter([each for each in touched if not each.dense])
        self._add([each for each in touched if each.dense])

    def _scatter(self, sparse: list[Span]) -> None:
        """Not for a launch that data steers: it is as likely to want any one line as another."""
        for each in self._scatters if sparse else ():
            each.add(sparse)
        if sum(each.pending for each in self._scatters) >= _WORTH_AN_EVENT:
            self._add([span for each in self._scatters for span in each.take()])

    def _add(self, spans: list[Span]) -> None:
        """A span replaces older ones that it covers, and stays dirty if they surely still are."""
        if not spans:
            return
        kept: list[Event] = []
        since = 0
        for event in reversed(self.events):
            since += _size(event)
            if remaining := tuple(old for old in event if not _absorb(spans, old, since)):
                kept.insert(0, remaining)
        kept.append(tuple(spans))
        if len(kept) > _MAX_EVENTS:
            # An upload may be in L2 long after, so small events make room, and none is dropped.
            sizes = [_size(each) for each in kept]
            at = min(range(_MAX_EVENTS - _MAX_PREDECESSORS), key=lambda n: sizes[n] + sizes[n + 1])
            kept[at : at + 2] = [_joined(kept[at] + kept[at + 1])]
        self.events = tuple(kept)


def _size(event: Event) -> int:
    return sum(each.high - each.low for each in event)


def _absorb(spans: list[Span], old: Span, since: int) -> bool:
    """Whether one of the spans now stands for `old`, after which `since` bytes were touched."""
    for index, new in enumerate(spans):
        if new.low <= old.low and old.high <= new.high:
            if old.written and not new.written and 2 * old.size >= new.size:
                if since > _SURELY_CACHED:
                    return False
                spans[index] = new._replace(written=True)
            return True
    return False


def _joined(spans: Event) -> Event:
    """A few spans that cover most of these. Written ones stay apart from the rest."""
    result: list[Span] = []
    for span in sorted(spans, key=lambda each: (each.written, each.low)):
        last = result[-1] if result and result[-1].written == span.written else None
        if last and 2 * (span.low - last.high) <= last.size + span.size:
            result[-1] = last._replace(high=max(last.high, span.high))
        else:
            result.append(span)
    return tuple(sorted(sorted(result, key=lambda each: -each.size)[:_MAX_JOINED_SPANS]))
