"""Counts what one warp's access shows: its extent, sectors, bank passes, reuse and strides."""

import numpy as np

from synth.emulator.coalescing import WORD_BYTES, bank_conflicts, sectors_of
from synth.emulator.state import HIGHEST, LANES, LOWEST, SERIAL
from synth.gpus.granules import SECTOR_BYTES
from synth.jit import Array, Record, inlined, trailing_zeros
from synth.profile import counters as c
from synth.profile import reuse
from synth.ptx.meanings.addresses import LOCAL_WINDOW, PARAM_WINDOW

VISIT = np.dtype([("address", "i8"), ("owner", "i8")])
"""An access's first address, and the block and lane that it came from."""

RECENT = np.dtype(
    [
        ("key", "i8"),  # the pattern, and its place within a sector or a word
        ("cost", "i8"),  # its sectors or bank passes
        ("sectors", "i8", (LANES,)),  # from the lowest
    ]
)
"""What was worked out for an instruction's last request, and holds for any with that key."""


@inlined
def count_request(
    site: Record, recent: Record, stack: Record, request: Array, lanes: Array, mask: int, size: int
) -> None:
    counts, extent, low, high = site.counts, site.extent, request[LOWEST], request[HIGHEST]
    extent[c.LOW], extent[c.HIGH] = min(extent[c.LOW], low), max(extent[c.HIGH], high + size)
    counts[c.VARIES_IN_WARP] += low != high
    pattern = (request[SERIAL] + 1) * SECTOR_BYTES
    if low < LOCAL_WINDOW:
        key = -pattern - low % WORD_BYTES
        if key != recent.key:
            recent.key, recent.cost = key, bank_conflicts(lanes, mask, size)
        counts[c.BANK_PASSES] += recent.cost
    elif low >= PARAM_WINDOW:
        key, lowest = pattern + (low & SECTOR_BYTES - 1), low // SECTOR_BYTES
        if low == high:
            recent.key, recent.cost, recent.sectors[0] = 0, 1, 0
        elif key != recent.key:
            recent.key, recent.cost = key, sectors_of(lanes, mask, recent.sectors)
            for index in range(recent.cost):
                recent.sectors[index] -= lowest
        counts[c.SECTORS] += recent.cost
        for index in range(recent.cost):
            if reuse.is_sampled(lowest + recent.sectors[index]):
                bucket, fresh = reuse.touch(stack, lowest + recent.sectors[index])
                counts[c.REUSE + bucket] += 1
                counts[c.FRESH] += fresh


@inlined
def _vote(site: Record, kind: int, stride: int) -> None:
    site.counts[c.OBSERVED + kind] += 1
    c.vote(site.strides[kind], stride, 1)


@inlined
def vote_on_strides(
    site: Record, last: Record, first: Record, block: int, leads: bool, lanes: Array, mask: int
) -> None:
    """`last` is this warp's visit, and `first` the first by the warp that `leads` a block."""
    # One pair of neighbours a request is enough, and moving it shows the usual stride.
    pairs = mask & mask >> 1
    if pairs:
        start = site.counts[c.OBSERVED + c.LANE] * 7 & LANES - 1
        later = pairs >> start << start
        lane = trailing_zeros(later if later != 0 else pairs)
        _vote(site, c.LANE, lanes[lane + 1] - lanes[lane])
    lane = trailing_zeros(mask)
    address, owner = lanes[lane], (block + 1) * LANES + lane
    if last.owner == owner:
        _vote(site, c.TRIP, address - last.address)
    elif leads and last.owner // LANES != block + 1:
        if first.owner and first.owner + LANES == owner:
            _vote(site, c.BLOCK, address - first.address)
        first.address, first.owner = address, owner
    last.address, last.owner = address, owner
