"""Which launches a proxy runs, how each is cut, and how well they agree with the references."""

import itertools
from dataclasses import dataclass, field, replace

from synth.gpus import Gpu
from synth.proxy import cuts
from synth.proxy.measuring import Weighted
from synth.proxy.references import References
from synth.proxy.script import Step

_LEVERS = ("launches", "blocks", "loop trips", "one SM", "warm-up and added instructions")


@dataclass(frozen=True)
class Part:
    weighted: Weighted
    launches: float
    """How many launches like the sampled one it stands for."""
    repeats: int = 1
    """Launches in a row, as in the original."""
    copies: int = 1
    """Launches that each have the warm-up."""
    limit: str | None = None
    """What is wrong with the next cheaper cut."""

    def steps(self) -> list[Step]:
        return self.weighted.steps(self.launches / self.copies, self.repeats) * self.copies

    @property
    def instructions(self) -> int:
        return self.weighted.instructions * self.repeats * self.copies

    def stages(self, gpu: Gpu) -> list[float]:
        """About its instructions once each of the levers has been pulled in turn."""
        specimen, cut = self.weighted.specimen, self.weighted.cut
        whole, wave = (
            specimen.call.thread_instructions * self.repeats * self.copies,
            specimen.wave(gpu),
        )
        samples = [cuts.sampled(specimen, cut.trial(waves, 1), wave) for waves in cut.waves]
        blocks = whole * sum(each.blocks for each in samples) / specimen.blocks
        trips = whole * sum(cuts.trial_share(specimen, each, wave) for each in cut.trials)
        return [whole, blocks, trips, trips / samples[0].scale, self.instructions]

    def lengthened(self, references: References, length: int) -> Part:
        specimen = self.weighted.specimen
        longer = references.attempt(specimen, cuts.lengthened(specimen, self.weighted.cut, length))
        return replace(self, weighted=longer or references.fullest[specimen])


@dataclass(frozen=True)
class Plan:
    parts: list[Part]
    cut_error: float
    """In IPC, against the references."""
    panel_errors: dict[str, float] = field(default_factory=dict)
    """Of the cuts alone, on each changed machine."""

    @property
    def instructions(self) -> int:
        return sum(each.instructions for each in self.parts)

    def gains(self, original_instructions: int, gpu: Gpu) -> dict[str, float]:
        stages = map(sum, zip(*(each.stages(gpu) for each in self.parts), strict=True))
        steps = zip(_LEVERS, itertools.pairwise([original_instructions, *stages]), strict=True)
        return {lever: round(before / after, 2) for lever, (before, after) in steps}
