"""Weights give back exactly any cost that is linear in blocks, trips or work."""

import numpy as np
import pytest

from synth.proxy.cuts import trip_factors
from synth.proxy.representatives import Population, choose
from synth.proxy.script import BlockSample


@pytest.mark.parametrize("remainder", [False, True])
@pytest.mark.parametrize("total", [10_007, 480, 130, 50])
def test_two_sizes_of_grid_extrapolate_along_their_line(total, remainder):
    pair = BlockSample(1, 4, remainder), BlockSample(4, 1, remainder)
    estimate = sum(each.weight(total, 120) * (900 + 7 * each.blocks(total, 120)) for each in pair)
    assert estimate == pytest.approx(900 + 7 * total)


def test_one_size_scales_in_proportion():
    assert BlockSample(2).weight(1200, 120) == 5
    assert trip_factors([50], 400) == [8]


def test_two_trip_counts_extrapolate_unless_they_are_too_alike():
    assert trip_factors([100, 300], 1100) == [-4, 5]
    assert trip_factors([100, 102], 1100) is None


def test_the_ends_stand_for_strata_that_lie_on_a_line():
    launches, work = np.array([10, 10, 10, 10]), np.array([100.0, 200, 300, 400])
    cycles = 1000 + 3 * work
    (choice,) = choose([Population(launches, work, cycles, cost=work)], allowed_error=1)
    assert choice.weights == pytest.approx({0: 20, 3: 20})
