"""Reuse distances in fixed memory, from a hashed sample of the sectors."""

import numpy as np

from synth.gpus.granules import SECTOR_BYTES
from synth.jit import Array, Record, inlined, internal, leading_zeros
from synth.profile.schema import REUSE_BUCKETS

SAMPLING = 32
_ENTRIES = 1 << 17
_TIMES = 2 * _ENTRIES
_KIB_PER_SAMPLE = SAMPLING * SECTOR_BYTES // 1024

_STACK = np.dtype(
    [
        ("now", "i8"),
        ("live", "i8"),
        ("launch", "i8"),
        ("entries", "i8", (_ENTRIES, 3)),
        ("owners", "i4", (_TIMES,)),  # the entry that was last used at each time
        ("tree", "i4", (_TIMES,)),  # a Fenwick tree that counts those times
    ]
)
_SECTOR, _TIME, _LAUNCH = range(3)


def new_stack() -> Array:
    return np.zeros(1, _STACK)


def sampled_in_launch(stack: Array) -> Array:
    """The addresses of the sampled sectors that the latest launch touched, in order."""
    entries = stack["entries"][0]
    sectors: Array = np.sort(entries[entries[:, _LAUNCH] == stack["launch"][0], _SECTOR])
    return sectors * SECTOR_BYTES


@inlined
def _hash(sector: int) -> int:
    mixed = sector * 0x2545F4914F6CDD1D
    return (mixed ^ mixed >> 29) * 0x5851F42D4C957F2D >> 32


@inlined
def is_sampled(sector: int) -> bool:
    return not _hash(sector) & SAMPLING - 1


@inlined
def _add(stack: Record, time: int, change: int) -> None:
    stack.live += change
    while time < _TIMES:
        stack.tree[time] += change
        time += time & -time


@inlined
def _newer_than(stack: Record, time: int) -> int:
    count = stack.live
    while time:
        count -= stack.tree[time]
        time -= time & -time
    return int(count)


@internal
def _renumber(stack: Record) -> None:
    stack.now = stack.live = 0
    for time in range(_TIMES):
        stack.tree[time] = 0
    for time in range(1, _TIMES):
        owner = stack.owners[time]
        if stack.entries[owner, _TIME] == time:
            _stamp(stack, owner)


@inlined
def _stamp(stack: Record, owner: int) -> None:
    stack.now += 1
    stack.owners[stack.now], stack.entries[owner, _TIME] = owner, stack.now
    _add(stack, stack.now, 1)


@internal
def touch(stack: Record, sector: int) -> tuple[int, bool]:
    """The bucket of a sampled sector's reuse distance, and whether it is new to this launch."""
    if stack.now == _TIMES - 1:
        _renumber(stack)
    owner = _hash(sector) // SAMPLING & _ENTRIES - 1
    entry = stack.entries[owner]
    bucket, fresh = REUSE_BUCKETS - 1, True
    if entry[_SECTOR] == sector:
        bucket = 64 - leading_zeros(_newer_than(stack, entry[_TIME]) * _KIB_PER_SAMPLE)
        fresh = entry[_LAUNCH] != stack.launch
    if entry[_TIME]:
        _add(stack, entry[_TIME], -1)
    entry[_SECTOR], entry[_LAUNCH] = sector, stack.launch
    _stamp(stack, owner)
    return bucket, fresh
