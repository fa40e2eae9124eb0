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
    numbers = (origin, column.unit, column.highest, column.follows, start, int(column.pointers))
    if column.distinct:
        _shuffled(numbers, state, out)
    else:
        _drawn(numbers, column.trend, _bins(column.levels), _bins(column.steps), state, out)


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
def _draw(bins: Array, state: Array) -> int:
    bits = _random(state)
    chance, within = np.int64(bits >> np.uint64(32)), np.int64(bits & np.uint64(0xFFFFFFFF))
    index = 0
    for each in range(len(bins)):
        index += bins[each, 0] <= chance
    low, high = bins[index, 1], bins[index, 2]
    return int(low + int((high - low + 1) * (within * 2.0**-32)))


@inlined
def _value(n: int, origin: int, unit: int, pointers: int) -> int:
    return 0 if pointers and not n else origin + unit * n


@compiled
def _drawn(
    numbers: tuple[int, ...], trend: float, levels: Array, steps: Array, state: Array, out: Array
) -> None:
    origin, unit, highest, follows, start, pointers = numbers
    for index in range(len(out)):
        continues = follows > 0 and np.int64(_random(state) >> np.uint64(32)) < follows
        if continues and start + index > 0:
            n = state[1] + _draw(steps, state)
        else:
            n = int(trend * (start + index)) + _draw(levels, state)
        state[1] = min(max(n, 0), highest)
        out[index] = _value(state[1], origin, unit, pointers)


@compiled
def _shuffled(numbers: tuple[int, ...], state: Array, out: Array) -> None:
    origin, unit, highest, _, _, pointers = numbers
    spacing = (highest + 1 - pointers) / len(out)
    for index in range(len(out)):
        other = np.int64(_random(state) % np.uint64(index + 1))
        out[index] = out[other]
        out[other] = _value(pointers + int(spacing * index), origin, unit, pointers)
