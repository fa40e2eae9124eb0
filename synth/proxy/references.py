"""For each stratum, the largest plan that a budget allows. The search has no original to go by."""

import contextlib
from dataclasses import replace

import numpy as np

from synth.errors import DeadlockError, KernelFault, SynthError
from synth.gpus import Gpu
from synth.proxy import candidates
from synth.proxy.cuts import Cut
from synth.proxy.measuring import Laboratory, RunawayError, Weighted
from synth.proxy.remedies import make_safe
from synth.proxy.representatives import Population
from synth.proxy.specimen import Specimen
from synth.proxy.steering import settle_draws

_EFFORT = 3e9
"""What all of them may simulate: thread instructions, with those that use memory counting for
more. Counts make the search repeatable, as seconds would not."""

FLOOR = 1e7
"""About the thread instructions of a cut launch that needs the whole machine."""

FAILURES = (KernelFault, DeadlockError, RunawayError)


class References:
    def __init__(
        self, specimens: list[list[Specimen]], laboratory: Laboratory, panel: dict[str, Gpu]
    ) -> None:
        """`specimens` has a list for each kernel."""
        self.by_kernel, self.laboratory, self.gpu = specimens, laboratory, laboratory.gpu
        self.panel = panel
        self.specimens = [each for kernel in specimens for each in kernel]
        self.layout = self.specimens[0].workshop.layout
        self._budget = _even_cap([s.call.thread_instructions * s.effort for s in self.specimens])
        self.total_instructions = sum(each.stratum.thread_instructions for each in self.specimens)
        self.fullest: dict[Specimen, Weighted] = {}
        """What a proxy runs where no cut will do."""
        self.of: dict[Specimen, Weighted] = {}
        for each in self.specimens:
            settle_draws(each, laboratory)
            self._measure(each)
        self._sum_up()

    def make_safer(self, failed: Weighted, error: SynthError) -> None:
        specimen = failed.specimen
        make_safe(specimen, specimen.variant(failed.cut.trials[0]), error)
        self._measure(specimen)
        self._sum_up()

    def _measure(self, specimen: Specimen) -> None:
        self.fullest[specimen] = self._fullest(specimen, self._budget / specimen.effort)
        self.of[specimen] = self._with_real_opcodes(self.fullest[specimen])

    def _sum_up(self) -> None:
        self.cycles = {s: self.laboratory.cycles(self.of[s], self.gpu) for s in self.specimens}
        self.populations = [self._population(each) for each in self.by_kernel]
        self.total_cycles = sum(float(p.launches @ p.mean_cycles) for p in self.populations)

    def _fullest(self, specimen: Specimen, budget: float) -> Weighted:
        while True:
            cut = candidates.reference(specimen, specimen.wave(self.gpu), budget)
            try:
                weighted = self.laboratory.weigh(specimen, cut)
                weighted = weighted or self.laboratory.weigh(specimen, Cut(warmth=cut.warmth))
            except FAILURES as error:
                make_safe(specimen, specimen.variant(cut.trials[0]), error)
            else:
                assert weighted
                return weighted

    def _with_real_opcodes(self, fullest: Weighted) -> Weighted:
        """So that what substitutes change counts as error, as it does against the original."""
        specimen, cut = fullest.specimen, replace(fullest.cut, native=True)
        own, real = (specimen.variant(each.trials[0]) for each in (fullest.cut, cut))
        return fullest if real is own else self.attempt(specimen, cut) or fullest

    def _population(self, specimens: list[Specimen]) -> Population:
        counts = [self.laboratory.counts(self.of[each], self.gpu) for each in specimens]
        strata = [each.stratum for each in specimens]
        launches = np.array([each.launches for each in strata])
        cycles = np.array([each.cycles for each in counts])
        accesses = max(launches @ [each.l2_accesses for each in counts], 1)
        warps = np.array([each.warp_instructions for each in strata])
        shares = [s.call.thread_instructions / s.stratum.thread_instructions for s in specimens]
        return Population(
            launches,
            warps / launches,
            warps * shares,
            cycles,
            np.array([each.l2_misses for each in counts]) / accesses * (launches @ cycles),
            np.array([_likely_cost(self.fullest[each]) for each in specimens]),
        )

    def attempt(self, specimen: Specimen, cut: Cut) -> Weighted | None:
        with contextlib.suppress(*FAILURES):
            return self.laboratory.weigh(specimen, cut)
        return None

    def error(self, weighted: Weighted, gpu: Gpu) -> float:
        """In cycles, with its sign."""
        try:
            wanted = self.laboratory.cycles(self.of[weighted.specimen], gpu)
            return self.laboratory.cycles(weighted, gpu) / wanted - 1
        except FAILURES:
            return 1.0

    def error_in_sequence(self, weighted: Weighted) -> float:
        try:
            return self.laboratory.in_sequence(weighted) / self.cycles[weighted.specimen] - 1
        except FAILURES:
            return 1.0


def _likely_cost(whole: Weighted) -> float:
    return whole.cost * min(FLOOR / whole.instructions + 1 / 50, 1)


def _even_cap(sizes: list[float]) -> float:
    """The cap on each that makes them sum to the budget."""
    left = _EFFORT
    for index, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - index) > left:
            return left / (len(sizes) - index)
        left -= size
    return _EFFORT
