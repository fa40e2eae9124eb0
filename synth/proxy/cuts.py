"""A cut of one launch: its runs, their sizes, and the weights that extrapolate from them."""

import itertools
from dataclasses import dataclass, replace

from synth.proxy.script import BlockSample, Sampled, Wave
from synth.proxy.specimen import COLD, Specimen, Trial, Warmth

LENGTHS = (2, 4)
"""The length factors that a proxy takes, beside 1."""


@dataclass(frozen=True)
class Cut:
    """One or two sizes of each lever. Every pairing of them is run."""

    waves: tuple[int, ...] = (0,)
    keeps: tuple[float, ...] = (1.0,)
    remainder: bool = False
    spread: bool = False
    warmth: Warmth = COLD
    one_sm: bool = False
    stagger: int = 0
    native: bool = False

    def trial(self, waves: int, keep: float) -> Trial:
        alike = self.warmth, self.one_sm, self.stagger, self.native
        return Trial(waves, self.remainder, self.spread, keep, *alike)

    @property
    def trials(self) -> list[Trial]:
        return [self.trial(*each) for each in itertools.product(self.waves, self.keeps)]

    def other_waves(self, waves: int) -> int:
        return sum(self.waves) - waves


def sampled(specimen: Specimen, trial: Trial, wave: Wave, other_waves: int = 0) -> Sampled:
    if not trial.waves:
        return Sampled(specimen.blocks, specimen.blocks, step=0, weight=1, scale=1)
    offset = 0 if trial.one_sm else None
    sample = BlockSample(trial.waves, other_waves, trial.remainder, one_sm_offset=offset)
    return sample.on(specimen.blocks, wave)


def trip_factors(sizes: list[float], wanted: float) -> list[float] | None:
    """Weights that take one or two instruction counts to the wanted one, if they differ enough."""
    if len(sizes) == 1:
        return [wanted / sizes[0]] if sizes[0] > 0 else None
    small, large = sizes
    if large < 1.05 * small:
        return None
    return [(large - wanted) / (large - small), (wanted - small) / (large - small)]


def keep_of(trips: int, specimen: Specimen) -> float:
    """A loop keeps its first trip and this fraction of the rest, rounded up."""
    return (trips - 1.01) / (specimen.trips - 1)


def lengthened(specimen: Specimen, cut: Cut, length: int) -> Cut:
    """The cut with about so many times the work and the history. The longest uses every SM."""
    cuts_trips, cuts_blocks = cut.keeps[0] < 1, cut.waves[0] > 0
    more_trips = (2 if cuts_blocks else length) if cuts_trips else 1
    trips = (1.01 + keep * (specimen.trips - 1) for keep in cut.keeps)
    keeps = tuple(keep_of(round(n) * more_trips, specimen) for n in trips if cuts_trips)
    one_sm = cut.one_sm and length < max(LENGTHS)
    more_waves = 1 if one_sm and not specimen.anatomy.can_run_in_rounds else length // more_trips
    whole = not (cuts_trips or cuts_blocks)
    earlier = max(cut.warmth.predecessors * length, (length - 1) * whole)
    return replace(
        cut,
        waves=tuple(waves * more_waves for waves in cut.waves),
        keeps=keeps if keeps and max(keeps) < 1 else (1.0,),
        warmth=replace(cut.warmth, predecessors=min(earlier, len(specimen.sample.predecessors))),
        one_sm=one_sm,
    )


def nominal_instructions(specimen: Specimen, cut: Cut, wave: Wave) -> float:
    """About how many thread instructions the cut runs, with its warm-up."""
    return sum(trial_instructions(specimen, each, wave) for each in cut.trials)


def trial_share(specimen: Specimen, trial: Trial, wave: Wave) -> float:
    """About what part of the launch's time the trial takes."""
    blocks = sampled(specimen, trial, wave).blocks
    return blocks / specimen.blocks * specimen.share_kept(trial.keep)


def trial_instructions(specimen: Specimen, trial: Trial, wave: Wave) -> float:
    own = specimen.call.thread_instructions * trial_share(specimen, trial, wave)
    earlier = sum(each.thread_instructions for each in specimen.predecessors(trial.warmth))
    dirtying = trial.warmth.dirty * specimen.workshop.layout.spare_bytes / 20
    return own / sampled(specimen, trial, wave).scale + earlier + dirtying
