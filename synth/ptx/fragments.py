"""How a warp holds the matrices of tensor-core instructions, and how they lie in memory.

A *layout* gives, for each element of a lane's registers and then for each lane, the cell that is
there. The PTX manual fixes those of `mma`. It leaves those of `wmma` open, and ours
are made of the same tiles.
"""

import itertools
import re
from typing import NamedTuple

type Cell = tuple[int, int, int]
"""The number of the product, the row and the column. B is transposed, so its rows run along K."""

type Layout = tuple[tuple[Cell, ...], ...]

LANES = range(32)
ELEMENT_BITS = {
    **{"b1": 1, "s4": 4, "u4": 4, "s8": 8, "u8": 8, "e4m3": 8, "e5m2": 8},
    **{"f16": 16, "bf16": 16, "b16": 16, "tf32": 32, "f32": 32, "s32": 32, "f64": 64},
}
_SHAPE = re.compile(r"m(\d+)n(\d+)k(\d+)")
_VOLTA = (8, 8, 4)
_REFERENCE_BITS = 16 * 16 * 16 * 16


class Matrix(NamedTuple):
    rows: int
    columns: int
    element: str
    is_accumulator: bool = False

    @property
    def bits(self) -> int:
        return ELEMENT_BITS[self.element]

    @property
    def word_bits(self) -> int:
        return max(self.bits, 32)

    @property
    def lane_bytes(self) -> int:
        return self.rows * self.columns * self.bits // 8 // len(LANES)

    def layout(self) -> Layout:
        """In tiles of eight rows, each row of which is shared by four lanes."""
        run = 2 if self.is_accumulator else self.word_bits // self.bits
        tiles = itertools.product(range(0, self.rows, 8), range(0, self.columns, 4 * run))
        return tuple(
            tuple((0, top + lane // 4, left + lane % 4 * run + step) for lane in LANES)
            for top, left in sorted(tiles, key=lambda tile: (tile[0] // 16, tile[1], tile[0]))
            for step in range(run)
        )

    def transposed_layout(self) -> Layout:
        return tuple(tuple((n, j, i) for n, i, j in cells) for cells in self.layout())

    def in_memory(self, by_rows: bool) -> Layout:
        """When each lane in turn holds the next `lane_bytes` of the rows, or of the columns."""
        count, length = self.lane_bytes * 8 // self.bits, self.line_length(by_rows)
        places = ([divmod(lane * count + n, length) for lane in LANES] for n in range(count))
        return tuple(tuple((0, i, j) if by_rows else (0, j, i) for i, j in each) for each in places)

    def line_length(self, by_rows: bool) -> int:
        return self.columns if by_rows else self.rows

    def pieces_in_line(self, by_rows: bool) -> int:
        return self.line_length(by_rows) * self.bits // 8 // self.lane_bytes


class Fragment(NamedTuple):
    matrix: Matrix
    layout: Layout

    @property
    def registers(self) -> int:
        return len(self.layout) * self.matrix.bits // self.matrix.word_bits


def _shape(modifiers: tuple[str, ...]) -> tuple[int, int, int]:
    found = [match for each in modifiers if (match := _SHAPE.fullmatch(each))]
    m, n, k = map(int, found[0].groups())
    return m, n, k


def _elements(modifiers: tuple[str, ...]) -> list[str]:
    return [each for each in modifiers if each in ELEMENT_BITS]


def _matrix(role: str, shape: tuple[int, int, int], element: str) -> Matrix:
    m, n, k = shape
    rows, columns = {"a": (m, k), "b": (n, k)}.get(role, (m, n))
    return Matrix(rows, columns, element, role in "cd")


def _wmma_fragment(role: str, matrix: Matrix) -> Fragment:
    layout = matrix.layout()
    if role == "b":
        layout = tuple(sorted(layout, key=lambda cells: cells[0][1]))
    elif matrix.is_accumulator and matrix.columns == 32:
        layout = matrix._replace(rows=32, columns=8).transposed_layout()
    if matrix.element == "f16" and not matrix.is_accumulator:
        # These always have eight registers, as on Volta, which held some elements twice.
        layout *= 16 // len(layout)
    return Fragment(matrix, layout)


def _volta_fragment(role: str, matrix: Matrix, order: str) -> Fragment:
    """Four products at once, each by eight lanes."""

    def cell(slot: int, lane: int) -> Cell:
        row, column = lane % 4, slot
        if matrix.element == "f32":
            row, column = lane % 2 + (slot & 2), (slot & 5) + (lane & 2)
        elif (role, order) in (("a", "col"), ("b", "row")):
            row, column = column, row
        return lane // 4 % 4, row + lane // 16 * 4, column

    slots = range(matrix.columns)
    return Fragment(matrix, tuple(tuple(cell(slot, lane) for lane in LANES) for slot in slots))


def product(modifiers: tuple[str, ...], is_wmma: bool) -> list[Fragment]:
    """D, A, B and C. Raises LookupError or ValueError if the modifiers make no product."""
    shape, elements = _shape(modifiers), _elements(modifiers)
    if len(elements) == 2:
        elements[1:1] = "f16", "f16"
    roles = {r: _matrix(r, shape, each) for r, each in zip("dabc", elements, strict=True)}
    if is_wmma:
        return [_wmma_fragment(*each) for each in roles.items()]
    a, b = (each for each in modifiers if each in ("row", "col"))
    if shape == _VOLTA and elements[1] == "f16":
        return [_volta_fragment(r, each, a if r == "a" else b) for r, each in roles.items()]
    if (a, b) != ("row", "col"):
        raise ValueError
    return [Fragment(each, each.layout()) for each in roles.values()]


def tensor_work(modifiers: tuple[str, ...]) -> float:
    """As a share of the 16x16x16 product of halves, whose time a machine's description gives."""
    (m, n, k), elements = _shape(modifiers), _elements(modifiers)
    bits = ELEMENT_BITS[elements[1]] if len(elements) > 2 else 16
    # Volta's shape makes four products, and doubles run at a quarter of the rate of their bits.
    factor = 4 if ((m, n, k) == _VOLTA and bits == 16) or bits == 64 else 1
    return m * n * k * bits * factor / _REFERENCE_BITS


class Transfer(NamedTuple):
    """What `wmma.load` or `wmma.store` moves."""

    fragment: Fragment
    by_rows: bool


def transfer(modifiers: tuple[str, ...]) -> Transfer:
    role, (element,) = modifiers[0], _elements(modifiers)
    (order,) = (each for each in modifiers if each in ("row", "col"))
    fragment = _wmma_fragment(role, _matrix(role, _shape(modifiers), element))
    return Transfer(fragment, (order == "row") != (role == "b"))
