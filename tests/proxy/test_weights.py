"""Weights give back exactly any cost that is linear in blocks, trips or work."""

import numpy as np
import pytest

from synth.proxy.cuts import trip_factors
from synth.proxy.representatives import Population, choose
from synth.proxy.script import BlockSample, Wave

WAVE = Wave(sms=30, per_sm=4)


@pytest.mark.parametrize("remainder", [False, True])
@pytest.mark.parametrize("total", [10_007, 480, 130, 50])
def test_two_sizes_of_grid_extrapolate_along_their_line(total, remainder):
    pair = BlockSample(1, 4, remainder), BlockSample(4, 1, remainder)
    samples = [each.on(total, WAVE) for each in pair]
    estimate = sum(each.weight * (900 + 7 * each.blocks) for each in samples)
    assert estimate == pytest.approx(900 + 7 * total)


def test_one_size_scales_in_proportion():
    assert BlockSample(2).on(1200, WAVE).weight == 5
    assert trip_factors([50], 400) == [8]


def test_two_trip_counts_extrapolate_unless_they_are_too_alike():
    assert trip_factors([100, 300], 1100) == [-4, 5]
    assert trip_factors([100, 102], 1100) is None


def test_the_ends_stand_for_strata_that_lie_on_a_line():
    launches, work = np.array([10, 10, 10, 10]), np.array([100.0, 200, 300, 400])
    cycles = 1000 + 3 * work
    (choice,) = choose([Population(launches, work, work, cycles, 0 * work, work)], allowed_error=1)
    assert choice.weights == pytest.approx({0: 20, 3: 20})


@pytest.mark.parametrize("total", [10_007, 480, 130, 50])
def test_one_sm_extrapolates_to_the_busiest_sms_blocks_and_counts_for_all(total):
    pair = [BlockSample(*sizes, one_sm_offset=0).on(total, WAVE) for sizes in ((1, 2), (2, 1))]
    run_by_one = [-(-each.blocks // 30) for each in pair]
    cycles = sum(each.weight * (900 + 7 * n) for each, n in zip(pair, run_by_one, strict=True))
    blocks = sum(each.weight * each.scale * n for each, n in zip(pair, run_by_one, strict=True))
    assert cycles == pytest.approx(900 + 7 * -(-total // 30))
    assert blocks == pytest.approx(total)


def test_a_cold_launch_does_not_stand_for_warm_ones_that_take_as_long():
    launches, same = np.array([1, 20]), np.array([1000.0, 1000])
    population = Population(
        launches, same, same, same, np.array([1000.0, 0]), cost=np.array([1, 2])
    )
    (choice,) = choose([population], allowed_error=100)
    assert choice.weights == {1: 21}


def test_sleepers_add_a_wave_and_no_weight_unless_a_size_takes_the_whole_grid():
    plain, staggered = BlockSample(1, 2), BlockSample(1, 2, sleepers_offset=0)
    many, few = 9 * WAVE.blocks, 2 * WAVE.blocks
    assert staggered.on(many, WAVE) == plain.on(many, WAVE)._replace(launched=2 * WAVE.blocks)
    assert staggered.on(few, WAVE) == plain.on(few, WAVE)


@pytest.mark.parametrize(("fixed", "each"), [(5000, 0), (0, 3), (1000, 3)])
def test_a_sample_that_is_not_its_stratums_mean_is_scaled_as_time_follows_work(fixed, each):
    launches, work = np.array([2, 2, 2]), np.array([150.0, 350, 550])
    sampled = np.array([100.0, 400, 600])
    cycles = fixed + each * sampled
    population = Population(launches, work, sampled, cycles, 0 * work, cost=sampled)
    (choice,) = choose([population], allowed_error=1)
    wanted = launches @ (fixed + each * work)
    assert launches @ population.mean_cycles == pytest.approx(wanted, rel=0.02)
    assert sum(w * cycles[n] for n, w in choice.weights.items()) == pytest.approx(wanted, rel=0.02)
