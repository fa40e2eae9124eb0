"""Steps that give L2 what a sampled launch found there."""

import functools
import itertools
import struct

from synth.emulator.coalescing import SECTOR_BYTES
from synth.profile.schema import Range, Sample
from synth.proxy.layout import Layout
from synth.proxy.script import Run, Step, Warm
from synth.ptx.kernel import Kernel
from synth.ptx.link import link
from synth.ptx.module import Module
from synth.rendering import render

_THREADS = 128
_STORES = 8
_BLOCK_BYTES = _THREADS * _STORES * SECTOR_BYTES
_SLICES = 4
"""Ranges that one launch touched together are replayed in turns, a slice at a time."""


@functools.cache
def _dirtying_kernel() -> Kernel:
    text = render("dirty.ptx.j2", threads=_THREADS, stores=_STORES, sector_bytes=SECTOR_BYTES)
    return link(Module(text), "synth_warm_up")


def _dirty(offset: int, size: int) -> list[Step]:
    """Stores to every sector, except for a remainder that is too small to matter."""
    start = -(-offset // SECTOR_BYTES) * SECTOR_BYTES
    blocks = (offset + size - start) // _BLOCK_BYTES
    if blocks <= 0:
        return []
    shape = (blocks, 1, 1), (_THREADS, 1, 1)
    return [Run(_dirtying_kernel(), 16, *shape, 0, struct.pack("<Q", 0), ((0, start),))]


def first_launch(layout: Layout) -> list[Step]:
    """A process's first launch is slow on GPGPU-Sim, unless one has touched memory before it."""
    return _dirty(layout.spare_offset, _BLOCK_BYTES)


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
    covered = all(
        any(each.low <= used.low and used.high <= each.high for each in known)
        for used in sample.touched
    )
    # What an earlier run of the proxy left in L2 must go, if this one could use it.
    stale = layout.spare_bytes - sum(each.high - each.low for each in known)
    steps: list[Step] = [Warm(layout.spare_offset, layout.spare_bytes)] * (
        stale > SECTOR_BYTES * len(known) and not covered
    )
    for event in events:
        size = sum(each.high - each.low for each in event)
        turns = _SLICES if len(event) > 1 and 4 * size > layout.spare_bytes else 1
        for turn, each in itertools.product(range(turns), event):
            low, high = (each.low + (each.high - each.low) * n // turns for n in (turn, turn + 1))
            if high > low:
                steps.append(Warm(layout.offset(each.low) + low - each.low, high - low))
    if dirty:
        for each in dirty_ranges(sample, layout):
            steps += _dirty(layout.offset(each.low), each.high - each.low)
    return steps


def dirty_ranges(sample: Sample, layout: Layout) -> list[Range]:
    """The written ranges that can still be in L2, apart from those that hold a table."""
    recent = (each for event in _newest(sample, layout.spare_bytes // 2) for each in event)
    return [
        each
        for each in recent
        if each.written
        and each.high - each.low > _BLOCK_BYTES + SECTOR_BYTES
        and not any(t.address < each.high and each.low < t.address + t.size for t in sample.tables)
    ]
