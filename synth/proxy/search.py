"""Finds a cheap plan that agrees with a much larger one from the same profile."""

import contextlib
import math
from dataclasses import dataclass, replace

import numpy as np

from synth.errors import DeadlockError, KernelFault
from synth.gpus import Gpu
from synth.proxy import cuts
from synth.proxy.cuts import Cut
from synth.proxy.manifest import LEAST_REDUCTION
from synth.proxy.measuring import Laboratory, RunawayError, Weighted
from synth.proxy.representatives import Population, choose
from synth.proxy.specimen import Specimen, Warmth
from synth.proxy.steering import make_safe, settle_draws

_REFERENCE_EFFORT = 3e9
_SEARCH_EFFORT = 3e9
"""What the references, and the candidates, may each simulate: thread instructions, with those
that use memory counting for more. Counts make the search repeatable, as seconds would not."""

_LAUNCH_SHARE = 0.3
_CUT_SHARE = 0.75
"""The parts of the error bound for sampling launches, and for that and the cuts together. The
rest is left for what no search can see: how drawn data differs from the program's."""

_PANEL_SLACK = 2.5
_FLOOR = 1e7
"""About the cost of a cut launch that needs the whole machine, in thread instructions."""

_FAILURES = (KernelFault, DeadlockError, RunawayError)


@dataclass(frozen=True)
class Part:
    weighted: Weighted
    launches: float
    """How many mean launches of its stratum it stands for."""
    repeats: int = 1


@dataclass(frozen=True)
class Plan:
    parts: list[Part]
    cut_error: float
    """In IPC, against the references."""
    panel_error: float | None
    """Of the cuts alone, on the changed machine."""


@dataclass(frozen=True)
class _Allowance:
    """What one part of a plan may spend."""

    bound: float
    """The size of error that matters for it."""
    lowest: float
    highest: float
    """The errors in cycles that it may have."""
    cost: float
    """The thread instructions past which the proxy would not be worth having."""
    effort: float


def changed_machine(gpu: Gpu) -> Gpu:
    """A cut that is right by luck is unlikely to stay right when all of these move."""
    return gpu.changed(
        {
            "sm.count": max(gpu.sm.count * 4 // 5, 1),
            "sm.scheduler": "gto" if gpu.sm.scheduler == "lrr" else "lrr",
            "dram.clock_mhz": gpu.dram.clock_mhz * 0.6,
        }
    )


class Search:
    def __init__(self, specimens: list[list[Specimen]], laboratory: Laboratory) -> None:
        """`specimens` has a list for each kernel."""
        self.specimens, self.laboratory, self.gpu = specimens, laboratory, laboratory.gpu
        self.all = [each for kernel in specimens for each in kernel]
        budget = _even_cap([each.call.thread_instructions * each.effort for each in self.all])
        self.references = {each: self._reference(each, budget / each.effort) for each in self.all}
        self.cycles = {s: laboratory.cycles(w, self.gpu) for s, w in self.references.items()}
        self.total = sum(each.stratum.launches * self.cycles[each] for each in self.all)

    def _reference(self, specimen: Specimen, budget: float) -> Weighted:
        settle_draws(specimen, self.laboratory)
        while True:
            cut = cuts.reference(specimen, specimen.wave(self.gpu), budget)
            try:
                weighted = self.laboratory.weigh(specimen, cut)
                weighted = weighted or self.laboratory.weigh(specimen, Cut(warmth=cut.warmth))
            except _FAILURES as error:
                make_safe(specimen, specimen.variant(cut.trials[0]), error)
            else:
                assert weighted
                return weighted

    def _attempt(self, specimen: Specimen, cut: Cut) -> Weighted | None:
        with contextlib.suppress(*_FAILURES):
            return self.laboratory.weigh(specimen, cut)
        return None

    def _error(self, weighted: Weighted, gpu: Gpu) -> float:
        """In cycles, with its sign."""
        try:
            wanted = self.laboratory.cycles(self.references[weighted.specimen], gpu)
            return self.laboratory.cycles(weighted, gpu) / wanted - 1
        except _FAILURES:
            return 1.0

    def _error_in_sequence(self, weighted: Weighted) -> float:
        try:
            return self.laboratory.in_sequence(weighted) / self.cycles[weighted.specimen] - 1
        except _FAILURES:
            return 1.0

    def _cut_error(self, parts: list[Part]) -> float:
        cycles = sum(p.launches * self.laboratory.cycles(p.weighted, self.gpu) for p in parts)
        return abs(self.total / cycles - 1)

    def all_levers(self, max_error: float) -> Plan:
        populations = [
            Population(
                np.array([each.stratum.launches for each in kernel]),
                np.array(
                    [each.stratum.warp_instructions / each.stratum.launches for each in kernel]
                ),
                np.array([self.cycles[each] for each in kernel]),
                np.array([_likely_cost(self.references[each].cost) for each in kernel]),
            )
            for kernel in self.specimens
        ]
        choices = choose(populations, _LAUNCH_SHARE * max_error * self.total)
        chosen = {
            kernel[index]: launches
            for kernel, choice in zip(self.specimens, choices, strict=True)
            for index, launches in choice.weights.items()
        }
        allowed = _CUT_SHARE * max_error
        shares = {s: launches * self.cycles[s] / self.total for s, launches in chosen.items()}
        drift = sum(shares.values()) - 1
        panel = changed_machine(self.gpu)
        parts: list[Part] = []
        instructions = sum(each.stratum.thread_instructions for each in self.all)
        effort = _SEARCH_EFFORT / sum(map(math.sqrt, shares.values()))
        for specimen, share in sorted(shares.items(), key=lambda pair: pair[1]):
            # The parts' errors are independent, so they add as squares; but whatever their signs
            # turn out to be, their sum so far must stay within the bound.
            bound = min(allowed / math.sqrt(share), 0.5)
            allowance = _Allowance(
                bound,
                lowest=max(-bound, (-allowed - drift) / share),
                highest=min(bound, (allowed - drift) / share),
                cost=instructions * max(share, 0.1) / (1.05 * LEAST_REDUCTION),
                effort=effort * math.sqrt(share),
            )
            weighted = self._cheapest(specimen, allowance, panel)
            drift += share * self._error(weighted, self.gpu)
            parts.append(Part(weighted, chosen[specimen]))
        parts.sort(key=lambda part: part.weighted.specimen.sample.index)
        panel_error = abs(
            sum(shares[p.weighted.specimen] * self._error(p.weighted, panel) for p in parts)
        )
        steps = [step for part in parts for step in part.weighted.steps(part.launches)]
        self.laboratory.clear()
        cycles = self.laboratory.estimate(steps, self.all[0].workshop.layout)
        return Plan(parts, abs(self.total / cycles - 1), panel_error)

    def _cheapest(self, specimen: Specimen, allowance: _Allowance, panel: Gpu) -> Weighted:
        reference, wave = self.references[specimen], specimen.wave(self.gpu)
        warmth = self._warmth(specimen, allowance.bound)
        self._error(reference, panel)
        stop = self.laboratory.spent + allowance.effort
        saves = reference.cost <= allowance.cost
        best, best_price = reference, reference.cost if saves else math.inf
        nearest, least_miss, near_enough = reference, math.inf, allowance.bound / _CUT_SHARE
        for cut in cuts.candidates(specimen, wave, warmth):
            cost = cuts.nominal_cost(specimen, cut, wave)
            settled = best is not reference or least_miss <= near_enough
            too_dear = cost >= min(best_price, allowance.cost if settled else reference.cost)
            if too_dear or self.laboratory.spent + cost * specimen.effort / 2 > stop:
                break
            if (weighted := self._attempt(specimen, cut)) is None:
                continue
            errors = [self._error(weighted, self.gpu)]
            if abs(errors[0]) < max(allowance.bound, least_miss):
                # Extrapolation magnifies noise, and the runs in sequence are a second sample of it.
                errors.append(self._error_in_sequence(weighted))
            if (miss := max(map(abs, errors))) < least_miss:
                nearest, least_miss = weighted, miss
            if allowance.lowest <= min(errors) and max(errors) <= allowance.highest:
                # The bound is for the user's machine. Straying on the other only raises the price.
                strays = abs(self._error(weighted, panel)) / (_PANEL_SLACK * allowance.bound)
                if (price := weighted.cost * max(strays, 1) ** 2) < best_price:
                    best, best_price = weighted, price
        # If no cut comes near, a proxy that saves little is better than one that is wrong.
        return nearest if best is reference and least_miss <= near_enough else best

    def _warmth(self, specimen: Specimen, bound: float) -> Warmth:
        """The least warm-up with which a small run takes as long as with the reference's."""
        best, wave = self.references[specimen].cut.warmth, specimen.wave(self.gpu)
        options = cuts.warmths(specimen)
        options = options[: options.index(best)]
        if not options:
            return best
        singles = [cut for cut in cuts.candidates(specimen, wave, best) if len(cut.trials) == 1]
        small = [cut for cut in singles if cuts.nominal_cost(specimen, cut, wave) < _FLOOR]
        (probe,) = (small[-1] if small else singles[0]).trials
        with contextlib.suppress(*_FAILURES):
            wanted = self.laboratory.measure(specimen, probe, self.gpu).cycles
            for warmth in options:
                seen = self.laboratory.measure(specimen, replace(probe, warmth=warmth), self.gpu)
                if abs(seen.cycles / wanted - 1) < bound:
                    return warmth
        return best

    def loops_only(self, max_error: float, trip_factor: float | None) -> Plan:
        """The published method: every launch and block runs, with fewer trips."""
        longest = max(cuts.trips_of(each) for each in self.all)
        factors = [2.0**n for n in range(math.ceil(math.log2(longest)), -1, -1)]
        for factor in [trip_factor] if trip_factor else factors:
            parts = [self._with_fewer_trips(each, factor) for each in self.all]
            if self._cut_error(parts) <= _CUT_SHARE * max_error:
                break
        return Plan(parts, self._cut_error(parts), None)

    def _with_fewer_trips(self, specimen: Specimen, factor: float) -> Part:
        trips = cuts.trips_of(specimen)
        keep = max(trips / factor - 1.01, 0) / (trips - 1) if trips > 1 and factor > 1 else 1.0
        weighted = self._attempt(specimen, Cut(keeps=(keep,))) or self.references[specimen]
        return Part(weighted, specimen.stratum.launches, specimen.stratum.launches)


def _likely_cost(whole: float) -> float:
    return min(whole, _FLOOR + whole / 50)


def _even_cap(sizes: list[float]) -> float:
    """The cap on each that makes them sum to the references' budget."""
    left = _REFERENCE_EFFORT
    for index, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - index) > left:
            return left / (len(sizes) - index)
        left -= size
    return _REFERENCE_EFFORT
