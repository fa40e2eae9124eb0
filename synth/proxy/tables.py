"""Draws the values of a table from its statistics. The emitted hosts draw the same values."""

import numpy as np

from synth.jit import Array, compiled, inlined
from synth.profile.schema import Column, Distribution, Table

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def draw_table(table: Table, seed: int, pointer_shift: int) -> Array:
    """The table's bytes. If its contents were kept, only their pointers change."""
    width = len(table.stretches[0].columns)
    records = sum(each.records for each in table.stretches)
    # One element more, for a pointer that begins in the last.
    memory = np.zeros(records * width + 1, f"<i{table.element_bytes}")
    pointers = [each.pointers for each in table.stretches[0].columns]
    halves = table.element_bytes == 4
    if table.contents:
        memory.view(np.uint8)[: table.size] = np.frombuffer(bytes.fromhex(table.contents), np.uint8)
    for index in range(width):
        if halves and index and pointers[index - 1]:
            continue
        type_ = np.dtype("<i8") if halves and pointers[index] else memory.dtype
        field = np.ndarray(
            records, type_, memory, index * memory.itemsize, (width * memory.itemsize,)
        )
        if table.contents:
            if pointers[index]:
                field[field != 0] += pointer_shift
            continue
        state = np.array([seed + index, 0], np.int64)
        start = 0
        for stretch in table.stretches:
            out = field[start : start + stretch.records]
            _draw_column(stretch.columns[index], state, start, pointer_shift, out)
            start += stretch.records
    if table.floats and not table.contents:
        memory ^= memory >> 8 * table.element_bytes - 1 & np.iinfo(memory.dtype).max
    return memory.view(np.uint8)[: table.size]


def _draw_column(column: Column, state: Array, start: int, shift: int, out: Array) -> None:
    origin = column.origin + shift if column.pointers else column.origin
    n = np.zeros(len(out), np.int64)
    _shuffle_ranks(n, state)
    if column.distinct:
        spacing = (column.highest + 1 - column.pointers) / len(out)
        n = column.pointers + (spacing * n).astype(np.int64)
    else:
        bins = _bins(column.levels), _bins(column.steps)
        numbers = column.highest, column.follows, column.run, start
        _drawn(numbers, column.trend, *bins, state, n)
    out[:] = np.where(column.pointers & (n == 0), 0, origin + column.unit * n)


def _bins(distribution: Distribution) -> Array:
    return np.array(distribution, np.int64).reshape(-1, 3)


@inlined
def _random(state: Array) -> np.uint64:
    """SplitMix64."""
    bits = np.uint64(state[0]) + _GOLDEN
    state[0] = bits
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@inlined
def _draw(bins: Array, rank: int, records: int, state: Array) -> int:
    """From the part of the distribution that has this rank, so that each part is drawn once."""
    bits = _random(state)
    place = np.uint64(rank) << np.uint64(32) | bits >> np.uint64(32)
    chance, within = np.int64(place // np.uint64(records)), np.int64(bits & np.uint64(0xFFFFFFFF))
    index = 0
    for each in range(len(bins)):
        index += bins[each, 0] <= chance
    low, high = bins[index, 1], bins[index, 2]
    return int(low + int((high - low + 1) * (within * 2.0**-32)))


@compiled
def _drawn(
    numbers: tuple[int, ...], trend: float, levels: Array, steps: Array, state: Array, ranks: Array
) -> None:
    """Puts a value in place of each rank."""
    highest, follows, run, start = numbers
    for index, rank in enumerate(ranks):
        continues = follows > 0 and np.int64(_random(state) >> np.uint64(32)) < follows
        if continues and ((start + index) % run if run else start + index):
            n = state[1] + _draw(steps, rank, len(ranks), state)
        else:
            n = int(trend * (start + index)) + _draw(levels, rank, len(ranks), state)
        ranks[index] = state[1] = min(max(n, 0), highest)


@compiled
def _shuffle_ranks(ranks: Array, state: Array) -> None:
    for index in range(len(ranks)):
        other = np.int64(_random(state) % np.uint64(index + 1))
        ranks[index] = ranks[other]
        ranks[other] = index
