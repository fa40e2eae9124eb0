"""Steps that give L2 what a sampled launch found there."""

import functools
import itertools
import struct

from synth.gpus.granules import SECTOR_BYTES
from synth.profile.history import Span, in_buffers, merged
from synth.profile.schema import Range, Sample, Stratum
from synth.proxy.layout import Layout
from synth.proxy.script import Run, Step, Warm
from synth.ptx.kernel import Kernel
from synth.ptx.link import link
from synth.ptx.module import Module
from synth.rendering import render

_THREADS = 128
_SLICES = 8
"""Ranges that one launch touched together are replayed in turns, a slice at a time."""

_LEAST_BYTES = _THREADS * _SLICES * SECTOR_BYTES
_MOST_RANGES = 6
_MANY_TIMES = 8


@functools.cache
def _sweeping_kernel(written: tuple[bool, ...], fetches: bool) -> Kernel:
    shape = {"threads": _THREADS, "slices": _SLICES, "sector_bytes": SECTOR_BYTES}
    text = render("warm_up.ptx.j2", written=written, fetches=fetches, **shape)
    return link(Module(text), "synth_warm_up")


def _sweep(ranges: list[Range], fetches: bool = False) -> Run:
    """Stores to each sector of the written ranges of the arena, and loads the rest in between.

    A store to a sector that a smaller L2 has lost leaves it partly written, and a later read
    would miss. With `fetches`, each is loaded first.
    """
    ranges = sorted(ranges, key=lambda each: each.written)
    slices = [(each.high - each.low) // (_SLICES * SECTOR_BYTES) for each in ranges]
    return Run(
        _sweeping_kernel(tuple(each.written for each in ranges), fetches),
        registers=16,
        grid=(-(-max(slices) // _THREADS), 1, 1),
        block=(_THREADS, 1, 1),
        dynamic_shared_bytes=0,
        params=b"".join(struct.pack("<2Q", 0, each * SECTOR_BYTES) for each in slices),
        pointers=tuple((16 * n, each.low - each.low % 4) for n, each in enumerate(ranges)),
    )


def first_launch(layout: Layout) -> list[Step]:
    """A process's first launch is slow on GPGPU-Sim, unless one has touched memory before it."""
    start = layout.spare_offset
    return [_sweep([Range(low=start, high=start + _LEAST_BYTES, written=True)])]


def as_inherited(sample: Sample, layout: Layout) -> Sample:
    """Sparse launches displace nothing if all that the program touched fits in L2."""
    real = in_buffers(sample.inherited)
    spans = [Span(each.low, each.high) for event in (*real, sample.touched) for each in event]
    if 2 * sum(each.size for each in merged(spans)) > layout.spare_bytes:
        return sample
    return sample.model_copy(update={"inherited": tuple(real)})


def _newest(sample: Sample, budget: int) -> list[list[Range]]:
    """The last `budget` bytes that were touched, oldest first. A sweep ends at its top."""
    events: list[list[Range]] = []
    for event in reversed(sample.inherited):
        total = sum(each.high - each.low for each in event)
        if budget <= 0 or not total:
            continue
        share = min(budget / total, 1)
        tails = ((each, int((each.high - each.low) * share)) for each in event)
        events.insert(0, [each.model_copy(update={"low": each.high - n}) for each, n in tails if n])
        budget -= total
    return events


def restore(sample: Sample, layout: Layout, dirty: bool) -> list[Step]:
    """Copies replay the history. Only stores can make it dirty, and they cost instructions."""
    events = _newest(sample, layout.spare_bytes)
    known = [each for event in events for each in event]
    settled = 4 * sum(each.high - each.low for each in known) < layout.spare_bytes and all(
        any(each.low <= used.low and used.high <= each.high for each in known)
        for used in sample.touched
    )
    # What an earlier run of the proxy left in L2 must go, unless everything fits there anyway.
    steps: list[Step] = [] if settled else [Warm(layout.spare_offset, layout.spare_bytes)]
    dirtied = dirty_events(sample, layout) if dirty else []
    for age, event in enumerate(events, -len(events)):
        size = sum(each.high - each.low for each in event)
        turns = _SLICES if len(event) > 1 and 4 * size > layout.spare_bytes else 1
        for turn, each in itertools.product(range(turns), event):
            low, high = (each.low + (each.high - each.low) * n // turns for n in (turn, turn + 1))
            if high > low:
                steps.append(Warm(layout.offset(each.low) + low - each.low, high - low))
        if -age <= len(dirtied) and dirtied[age]:
            steps.append(_sweep(dirtied[age], fetches=not _overflows(sample, layout)))
    return steps


def dirty_events(sample: Sample, layout: Layout) -> list[list[Range]]:
    """For each event that can still be in L2, the ranges of the arena to sweep, if any."""

    def in_arena(each: Range) -> Range:
        # A table must keep its values, so it stays clean.
        drawn = any(t.address < each.high and each.low < t.address + t.size for t in sample.tables)
        shift = layout.shift(each.low)
        return Range(low=each.low + shift, high=each.high + shift, written=each.written > drawn)

    events = []
    for event in _newest(sample, layout.spare_bytes // 2):
        largest = sorted(event, key=lambda each: each.low - each.high)[:_MOST_RANGES]
        ranges = [in_arena(each) for each in largest if each.high - each.low >= _LEAST_BYTES]
        events.append(ranges if any(each.written for each in ranges) else [])
    return events


def _overflows(sample: Sample, layout: Layout) -> bool:
    return sum(each.high - each.low for each in sample.touched) >= layout.spare_bytes


def midway(sample: Sample, layout: Layout, evicted: float) -> Sample:
    """A launch that overflows L2 is its own history: its last blocks stand for its earlier ones.

    Its last stores stay in L2, so on average only the share `evicted` of a store goes to DRAM.
    """
    if not _overflows(sample, layout):
        return sample
    event: list[Range] = []
    for each in sample.touched:
        split = each.high - round((each.high - each.low) * evicted * each.written)
        parts = Range(low=each.low, high=split), Range(low=split, high=each.high, written=True)
        event += [part for part in parts if part.high > part.low]
    return sample.model_copy(update={"inherited": (*sample.inherited, tuple(event))})


def evicted_share(sample: Sample, dram_writes: float) -> float:
    written = sum(each.high - each.low for each in sample.touched if each.written)
    return round(min(max(dram_writes, 0) * SECTOR_BYTES / max(written, 1), 1), 2)


def reread(stratum: Stratum, layout: Layout) -> list[Step]:
    """Copies what the launch reads many times over, and so misses only in its first blocks."""
    steps: list[Step] = []
    for each in stratum.samples[0].touched:
        size = each.high - each.low
        inside = (at for at in stratum.accesses if at.low < each.high and each.low < at.high)
        asked = SECTOR_BYTES * sum(at.sectors for at in inside) / stratum.launches
        if not each.written and size <= layout.spare_bytes and asked >= _MANY_TIMES * size:
            steps.append(Warm(layout.offset(each.low), size))
    return steps
