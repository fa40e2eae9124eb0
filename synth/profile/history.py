"""What earlier launches and copies leave behind for a launch to find in a cache."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

_MAX_EVENTS = 32
_MAX_PREDECESSORS = 8


class Span(NamedTuple):
    low: int
    high: int
    written: bool = False
    traffic: int = 0
    """Bytes asked for in it. Far fewer than its size means that most of it was not touched."""

    @property
    def dense(self) -> bool:
        return 2 * self.traffic >= self.high - self.low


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


class History[Call]:
    def __init__(self) -> None:
        self.events: tuple[tuple[Span, ...], ...] = ()
        self.calls: deque[Call] = deque(maxlen=_MAX_PREDECESSORS)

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
        self._add([each for each in touched if each.dense])

    def _add(self, spans: list[Span]) -> None:
        """A span replaces older ones that it covers, and stays dirty if they were."""
        if not spans:
            return
        kept: list[tuple[Span, ...]] = []
        for event in self.events:
            remaining = []
            for old in event:
                for index, new in enumerate(spans):
                    if new.low <= old.low and old.high <= new.high:
                        mostly = 2 * (old.high - old.low) >= new.high - new.low
                        spans[index] = new._replace(written=new.written or (old.written and mostly))
                        break
                else:
                    remaining.append(old)
            if remaining:
                kept.append(tuple(remaining))
        self.events = (*kept, tuple(spans))[-_MAX_EVENTS:]
