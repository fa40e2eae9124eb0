"""Simulates a specimen's trials, and estimates its whole launch from a cut."""

from dataclasses import dataclass, replace

from synth.emulator.device import Progress
from synth.errors import SynthError
from synth.gpus import Gpu
from synth.proxy import cost
from synth.proxy.bench import Bench
from synth.proxy.cache_state import first_launch
from synth.proxy.counts import Counts
from synth.proxy.cuts import Cut, sampled, trial_instructions, trip_factors
from synth.proxy.layout import Layout
from synth.proxy.script import Step, Upload, Warm
from synth.proxy.specimen import Specimen, Trial
from synth.timing.results import LaunchTiming
from synth.timing.simulator import Simulator


class RunawayError(SynthError):
    """A rewritten kernel ran far longer than the profile says it should."""


def limited(expected: float, progress: Progress | None) -> Progress:
    """Passes progress on, and stops a run that is out of all proportion."""
    left = 30 * expected + 3e7

    def report(instructions: int) -> None:
        nonlocal left
        left -= instructions
        if left < 0:
            raise RunawayError("a kernel runs far longer on drawn data than it did on its own")
        if progress:
            progress(instructions)

    return report


@dataclass(frozen=True)
class Measurement:
    counts: Counts
    instructions: int
    """All thread instructions, with the warm-up's."""
    cycles: int
    """With the warm-up's too."""
    cost: float


class Laboratory:
    """One bench for all specimens, since each needs the whole arena."""

    def __init__(self, gpu: Gpu, arena_bytes: int, progress: Progress | None) -> None:
        self.gpu, self.progress = gpu, progress
        self._arena_bytes = arena_bytes
        self.clear()
        self.spent = 0.0
        self._measured: dict[tuple[Specimen, object, Trial, Gpu], Measurement] = {}

    def clear(self) -> None:
        """Starts again from an arena of zeros, as an emitted proxy does."""
        self.bench = Bench(self._arena_bytes)
        self._loaded: Specimen | None = None

    def load(self, specimen: Specimen) -> bool:
        """True if its tables have yet to be uploaded."""
        fresh, self._loaded = self._loaded is not specimen, specimen
        if fresh:
            self.bench.forget_tables()
        return fresh

    def measure(self, specimen: Specimen, trial: Trial, gpu: Gpu) -> Measurement:
        key = specimen, specimen.draws, trial, gpu
        if key not in self._measured:
            expected = trial_instructions(specimen, trial, specimen.wave(gpu))
            simulator = Simulator(gpu, limited(expected, self.progress))
            warm_up = first_launch(specimen.workshop.layout)
            steps = [*warm_up, *specimen.prepare(trial.warmth, self.load(specimen))]
            # A run on one SM that failed may have left its queue's count behind.
            self.bench.zero(specimen.workshop.layout.unused_word, 4)
            self.bench.perform([*steps, specimen.run(trial)], gpu, simulator)
            launches, variant = simulator.launches[1:], specimen.variant(trial)
            scale = sampled(specimen, trial, specimen.wave(gpu)).scale
            self._measured[key] = made = Measurement(
                Counts.of(launches[-1], variant, scale),
                sum(each.thread_instructions for each in launches),
                sum(each.cycles for each in launches),
                sum(cost.of_launch(each, gpu) for each in launches)
                + copying_cost(specimen.prepare(trial.warmth, first=False)),
            )
            self.spent += made.instructions * specimen.effort
        return self._measured[key]

    def _terms(
        self, specimen: Specimen, cut: Cut, keep: float, gpu: Gpu
    ) -> list[tuple[float, Counts]]:
        """The runs with these trips, each with the weight that takes it to the whole grid."""
        trials, wave = [cut.trial(waves, keep) for waves in cut.waves], specimen.wave(gpu)
        return [
            (
                sampled(specimen, each, wave, cut.other_waves(each.waves)).weight,
                self.measure(specimen, each, gpu).counts,
            )
            for each in trials
        ]

    def weigh(self, specimen: Specimen, cut: Cut) -> Weighted | None:
        """None if the cut's sizes are too alike to extrapolate from."""
        grids = (Counts.weighted_sum(self._terms(specimen, cut, k, self.gpu)) for k in cut.keeps)
        sizes = [each.thread_instructions for each in grids]
        wanted = specimen.call.thread_instructions * specimen.lanes_ratio
        if not (factors := trip_factors(sizes, wanted)):
            return None
        measured = [self.measure(specimen, each, self.gpu) for each in cut.trials]
        instructions = sum(each.instructions for each in measured)
        return Weighted(specimen, cut, tuple(factors), instructions, sum(m.cost for m in measured))

    def in_sequence(self, weighted: Weighted) -> float:
        """Like `cycles`, with the cut's runs one after another, as they are in a proxy."""
        if len(weighted.cut.trials) == 1:
            return self.cycles(weighted, self.gpu)
        self.spent += weighted.instructions * weighted.specimen.effort
        timed = self.perform(weighted.steps(1), weighted.specimen.workshop.layout)
        self._loaded = weighted.specimen
        return sum(weight * each.cycles for weight, each in timed)

    def perform(self, steps: list[Step], layout: Layout) -> list[tuple[float, LaunchTiming]]:
        """Each launch of a proxy that takes these steps, with its weight."""
        simulator, self._loaded = Simulator(self.gpu, self.progress), None
        self.bench.zero(layout.unused_word, 4)
        weights = self.bench.perform([*first_launch(layout), *steps], self.gpu, simulator)
        return list(zip(weights, simulator.launches, strict=True))

    def counts(self, weighted: Weighted, gpu: Gpu) -> Counts:
        """The estimate for the whole of the sampled launch."""
        return Counts.weighted_sum(
            [
                (factor * weight, counts)
                for keep, factor in zip(weighted.cut.keeps, weighted.factors, strict=True)
                for weight, counts in self._terms(weighted.specimen, weighted.cut, keep, gpu)
            ]
        )

    def cycles(self, weighted: Weighted, gpu: Gpu) -> float:
        return self.counts(weighted, gpu).cycles


def copying_cost(steps: list[Step]) -> float:
    warmed = sum(each.size for each in steps if isinstance(each, Warm))
    return cost.copying(warmed + sum(each.table.size for each in steps if isinstance(each, Upload)))


@dataclass(frozen=True)
class Weighted:
    """A cut, with a factor for each number of trips. They come from instruction counts alone."""

    specimen: Specimen
    cut: Cut
    factors: tuple[float, ...]
    instructions: int
    cost: float

    def steps(self, launches: float, repeats: int = 1) -> list[Step]:
        """Stands for this many launches like the sampled one."""
        steps: list[Step] = []
        for waves in self.cut.waves:
            for keep, factor in zip(self.cut.keeps, self.factors, strict=True):
                steps += self.specimen.prepare(self.cut.warmth, first=not steps)
                run = self.specimen.run(self.cut.trial(waves, keep))
                sample = run.sample and replace(run.sample, other_waves=self.cut.other_waves(waves))
                weight = factor * launches / repeats
                steps.append(replace(run, sample=sample, factor=weight, repeats=repeats))
        return steps
