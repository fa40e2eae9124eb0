"""A table that is drawn from a buffer's statistics is like the buffer, and is not a copy."""

import numpy as np
import pytest

from synth.emulator.memory import Memory
from synth.profile.fitting import excerpt, fit_table
from synth.profile.history import Span
from synth.proxy.tables import draw_table
from synth.ptx.types import TYPES

pytestmark = pytest.mark.filterwarnings("error")
COUNT = 50_000


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def redrawn(values, memory=None, uniform=False, shift=0):
    memory = memory or Memory()
    buffer = memory.allocate(values.nbytes)
    memory.view(buffer.address, buffer.size)[:] = values.view(np.uint8)
    type_ = TYPES[f"{'f' if values.dtype.kind == 'f' else 'u'}{8 * values.itemsize}"]
    contents, span = excerpt(memory, buffer.address, buffer.end), Span(buffer.address, buffer.end)
    table = fit_table(contents, span, type_, uniform, 0, memory.allocations)
    return draw_table(table, 7, shift).view(values.dtype)


@pytest.mark.parametrize("count", [COUNT, 20 * COUNT])
def test_row_offsets_stay_monotone_with_their_row_lengths(rng, count):
    lengths = rng.geometric(0.1, count)
    drawn = np.diff(redrawn(np.cumsum(lengths).astype(np.int32)))
    assert drawn.min() >= 0
    assert (drawn.mean(), drawn.std()) == pytest.approx((10, lengths.std()), rel=0.05)


def test_a_permutation_stays_one(rng):
    values = rng.permutation(COUNT).astype(np.int32)
    drawn = redrawn(values)
    np.testing.assert_array_equal(np.sort(drawn), np.arange(COUNT))
    assert (drawn == values).mean() < 0.001


@pytest.mark.parametrize("run", [1, 100])
def test_flags_keep_their_rate_and_their_runs(rng, run):
    flags = np.repeat(rng.random(4 * COUNT // run) < 0.2, run).astype(np.uint8)
    drawn = redrawn(flags)
    assert set(drawn.tolist()) == {0, 1}
    assert drawn.mean() == pytest.approx(0.2, abs=0.04)
    changes = [np.count_nonzero(np.diff(each)) for each in (drawn, flags)]
    assert changes[0] == pytest.approx(changes[1], rel=0.2)


def test_a_band_stays_near_the_diagonal(rng):
    diagonal = np.arange(COUNT) // 4 + 100
    drawn = redrawn((diagonal + rng.integers(-100, 101, COUNT)).astype(np.int32))
    assert np.abs(drawn - diagonal).max() < 150
    assert (drawn - diagonal).std() == pytest.approx(58, rel=0.2)


def test_pointers_move_with_their_target_and_null_stays_null(rng):
    memory = Memory()
    nodes = memory.allocate(16 * COUNT)
    links = (nodes.address + 16 * rng.integers(0, COUNT, COUNT)) * (rng.random(COUNT) > 0.1)
    drawn = redrawn(links, memory, shift=1 << 20)
    offsets = drawn[drawn != 0] - nodes.address - (1 << 20)
    assert (drawn == 0).mean() == pytest.approx(0.1, abs=0.01)
    assert 0 <= offsets.min() <= offsets.max() < nodes.size
    assert not (offsets % 16).any()


def test_the_fields_of_records_keep_their_own_ranges(rng):
    fields = rng.integers([0, 10**6, -9], [4, 10**6 + 50, -5], (COUNT // 3, 3), np.int32)
    drawn = redrawn(fields.ravel()).reshape(-1, 3)
    assert drawn.min(axis=0).tolist() == [0, 10**6, -9]
    assert drawn.max(axis=0).tolist() == [3, 10**6 + 49, -6]


@pytest.mark.parametrize("type_", [np.float32, np.float64])
def test_floats_keep_their_signs_and_their_nans(rng, type_):
    values = np.where(rng.random(COUNT) < 0.2, np.nan, rng.normal(1, 1, COUNT)).astype(type_)
    drawn = redrawn(values)
    assert np.isnan(drawn).mean() == pytest.approx(0.2, abs=0.02)
    assert (drawn < 0).mean() == pytest.approx((values < 0).mean(), abs=0.02)


@pytest.mark.parametrize("pair", [(0, -(2**63)), (2**63 - 1, -(2**63))])
def test_the_widest_integers_keep_their_signs(rng, pair):
    drawn = redrawn(rng.choice(np.array(pair), COUNT))
    assert (drawn < 0).mean() == pytest.approx(0.5, abs=0.02)


def test_a_few_launch_wide_values_are_kept():
    assert redrawn(np.array([512, -3, 7], np.int32), uniform=True).tolist() == [512, -3, 7]


def test_a_small_table_has_each_of_its_few_values_as_often(rng):
    counts = rng.permutation([7] * 8 + [11] * 12 + [17] * 6 + [26]).astype(np.int32)
    drawn = redrawn(counts)
    assert sorted(drawn) == sorted(counts)
    assert drawn.tolist() != counts.tolist()


@pytest.mark.parametrize("offset", [-1, 1])
def test_neighbours_that_stop_at_the_edge_are_exact(offset):
    neighbours = np.clip(np.arange(256, dtype=np.int32) + offset, 0, 255)
    np.testing.assert_array_equal(redrawn(neighbours), neighbours)


def test_lengths_in_falling_order_keep_their_curve(rng):
    lengths = np.sort(rng.geometric(0.05, 512).clip(max=100))[::-1].astype(np.int32)
    drawn = redrawn(lengths)
    assert np.diff(drawn).max() <= 0
    assert np.abs(drawn - lengths)[63::64].max() <= 2


@pytest.mark.parametrize("type_", [np.int32, np.uint32])
@pytest.mark.parametrize("run", [8, 2048])
def test_sorted_runs_keep_their_length(rng, run, type_):
    limits = np.iinfo(type_)
    keys = np.sort(rng.integers(limits.min, limits.max, (32768 // run, run), type_))
    drawn = redrawn(keys.ravel()).reshape(keys.shape).astype(float)
    assert np.diff(drawn).min() >= 0
    assert np.ptp(drawn, axis=1).mean() == pytest.approx(np.ptp(1.0 * keys, axis=1).mean(), rel=0.1)


@pytest.mark.parametrize("places", [0, 1000, 3000, -1, slice(63, None, 64), slice(0, 2048)])
def test_flags_that_happen_to_be_in_order_keep_their_rate(places):
    flags = np.zeros(4096, np.int32)
    flags[places] = 1
    assert redrawn(flags).sum() == pytest.approx(flags.sum(), rel=0.15, abs=2)


def test_one_long_row_before_falling_ones_stays_one():
    lengths = np.append(100_000, np.repeat(np.arange(64, 0, -1), 64)).astype(np.int32)
    assert (redrawn(lengths) > 1000).sum() <= 4


def test_the_falling_edges_of_bins_stay_in_order():
    edges = np.cos(np.geomspace(0.001, 2.9, 20)).astype(np.float32)
    assert np.diff(redrawn(edges)).max() <= 0
