"""Instructions of a whole warp, against NumPy and the figures of the PTX manual."""

import re

import numpy as np
import pytest

from tests.emulator import forms, oracle
from tests.emulator.test_forms import emulated

LANE = np.arange(32)[:, None]
GROUP, MEMBER = LANE // 4, LANE % 4


def elements(type_, words):
    """A row for each lane of the first warp."""
    packed = f"{type_.replace('tf', 'f')}x{max(32 // forms.bits_of(type_), 1)}".replace(
        "b1x", "u1x"
    )
    lanes = words[:, :32].T.tolist()
    return np.array([[x for word in lane for x in oracle.numbers(packed, word)] for lane in lanes])


def cells(role, type_, count, rows, order):
    """The product, the row and the column of each lane's elements."""
    i, run = np.arange(count), max(32 // forms.bits_of(type_), 1)
    if order:
        half, along, across = LANE // 16 * 4, LANE % 4, i
        if type_ == "f32":
            along, across = (LANE & 1) + (i & 2), (i & 4) + (LANE & 2) + (i & 1)
        elif (role, order) in (("a", "col"), ("b", "row")):
            along, across = i, LANE % 4
        return GROUP % 4, *((across, along + half) if role == "b" else (along + half, across))
    if role == "a":
        register, stacked = i // run, rows // 8
        return 0, GROUP + register % stacked * 8, (MEMBER + register // stacked * 4) * run + i % run
    if role == "b":
        return 0, (MEMBER + i // run * 4) * run + i % run, GROUP
    return 0, GROUP + i // 2 * 8, 2 * MEMBER + i % 2


@pytest.mark.parametrize("form", forms.FAMILIES["products"], ids=lambda form: form.split()[0][17:])
def test_a_product_of_fragments(form):
    m, n, k = map(int, re.search(r"m(\d+)n(\d+)k(\d+)", form).groups())
    *orders, sums, factors = re.search(
        r"(row|col)\.(row|col)(?:\.sat\w+)?\.(\w+)\.(\w+)", form
    ).groups()
    orders = [*orders, "row"] if (k, factors) == (4, "f16") else [None] * 3
    counts = [each.count("$") for each in re.findall(r"\{\$.*?\}", form)]
    words, matrices = np.split(forms.inputs(form), np.cumsum(counts)[:2]), []
    for role, shape, type_, own, order in zip(
        "abc", ((m, k), (k, n), (m, n)), (factors, factors, sums), words, orders, strict=True
    ):
        values = elements(type_, own)
        places = cells(role, type_, values.shape[1], m, order)
        matrices.append(np.zeros((4, *shape)))
        matrices[-1][places] = values
    expected = (matrices[0] @ matrices[1] + matrices[2])[places]
    if sums == "s32":
        wrapped = (expected + 2**31) % 2**32 - 2**31
        expected = expected.clip(-(2**31), 2**31 - 1) if "satfinite" in form else wrapped
    np.testing.assert_array_equal(elements(sums, emulated(form)), expected)


def named(family, word):
    return pytest.mark.parametrize(
        "form",
        [x for x in forms.FAMILIES[family] if word in x],
        ids=lambda form: re.search(rf"{word}\S*", form)[0],
    )


def as_tiles(words, form):
    """From a register for each 8x8 matrix."""
    tiles = elements("u16", words).reshape(8, 4, -1, 2).transpose(2, 0, 1, 3).reshape(-1, 8, 8)
    return tiles.transpose(0, 2, 1) if ".trans" in form else tiles


@named("transfers", "ldmatrix")
def test_lanes_name_the_rows_that_are_loaded(form):
    tiles, rows = as_tiles(emulated(form), form), elements("u16", forms.inputs(form)[4:8])
    np.testing.assert_array_equal(tiles.reshape(-1, 8), rows[: 8 * len(tiles)])


@named("transfers", "stmatrix")
def test_lanes_name_the_rows_that_are_stored(form):
    expected = elements("u16", forms.inputs(form)[:8])
    rows = as_tiles(forms.inputs(form)[8:], form).reshape(-1, 8)
    expected[: len(rows), :8] = rows
    np.testing.assert_array_equal(elements("u16", emulated(form)), expected)


@named("warp", "movmatrix")
def test_a_tile_is_transposed(form):
    np.testing.assert_array_equal(as_tiles(emulated(form), ""), as_tiles(forms.inputs(form), form))


@named("warp", "redux")
def test_each_tile_of_lanes_is_reduced(form):
    _, _, name, type_ = form.split()[0].split(".")
    functions = {"add": np.add, "min": np.minimum, "max": np.maximum}
    combine = functions.get(name) or getattr(np, f"bitwise_{name}")
    totals = combine.reduce(elements(type_, forms.inputs(form)).reshape(4, 8), axis=1)
    np.testing.assert_array_equal(emulated(form)[0, :32], totals.repeat(8) % 2**32)


@named("warp", "match")
def test_lanes_find_those_with_their_value(form):
    (values,), size = forms.inputs(form), 8 if "tile" in form else 32
    for thread, found in enumerate(emulated(form)[0].tolist()):
        members = range(thread - thread % size, thread - thread % size + size)
        alike = sum(1 << each % 32 for each in members if values[each] == values[thread])
        assert found == (alike if "any" in form or alike.bit_count() == size else 0)


_DTYPES = {"f16": "f2", "tf32": "f4", "f32": "f4", "f64": "f8", "s8": "i1", "s32": "i4"}


@pytest.mark.parametrize(
    ("shape", "factors", "sums", "orders", "counts"),
    [
        ((32, 8, 16), "f16", "f16", "col row col row", (8, 8, 4)),
        ((8, 32, 16), "f16", "f32", "row row row col", (8, 8, 8)),
        ((16, 16, 16), "s8", "s32", "col col row row", (2, 2, 8)),
        ((16, 16, 8), "tf32", "f32", "row row col col", (4, 4, 8)),
        ((8, 8, 4), "f64", "f64", "col row row col", (1, 1, 2)),
    ],
)
def test_wmma_loads_multiplies_and_stores(run, shape, factors, sums, orders, counts):
    (m, n, k), orders, random = shape, orders.split(), np.random.default_rng(0)
    a, b, c, d = (
        random.integers(-3, 4, (48, 48)).astype(_DTYPES[x]) for x in (factors, factors, sums, sums)
    )
    bits, name = 64 if sums == "f64" else 32, f"m{m}n{n}k{k}"
    held = [
        "{" + ", ".join(f"{x}{i}" for i in range(count)) + "}"
        for x, count in zip("abc", counts, strict=True)
    ]
    body = f".reg .b{bits} a<8>, b<8>, c<8>;"
    for role, order, type_, fragment in zip(
        "abc", orders, (factors, factors, sums), held, strict=False
    ):
        body += f"wmma.load.{role}.sync.aligned.{order}.{name}.{type_} {fragment}, [%{role}], 48;"
    types = ".".join([sums, *[factors] * 2 * (factors != "f16"), sums])
    body += f"""wmma.mma.sync.aligned.{orders[0]}.{orders[1]}.{name}.{types}
        {held[2]}, {", ".join(held)};
        wmma.store.d.sync.aligned.{orders[3]}.{name}.{sums} [%d], {held[2]}, 48;"""
    before = d.copy()
    run(body, *(each.ravel() for each in (a, b, c, d)))
    a, b, c, d, expected = (
        each if order == "row" else each.T
        for each, order in zip((a, b, c, d, before), (*orders, orders[3]), strict=True)
    )
    expected[:m, :n] = a[:m, :k].astype(float) @ b[:k, :n] + c[:m, :n]
    np.testing.assert_array_equal(d, expected)
