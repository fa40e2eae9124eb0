"""The cuts of one launch that are worth trying, and the one that they are judged against."""

import itertools
import math
import statistics
from dataclasses import replace

from synth.proxy.cache_state import dirty_events
from synth.proxy.cuts import Cut, keep_of, nominal_instructions
from synth.proxy.script import Wave
from synth.proxy.specimen import COLD, Specimen, Warmth

_UNEVEN = 0.03
"""If parts of the grid differ in work by this fraction, blocks may be sampled across it."""

_WAVES_OF_A_STEADY_STATE = 6
_STAGGERED_WAVES = ((1, 2), (1, 3), (1, 4), (2, 4), (1, 6), (2, 6), (2, 8), (4, 16))
_LIVES_OF_STAGGER = 1.5
"""One block's life would do, but a changed machine may lengthen that."""


def _sizes(least: int, whole: float) -> list[tuple[int, ...]]:
    """Single sizes and pairs, each well under the whole."""
    ladder = [least << n for n in range(40) if least << n < whole / 1.5]
    pairs = {(small, n) for n in ladder for small in (least, n // 4, n // 2) if least <= small < n}
    return [(n,) for n in ladder] + sorted(pair for pair in pairs if sum(pair) < whole)


def _between(whole: float) -> list[int]:
    """The sizes halfway between those of `_sizes`."""
    return [3 << n for n in range(40) if 3 << n < whole / 1.5]


def warmths(specimen: Specimen, like: Warmth = COLD) -> list[Warmth]:
    """From the cheapest to the most faithful."""
    history = specimen.history(like)
    dirty = {False, any(dirty_events(history, specimen.workshop.layout))}
    depths = {min(depth, len(specimen.sample.predecessors)) for depth in (0, 1, 2, 4, 8)}
    choices = list(itertools.product([0] if is_dense(specimen) else sorted(depths), sorted(dirty)))
    if is_dense(specimen) and 1 in depths and _nearly_fits(specimen):
        choices.append((1, False))
    return [replace(like, dirty=dirty, predecessors=depth) for depth, dirty in choices]


def _nearly_fits(specimen: Specimen) -> bool:
    """Then what hits turns on the exact order of use, which only a real launch restores."""
    size = sum(each.high - each.low for each in specimen.sample.touched)
    return any(2 / 3 < size / gpu.l2.size < 3 / 2 for gpu in specimen.workshop.panel)


def has_steady_state(specimen: Specimen, wave: Wave) -> bool:
    """Whether most of its blocks find the machine as its own earlier blocks left it."""
    return specimen.blocks >= _WAVES_OF_A_STEADY_STATE * wave.blocks


def is_dense(specimen: Specimen) -> bool:
    """Whether it asks for enough of the ranges it spans for copies to stand for its history."""
    asked = 32 * sum(each.sectors for each in specimen.stratum.accesses) / specimen.stratum.launches
    return 2 * asked >= sum(each.high - each.low for each in specimen.sample.touched)


def _uneven(specimen: Specimen) -> bool:
    work = specimen.stratum.block_work
    return statistics.pstdev(work.by_position) > _UNEVEN * work.mean


def ladder(specimen: Specimen, wave: Wave, warmth: Warmth, one_sm: bool = False) -> list[Cut]:
    """Every cut worth trying, from the fewest instructions up."""
    waves = specimen.blocks / wave.blocks
    block_sizes = [(0,), *_sizes(1, waves)]
    if one_sm and specimen.anatomy.can_run_in_rounds:
        # A few uneven blocks on one SM would be right only by luck.
        block_sizes = [(_all_waves(waves),), *([] if _uneven(specimen) else block_sizes[1:])]
    elif one_sm:
        block_sizes = [(1,)]
    cuts = [
        Cut(sizes, keep, remainder, spread, warmth, one_sm)
        for sizes, keep in itertools.product(block_sizes, _keeps(specimen))
        # Uneven blocks end in noisy tails, which a difference of differences magnifies too far.
        if len(sizes) * len(keep) < 4 or not _uneven(specimen)
        for spread in ([False, True] if 0 < sizes[0] < waves and _uneven(specimen) else [False])
        # A partial last wave matters only among a few, and only a pair can carry it.
        for remainder in ([False, True] if len(sizes) > 1 and waves % 1 and waves < 32 else [False])
    ]
    return sorted(cuts, key=lambda cut: nominal_instructions(specimen, cut, wave))


def refinements(specimen: Specimen, wave: Wave, warmth: Warmth) -> list[Cut]:
    """Single runs, of sizes between the candidates'."""
    waves, spread = specimen.blocks / wave.blocks, _uneven(specimen)
    found = [Cut((n,), spread=spread, warmth=warmth) for n in _between(waves)]
    return found + [
        Cut((int(waves > 1.5),), (keep_of(n, specimen),), spread=spread, warmth=warmth)
        for n in _between(specimen.trips)
    ]


def staggered(specimen: Specimen, wave: Wave, warmth: Warmth, cycles: float) -> list[Cut]:
    """Cuts that start out of step, for a launch of so many cycles. A pair cancels the sleep."""
    if _uneven(specimen):
        return []
    waves = specimen.blocks / wave.blocks
    stagger = math.ceil(_LIVES_OF_STAGGER * cycles / waves)
    return [
        Cut(sizes, keep, warmth=warmth, stagger=stagger)
        for sizes, keep in itertools.product(_STAGGERED_WAVES, _keeps(specimen))
        if 2 * sum(sizes) < waves and len(keep) == 1
    ]


def _keeps(specimen: Specimen) -> list[tuple[float, ...]]:
    sizes = _sizes(2, specimen.trips)
    return [(1.0,), *(tuple(keep_of(n, specimen) for n in each) for each in sizes)]


def _all_waves(waves: float) -> int:
    """Enough for the whole grid, on a machine that holds a quarter as many blocks too."""
    return math.ceil(4 * waves)


def on_one_sm(specimen: Specimen, cut: Cut, wave: Wave) -> Cut | None:
    """The same blocks and trips as one SM sees them, if it can run that many."""
    waves = specimen.blocks / wave.blocks
    if specimen.anatomy.can_run_in_rounds:
        sizes = cut.waves if cut.waves[0] else (_all_waves(waves),)
        return replace(cut, waves=sizes, one_sm=True)
    return replace(cut, waves=(1,), one_sm=True) if waves <= 1 else None


def reference(specimen: Specimen, wave: Wave, budget: float) -> Cut:
    """The most faithful cut that the budget allows: the whole launch, if it nearly can."""
    affordable = [
        each
        for each in warmths(specimen)
        if sum(call.thread_instructions for call in specimen.predecessors(each)) <= budget / 2
    ]
    whole = Cut(warmth=affordable[-1])
    fraction = budget / specimen.call.thread_instructions
    if fraction >= 1 / 2:
        return whole
    waves = specimen.blocks / wave.blocks
    size = max(math.floor(waves * fraction / 5), 1)
    sizes = size, 4 * size if 5 * size <= waves * fraction else 2 * size
    cut = whole
    if sum(sizes) + 2 < waves:
        cut = replace(whole, waves=sizes, remainder=True, spread=_uneven(specimen))
    affordable_share = budget / nominal_instructions(specimen, cut, wave)
    trips = max(math.floor(specimen.trips * affordable_share / 4), 4)
    if 6 * trips < specimen.trips:
        cut = replace(cut, keeps=(keep_of(trips, specimen), keep_of(3 * trips, specimen)))
    return cut
