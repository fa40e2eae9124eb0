"""Chooses which strata stand for the rest of their kernel's launches."""

import itertools
from dataclasses import dataclass

import numpy as np

from synth.jit import Array

_MOST_COMPARED = 3
"""Every choice of up to this many is tried. Beyond it, the best one grows by a stratum."""

_HIT_RATE_WEIGHT = 0.05
"""An L2 hit rate that is ten points off counts as much as cycles that are 0.5% off."""


@dataclass(frozen=True)
class Population:
    """One kernel's strata, in order of work."""

    launches: Array
    work: Array
    """The warp instructions of a mean launch."""
    cycles: Array
    """Of a mean launch."""
    l2_misses: Array
    """Of a mean launch, as a share of the kernel's accesses, times the kernel's cycles."""
    cost: Array


@dataclass(frozen=True)
class Choice:
    weights: dict[int, float]
    """For each chosen stratum, how many of its mean launches the kernel's launches amount to."""
    cost: float
    error: float
    """In cycles. Errors that cancel still count for a part, since they may not elsewhere."""


def _shares(population: Population, chosen: tuple[int, ...], proportional: bool) -> Array:
    """Each stratum's mean launch as a mix of the chosen ones', by its work alone.

    Between two chosen strata it lies on the line through them. Outside them it is either like the
    nearest, as when latency decides, or in proportion to its work.
    """
    work, knots = population.work, population.work[list(chosen)]
    shares = np.array([np.interp(work, knots, row) for row in np.eye(len(chosen))]).T
    if proportional:
        shares *= (work / np.clip(work, knots[0], knots[-1]))[:, None]
    shares[list(chosen)] = np.eye(len(chosen))
    return shares


def _choice(population: Population, chosen: tuple[int, ...], proportional: bool) -> Choice:
    shares, picked = _shares(population, chosen, proportional), list(chosen)
    errors = population.launches * (shares @ population.cycles[picked] - population.cycles)
    misses = population.launches @ (shares @ population.l2_misses[picked] - population.l2_misses)
    return Choice(
        dict(zip(chosen, (population.launches @ shares).tolist(), strict=True)),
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
        sized = [_choice(population, *each) for each in itertools.product(subsets, (False, True))]
        best = tuple(min(sized, key=lambda each: each.error).weights)
        found += sized
    return found


def choose(populations: list[Population], allowed_error: float) -> list[Choice]:
    """About the cheapest choice for each kernel whose errors, in cycles, sum to at most this."""
    options = [_choices(each) for each in populations]
    chosen = [min(each, key=lambda choice: (choice.cost, choice.error)) for each in options]
    while (excess := sum(each.error for each in chosen) - allowed_error) > 0:
        # Buy the reduction in error that is cheapest, counting only as much as is needed.
        _, kernel, better = min(
            (
                ((new.cost - old.cost) / min(old.error - new.error, excess), kernel, new)
                for kernel, old in enumerate(chosen)
                for new in options[kernel]
                if new.error < old.error
            ),
            key=lambda offer: offer[0],
        )
        chosen[kernel] = better
    return chosen
