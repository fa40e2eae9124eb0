"""Simulates a specimen's trials, and estimates the stratum's mean launch from a cut."""

from dataclasses import dataclass, replace

from synth.emulator.device import Progress
from synth.errors import SynthError
from synth.gpus import Gpu
from synth.proxy.bench import Bench
from synth.proxy.cache_state import first_launch
from synth.proxy.cuts import Cut, trial_cost, trip_factors
from synth.proxy.layout import Layout
from synth.proxy.script import Step
from synth.proxy.specimen import Specimen, Trial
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
    cycles: int
    useful_instructions: float
    """Thread instructions, without those that the rewriting added."""
    cost: int
    """All thread instructions, with the warm-up's."""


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
            expected = trial_cost(specimen, trial, specimen.wave(gpu))
            simulator = Simulator(gpu, limited(expected, self.progress))
            warm_up = first_launch(specimen.workshop.layout)
            steps = [*warm_up, *specimen.prepare(trial.warmth, self.load(specimen))]
            self.bench.perform([*steps, specimen.run(trial)], gpu, simulator)
            timed = simulator.launches[-1]
            cost = sum(each.thread_instructions for each in simulator.launches[1:])
            useful = specimen.variant(trial).original_share(timed.executed)
            self._measured[key] = Measurement(timed.cycles, useful, cost)
            self.spent += cost * specimen.effort
        return self._measured[key]

    def weigh(self, specimen: Specimen, cut: Cut) -> Weighted | None:
        """None if the cut's sizes are too alike to extrapolate from."""
        wave = specimen.wave(self.gpu)
        sizes = [
            sum(
                cut.block_weight(waves, specimen.blocks, wave)
                * self.measure(specimen, cut.trial(waves, keep), self.gpu).useful_instructions
                for waves in cut.waves
            )
            for keep in cut.keeps
        ]
        factors = trip_factors(sizes, specimen.mean_instructions)
        cost = sum(self.measure(specimen, each, self.gpu).cost for each in cut.trials)
        return Weighted(specimen, cut, tuple(factors), cost) if factors else None

    def in_sequence(self, weighted: Weighted) -> float:
        """Like `cycles`, with the cut's runs one after another, as they are in a proxy."""
        if len(weighted.cut.trials) == 1:
            return self.cycles(weighted, self.gpu)
        self.spent += weighted.cost * weighted.specimen.effort
        cycles = self.estimate(weighted.steps(1), weighted.specimen.workshop.layout)
        self._loaded = weighted.specimen
        return cycles

    def estimate(self, steps: list[Step], layout: Layout) -> float:
        """The weighted sum of the cycles that the steps take."""
        simulator, self._loaded = Simulator(self.gpu, self.progress), None
        weights = self.bench.perform([*first_launch(layout), *steps], self.gpu, simulator)
        return sum(w * each.cycles for w, each in zip(weights, simulator.launches, strict=True))

    def cycles(self, weighted: Weighted, gpu: Gpu) -> float:
        """The estimate for one mean launch of the stratum."""
        specimen, cut = weighted.specimen, weighted.cut
        return sum(
            factor
            * cut.block_weight(waves, specimen.blocks, specimen.wave(gpu))
            * self.measure(specimen, cut.trial(waves, keep), gpu).cycles
            for waves in cut.waves
            for keep, factor in zip(cut.keeps, weighted.factors, strict=True)
        )


@dataclass(frozen=True)
class Weighted:
    """A cut, with a factor for each number of trips. They come from instruction counts alone."""

    specimen: Specimen
    cut: Cut
    factors: tuple[float, ...]
    cost: int

    def steps(self, launches: float, repeats: int = 1) -> list[Step]:
        """Stands for this many mean launches of the stratum."""
        steps: list[Step] = []
        for waves in self.cut.waves:
            for keep, factor in zip(self.cut.keeps, self.factors, strict=True):
                steps += self.specimen.prepare(self.cut.warmth, first=not steps)
                run = self.specimen.run(self.cut.trial(waves, keep))
                pair = self.cut.sample(waves)
                sample = run.sample and pair and replace(run.sample, other_waves=pair.other_waves)
                weight = factor * launches / repeats
                steps.append(replace(run, sample=sample, factor=weight, repeats=repeats))
        return steps
