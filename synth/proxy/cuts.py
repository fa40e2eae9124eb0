"""The ways to cut one launch, and the weights that extrapolate from each."""

import itertools
import math
import statistics
from dataclasses import dataclass, replace

from synth.proxy.cache_state import dirty_events
from synth.proxy.script import BlockSample
from synth.proxy.specimen import COLD, Specimen, Trial, Warmth

_UNEVEN = 0.03
"""If parts of the grid differ in work by this fraction, blocks may be sampled across it."""


@dataclass(frozen=True)
class Cut:
    """One or two sizes of each lever. Every pairing of them is run."""

    waves: tuple[int, ...] = (0,)
    keeps: tuple[float, ...] = (1.0,)
    remainder: bool = False
    spread: bool = False
    warmth: Warmth = COLD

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


def _sizes(least: int, whole: float) -> list[tuple[int, ...]]:
    """Single sizes and pairs, each well under the whole."""
    ladder = [least << n for n in range(40) if least << n < whole / 1.5]
    pairs = {(small, n) for n in ladder for small in (least, n // 4, n // 2) if least <= small < n}
    return [(n,) for n in ladder] + sorted(pair for pair in pairs if sum(pair) < whole)


def warmths(specimen: Specimen) -> list[Warmth]:
    """From the cheapest to the most faithful."""
    dirty = {False, any(dirty_events(specimen.sample, specimen.workshop.layout))}
    depths = {min(depth, len(specimen.sample.predecessors)) for depth in (0, 1, 2, 4, 8)}
    choices = itertools.product([0] if is_dense(specimen) else sorted(depths), sorted(dirty))
    return [Warmth(dirty, depth) for depth, dirty in choices]


def is_dense(specimen: Specimen) -> bool:
    """Whether it asks for enough of the ranges it spans for copies to stand for its history."""
    asked = 32 * sum(each.sectors for each in specimen.stratum.accesses) / specimen.stratum.launches
    return 2 * asked >= sum(each.high - each.low for each in specimen.sample.touched)


def trips_of(specimen: Specimen) -> float:
    return max(specimen.cuttable_loops.values(), default=1.0)


def _keep(trips: int, specimen: Specimen) -> float:
    """A loop keeps its first trip and this fraction of the rest, rounded up."""
    return (trips - 1.01) / (trips_of(specimen) - 1)


def _uneven(specimen: Specimen) -> bool:
    work = specimen.stratum.block_work
    return statistics.pstdev(work.by_position) > _UNEVEN * work.mean


def candidates(specimen: Specimen, wave: int, warmth: Warmth) -> list[Cut]:
    """Every cut worth trying, cheapest first."""
    waves = specimen.blocks / wave
    keeps = [tuple(_keep(n, specimen) for n in each) for each in _sizes(2, trips_of(specimen))]
    cuts = [
        Cut(sizes, keep, remainder, spread, warmth)
        for sizes, keep in itertools.product([(0,), *_sizes(1, waves)], [(1.0,), *keeps])
        for spread in ([False, True] if sizes[0] and _uneven(specimen) else [False])
        # A partial last wave matters only among a few, and only a pair can carry it.
        for remainder in ([False, True] if len(sizes) > 1 and waves % 1 and waves < 32 else [False])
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
    return cost + trial.warmth.dirty * specimen.workshop.layout.spare_bytes / 20


def reference(specimen: Specimen, wave: int, budget: float) -> Cut:
    """The most faithful cut that the budget allows: the whole launch, if it can be."""
    affordable = [
        each
        for each in warmths(specimen)
        if sum(call.thread_instructions for call in specimen.predecessors(each)) <= budget / 2
    ]
    whole = Cut(warmth=affordable[-1])
    fraction = budget / specimen.call.thread_instructions
    if fraction >= 1:
        return whole
    waves = specimen.blocks / wave
    size = max(math.floor(waves * fraction / 5), 1)
    sizes = size, 4 * size if 5 * size <= waves * fraction else 2 * size
    cut = whole
    if sum(sizes) + 2 < waves:
        cut = replace(whole, waves=sizes, remainder=True, spread=_uneven(specimen))
    trips = max(math.floor(trips_of(specimen) * budget / nominal_cost(specimen, cut, wave) / 4), 4)
    if 6 * trips < trips_of(specimen):
        cut = replace(cut, keeps=(_keep(trips, specimen), _keep(3 * trips, specimen)))
    return cut
