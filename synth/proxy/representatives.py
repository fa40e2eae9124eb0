"""Chooses which strata stand for the rest of their kernel's launches."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from synth.jit import Array

_MOST_COMPARED = 3
"""Every choice of up to this many is tried. Beyond it, the best one grows by a stratum."""

_HIT_RATE_WEIGHT = 0.05
"""An L2 hit rate that is ten points off counts as much as cycles that are 0.5% off."""

_ALIKE = 0.02
_DISTINCT = 0.1
"""Launches whose work differs by this fraction show how time follows work."""


@dataclass(frozen=True)
class Population:
    """One kernel's strata. Each has a sampled launch, which need not be of its mean size."""

    launches: Array
    work: Array
    """The warp instructions of a mean launch."""
    sampled_work: Array
    cycles: Array
    """Of the sample."""
    l2_misses: Array
    """Of the sample, as a share of the kernel's accesses, times the kernel's cycles."""
    cost: Array

    @cached_property
    def mean_cycles(self) -> Array:
        """A launch that does not fill the machine takes no longer for having more blocks. So a
        sample's cycles follow its stratum's work only as far as they follow the next sample's."""
        sizes, times = np.log(self.sampled_work), np.log(self.cycles)
        growth = np.ones_like(sizes)
        for own in np.flatnonzero(~self.is_typical):
            if (others := np.flatnonzero(np.abs(sizes - sizes[own]) > _DISTINCT)).size:
                other = others[np.abs(sizes[others] - np.log(self.work[own])).argmin()]
                growth[own] = (times[other] - times[own]) / (sizes[other] - sizes[own])
        scaled: Array = self.cycles * (1 + growth.clip(0, 1) * (self.work / self.sampled_work - 1))
        return scaled

    @cached_property
    def is_typical(self) -> Array:
        typical: Array = np.abs(self.work / self.sampled_work - 1) < _ALIKE
        return typical


@dataclass(frozen=True)
class Choice:
    weights: dict[int, float]
    """For each chosen stratum, how many of its sample the kernel's launches amount to."""
    cost: float
    error: float
    """In cycles. Errors that cancel still count for a part, since they may not elsewhere."""


def _shares(population: Population, chosen: list[int], proportional: bool) -> Array:
    """Each stratum's mean launch as a mix of the chosen samples, by its work alone.

    Between two of them it lies on the line through them. Outside them it is either like the
    nearest, as when latency decides, or in proportion to its work.
    """
    work, knots, each_alone = population.work, population.sampled_work[chosen], np.eye(len(chosen))
    shares = np.array([np.interp(work, knots, row) for row in each_alone]).T
    if proportional:
        shares *= (work / np.clip(work, knots[0], knots[-1]))[:, None]
    own = each_alone * work[chosen] / knots
    shares[chosen] = np.where(population.is_typical[chosen, None], own, shares[chosen])
    return shares


def _choice(population: Population, chosen: tuple[int, ...], proportional: bool) -> Choice:
    picked = sorted(chosen, key=population.sampled_work.__getitem__)
    shares, launches = _shares(population, picked, proportional), population.launches
    errors = launches * (shares @ population.cycles[picked] - population.mean_cycles)
    mean_misses = population.l2_misses * population.work / population.sampled_work
    misses = launches @ (shares @ population.l2_misses[picked] - mean_misses)
    weights = zip(picked, (launches @ shares).tolist(), strict=True)
    return Choice(
        {index: weight for index, weight in weights if weight},
        float(population.cost[picked].sum()),
        float(abs(errors.sum()) + np.abs(errors).sum() / 30 + _HIT_RATE_WEIGHT * abs(misses)),
    )


def _choices(population: Population) -> list[Choice]:
    everything = range(len(population.work))
    found: list[Choice] = []
    best: tuple[int, ...] = ()
    for size in range(1, len(everything) + 1):
        subsets = (
            itertools.combinations(everything, size)
            if size <= _MOST_COMPARED
            else (tuple(sorted({*best, each})) for each in everything if each not in best)
        )
        sized = [
            (subset, _choice(population, subset, proportional))
            for subset, proportional in itertools.product(subsets, (False, True))
        ]
        best = min(sized, key=lambda each: each[1].error)[0]
        found += [choice for _, choice in sized]
    return found


def choose(populations: list[Population], allowed_error: float) -> list[Choice]:
    """About the cheapest choice for each kernel whose errors, in cycles, sum to at most this."""
    options = [_choices(each) for each in populations]
    chosen = [min(each, key=lambda choice: (choice.cost, choice.error)) for each in options]
    while (excess := sum(each.error for each in chosen) - allowed_error) > 0:
        # Buy the reduction in error that is cheapest, counting only as much as is needed.
        offers = [
            ((new.cost - old.cost) / min(old.error - new.error, excess), kernel, new)
            for kernel, old in enumerate(chosen)
            for new in options[kernel]
            if new.error < old.error
        ]
        if not offers:
            break
        _, kernel, better = min(offers, key=lambda offer: offer[0])
        chosen[kernel] = better
    return chosen
