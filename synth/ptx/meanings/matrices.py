"""Tensor-core products, and the loads and stores of their fragments."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence

from synth.ptx import fragments
from synth.ptx.fragments import LANES, Cell, Fragment, Layout, Matrix
from synth.ptx.meanings import narrow
from synth.ptx.meanings.arithmetic import clamp, floating
from synth.ptx.types import F32, F64, S32, S64, U32
from synth.ptx.values import Form, Value

type _Picks = tuple[tuple[int, int], ...]
"""For each lane, which value it takes, and from which lane."""

_TILE = Matrix(8, 8, "b16")


def _gather(values: Sequence[Value], picks: _Picks) -> Value:
    backend, lanes, result = values[0].backend, [lane for _, lane in picks], None
    for slot in dict.fromkeys(slot for slot, _ in picks):
        moved = backend.rearrange(values[slot], lanes)
        takers = sum(1 << lane for lane in LANES if picks[lane][0] == slot)
        takes = (backend.constant(U32, takers) >> backend.lane() & 1).ne(0)
        result = moved if result is None else moved.where(takes, result)
    assert result
    return result


def _places(layout: Layout) -> dict[Cell, tuple[int, int]]:
    """Each cell's first slot, and its lane."""
    slots = reversed(list(enumerate(layout)))
    return {cell: (slot, lane) for slot, cells in slots for lane, cell in enumerate(cells)}


def _relaid(words: Sequence[Value], bits: int, held: Layout, wanted: Layout) -> tuple[Value, ...]:
    count, places = words[0].type.bits // bits, _places(held)
    if len(words) * count != len(held):
        raise TypeError

    @functools.cache
    def elements() -> list[Value]:
        return [word >> n * bits & (1 << bits) - 1 for word in words for n in range(count)]

    @functools.cache
    def word(slots: Layout) -> Value:
        picks = [tuple(places[cell] for cell in cells) for cells in slots]
        whole = tuple((slot // count, lane) for slot, lane in picks[0])
        if picks == [tuple((slot * count + n, lane) for slot, lane in whole) for n in range(count)]:
            return _gather(words, whole)
        parts = (_gather(elements(), each) << n * bits for n, each in enumerate(picks))
        return functools.reduce(operator.or_, parts)

    return tuple(map(word, itertools.batched(wanted, count, strict=True)))


def _numbers(fragment: Fragment, words: Sequence[Value]) -> list[Value]:
    element, bits = fragment.matrix.element, fragment.matrix.bits
    if element in ("f32", "f64"):
        return [each.bits_as(F32 if bits == 32 else F64) for each in words]
    if element in narrow.FORMATS:
        return [number for each in words for number in narrow.unpack(each, element)]
    if element == "b1":
        return list(words)
    typed = [each.to(S32) if element[0] == "s" else each for each in words]
    shifts = range(32 - bits, -1, -bits)
    return [(each << shift >> 32 - bits).to(S32) for each in typed for shift in shifts]


def _accumulate(form: Form, total: Value, a: Value, b: Value) -> Value:
    if total.type.is_float:
        return floating(form, lambda x, y, z: x.call("fma", y, z), a, b, total)
    if "popc" in form:
        return total + (a ^ b if "xor" in form else a & b).call("popcount")
    return total + a * b


def product(is_wmma: bool) -> Callable[..., tuple[Value, ...]]:
    def meaning(form: Form, *sources: Value) -> tuple[Value, ...]:
        d, *inputs = fragments.product(form.modifiers, is_wmma)
        ends = list(itertools.accumulate((each.registers for each in inputs), initial=0))
        if len(sources) != ends[-1]:
            raise TypeError
        # Single bits are taken a word at a time.
        step = 32 if "b1" in form else 1
        numbers = [_numbers(each, sources[ends[n] : ends[n + 1]]) for n, each in enumerate(inputs)]
        places = [_places(each.layout[:: step if n < 2 else 1]) for n, each in enumerate(inputs)]

        @functools.cache
        def fetch(matrix: int, cells: tuple[Cell, ...]) -> Value:
            return _gather(numbers[matrix], tuple(places[matrix][each] for each in cells))

        totals = []
        for cells in d.layout:
            total = fetch(2, cells).to(S64) if "satfinite" in form else fetch(2, cells)
            for k in range(0, inputs[0].matrix.columns, step):
                a = fetch(0, tuple((n, row, k) for n, row, _ in cells))
                b = fetch(1, tuple((n, column, k) for n, _, column in cells))
                total = _accumulate(form, total, a, b)
            totals.append(clamp(total, S32) if "satfinite" in form else total)
        if d.matrix.element != "f16":
            return tuple(totals)
        pairs = itertools.batched(totals, 2, strict=True)
        return tuple(narrow.pack(form, pair, "f16x2") for pair in pairs)

    return meaning


def piece_address(form: Form, address: Value, *sources: Value) -> Value:
    """Where each lane's piece of a `wmma` matrix begins. The last source is the stride."""
    (matrix, _), by_rows = fragments.transfer(form.modifiers)
    pieces = matrix.pieces_in_line(by_rows)
    lane, line_bytes = form.backend.lane(), sources[-1].to(U32) * matrix.bits >> 3
    line = lane >> pieces.bit_length() - 1
    return address + (line * line_bytes + (lane & pieces - 1) * matrix.lane_bytes)


def load_fragment(form: Form, _stride: Value, *words: Value) -> tuple[Value, ...]:
    (matrix, layout), by_rows = fragments.transfer(form.modifiers)
    return _relaid(words, matrix.bits, matrix.in_memory(by_rows), layout)


def store_fragment(form: Form, *sources: Value) -> tuple[Value, ...]:
    (matrix, layout), by_rows = fragments.transfer(form.modifiers)
    return _relaid(sources[:-1], matrix.bits, layout, matrix.in_memory(by_rows))


def _tile_count(form: Form) -> int:
    return {"x1": 1, "x2": 2, "x4": 4}[form.pick("x1", "x2", "x4") or ""]


def _tile_layouts(form: Form) -> tuple[Layout, Layout]:
    """Of the 8x8 matrices in memory, a row to a lane, and in the registers."""
    count, tile = (
        _tile_count(form),
        _TILE.transposed_layout() if "trans" in form else _TILE.layout(),
    )
    rows = tuple(tuple((lane // 8 % count, lane % 8, n) for lane in LANES) for n in range(8))
    held = tuple(tuple((n, i, j) for _, i, j in cells) for n in range(count) for cells in tile)
    return rows, held


def row_address(form: Form, address: Value, *_sources: Value) -> Value:
    """Only eight lanes for each matrix give an address. The others repeat them."""
    return form.backend.rearrange(address, [lane % (8 * _tile_count(form)) for lane in LANES])


def load_tiles(form: Form, *words: Value) -> tuple[Value, ...]:
    return _relaid(words, _TILE.bits, *_tile_layouts(form))


def store_tiles(form: Form, *words: Value) -> tuple[Value, ...]:
    return _relaid(words, _TILE.bits, *reversed(_tile_layouts(form)))


def transpose_tile(_form: Form, word: Value) -> tuple[Value, ...]:
    return _relaid([word], _TILE.bits, _TILE.layout(), _TILE.transposed_layout())
