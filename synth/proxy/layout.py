"""Where the original's memory lies in the proxy's arena."""

import bisect

from synth.emulator.memory import HEAP_START
from synth.profile.schema import Profile, Sample

_PERIOD = 3 << 20
"""Addresses move by multiples of this, which keeps their DRAM channels and banks unless those are
hashed. It is also the margin around each part, where loads that stray from a buffer land."""

JOINED = 2 * _PERIOD
"""Buffers that are this close keep their distance."""


class Layout:
    """The memory that the samples use, in its order, with long unused gaps closed.

    An arena starts where the heap did, so up to the first such gap each address is the original's.
    """

    def __init__(self, profile: Profile, spare_bytes: int) -> None:
        samples = [s.samples[0] for kernel in profile.kernels for s in kernel.strata]
        end = 0
        # The heap comes first, so that it moves least.
        spans = sorted(_spans(samples), key=lambda span: (span[0] < HEAP_START, span))
        parts: list[tuple[int, int]] = []
        for low, high in spans:
            if not parts or not 0 <= low + parts[-1][1] <= end + JOINED or low < parts[-1][0]:
                place = end + _PERIOD if parts or _may_stray(profile) else 0
                place = low - HEAP_START if place <= low - HEAP_START <= end + JOINED else place
                parts.append((low, place + (low - HEAP_START - place) % _PERIOD - low))
            end = max(end, high + parts[-1][1])
        self._parts = sorted(parts)
        self.spare_offset = -(-end // _PERIOD) * _PERIOD + _PERIOD
        """The start of memory that no kernel of the original touches."""
        self.unused_word = self.spare_offset - _PERIOD // 2
        """An offset in the last margin, where no kernel of the original stores."""
        self.spare_bytes = spare_bytes
        self.arena_bytes = self.spare_offset + spare_bytes

    def shift(self, address: int) -> int:
        index = bisect.bisect_right(self._parts, address, key=lambda part: part[0]) - 1
        return self._parts[max(index, 0)][1] if self._parts else 0

    def offset(self, address: int) -> int:
        """An address that no sample uses gets some place in the arena, with its alignment."""
        return (address + self.shift(address)) % self.spare_offset


def _may_stray(profile: Profile) -> bool:
    """Whether a load may fall below the heap: one did, or drawn data gives it its address."""
    accesses = (each for k in profile.kernels for stratum in k.strata for each in stratum.accesses)
    return any(
        each.sectors and (each.steered or HEAP_START - _PERIOD < each.low < HEAP_START)
        for each in accesses
    )


def _spans(samples: list[Sample]) -> set[tuple[int, int]]:
    calls = [call for sample in samples for call in (sample.call, *sample.predecessors)]
    buffers = {(each.address, each.address + each.size) for call in calls for each in call.buffers}
    # A table's pointers all move together, so no gap may close between the buffers they reach.
    for sample in samples:
        columns = (c for table in sample.tables for part in table.stretches for c in part.columns)
        heap = [each for each in sample.call.buffers if each.address >= HEAP_START]
        if heap and any(each.pointers for each in columns):
            buffers.add((min(b.address for b in heap), max(b.address + b.size for b in heap)))
    events = (event for sample in samples for event in sample.inherited)
    return buffers | {(each.low, each.high) for event in events for each in event}
