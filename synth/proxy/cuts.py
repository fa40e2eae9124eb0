"""The ways to cut one launch, and the weights that extrapolate from each."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from synth.proxy.cache_state import dirty_ranges
from synth.proxy.script import BlockSample
from synth.proxy.specimen import Specimen, Trial, Warmth

_UNEVEN = 0.03
"""Blocks whose work varies by more than this fraction may be better sampled across the grid."""


@dataclass(frozen=True)
class Cut:
    """One or two sizes of each lever. Every pairing of them is run."""

    waves: tuple[int, ...] = (0,)
    keeps: tuple[float, ...] = (1.0,)
    remainder: bool = False
    spread: bool = False
    warmth: Warmth = Warmth()

    def trial(self, waves: int, keep: float) -> Trial:
        return Trial(waves, self.remainder, self.spread, keep, self.warmth)

    @property
    def trials(self) -> list[Trial]:
        return [self.trial(*each) for each in itertools.product(self.waves, self.keeps)]

    def sample(self, waves: int) -> BlockSample | None:
        other = sum(self.waves) - waves
        return BlockSample(waves, other, self.remainder) if waves else None

    def block_weight(self, waves: int, total: int, wave: int) -> float:
        sample = self.sample(waves)
        return sample.weight(total, wave) if sample else 1.0


def trip_factors(sizes: list[float], wanted: float) -> list[float] | None:
    """Weights that take one or two instruction counts to the wanted one, if they differ enough."""
    if len(sizes) == 1:
        return [wanted / sizes[0]] if sizes[0] > 0 else None
    small, large = sizes
    if large < 1.05 * small:
        return None
    return [(large - wanted) / (large - small), (wanted - small) / (large - small)]


def _ladder(limit: float) -> Iterator[int]:
    """1, 2, 3, 4, 6, 8, 12 and so on, while under the limit."""
    sizes = (size for power in itertools.count() for size in (2 << power, 3 << power))
    return itertools.takewhile(lambda size: size < limit, itertools.chain([1], sizes))


def _warmths(specimen: Specimen) -> list[Warmth]:
    dirty = {False, bool(dirty_ranges(specimen.sample, specimen.workshop.layout))}
    depths = {min(depth, len(specimen.sample.predecessors)) for depth in (0, 1, 2, 4, 8)}
    if is_dense(specimen):
        depths = {0}
    return [Warmth(*each) for each in itertools.product(sorted(dirty), sorted(depths))]


def is_dense(specimen: Specimen) -> bool:
    """Whether it asks for enough of the ranges it spans for copies to stand for its history."""
    asked = 32 * sum(each.sectors for each in specimen.stratum.accesses) / specimen.stratum.launches
    return 2 * asked >= sum(each.high - each.low for each in specimen.sample.touched)


def trips_of(specimen: Specimen) -> float:
    return max(specimen.cuttable_loops.values(), default=1.0)


def _keep(trips: int, specimen: Specimen) -> float:
    """A loop keeps its first trip and this fraction of the rest, rounded up."""
    return (trips - 1.01) / (trips_of(specimen) - 1)


def candidates(specimen: Specimen, wave: int) -> list[Cut]:
    """Every cut worth trying, cheapest first."""
    waves, trips = specimen.blocks / wave, trips_of(specimen)
    wave_sizes: list[tuple[int, ...]] = [(0,), *((n,) for n in _ladder(waves - 0.5))]
    wave_sizes += [(n, 2 * n) for n in _ladder(waves / 2 - 0.5)]
    keeps: list[tuple[float, ...]] = [(1.0,)]
    keeps += [(_keep(n, specimen),) for n in _ladder(trips / 1.5) if n > 1]
    keeps += [(_keep(n, specimen), _keep(2 * n, specimen)) for n in _ladder(trips / 3) if n > 1]
    work = specimen.stratum.block_work
    spreads = [False, True] if work.deviation > _UNEVEN * work.mean else [False]
    cuts = [
        Cut(sizes, keep, remainder, spread, warmth)
        for sizes, keep, warmth in itertools.product(wave_sizes, keeps, _warmths(specimen))
        for spread in (spreads if sizes[0] else [False])
        # A partial last wave matters only among a few.
        for remainder in ([False, True] if sizes[0] and waves % 1 and waves < 32 else [False])
        if sizes[-1] + remainder < waves or not sizes[0]
    ]
    return sorted(cuts, key=lambda cut: nominal_cost(specimen, cut, wave))


def nominal_cost(specimen: Specimen, cut: Cut, wave: int) -> float:
    """About how many thread instructions the cut runs, with its warm-up."""
    return sum(trial_cost(specimen, each, wave) for each in cut.trials)


def trial_cost(specimen: Specimen, trial: Trial, wave: int) -> float:
    sample = BlockSample(trial.waves, remainder=trial.remainder)
    blocks = sample.blocks(specimen.blocks, wave) if trial.waves else specimen.blocks
    kept = min(trial.keep + 1 / trips_of(specimen), 1)
    share = specimen.share_of_cut_loops
    cost = specimen.call.thread_instructions * blocks / specimen.blocks * (1 - share + share * kept)
    cost += sum(each.thread_instructions for each in specimen.predecessors(trial.warmth))
    return cost + trial.warmth.dirty * specimen.workshop.layout.spare_bytes / 64


def reference(specimen: Specimen, wave: int, budget: float) -> Cut:
    """The most faithful cut that the budget allows: the whole launch, if it can be."""
    affordable = [
        each
        for each in _warmths(specimen)
        if sum(call.thread_instructions for call in specimen.predecessors(each)) <= budget / 2
    ]
    whole = Cut(warmth=affordable[-1])
    fraction = budget / specimen.call.thread_instructions
    if fraction >= 1:
        return whole
    work, waves = specimen.stratum.block_work, specimen.blocks / wave
    size = max(math.floor(waves * fraction / 3), 1)
    cut = whole
    if 3 * size + 2 < waves:
        spread = work.deviation > _UNEVEN * work.mean
        cut = replace(whole, waves=(size, 2 * size), remainder=True, spread=spread)
    trips = max(math.floor(trips_of(specimen) * budget / nominal_cost(specimen, cut, wave) / 3), 8)
    if 6 * trips < trips_of(specimen):
        cut = replace(cut, keeps=(_keep(trips, specimen), _keep(2 * trips, specimen)))
    return cut
