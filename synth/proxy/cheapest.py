"""Finds the cheapest cut of one launch that agrees with its reference, for the right reasons."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from synth.proxy import candidates, cost, cuts
from synth.proxy.cache_state import evicted_share
from synth.proxy.counts import dram_load, strains
from synth.proxy.cuts import Cut
from synth.proxy.measuring import Weighted, copying_cost
from synth.proxy.references import FAILURES, FLOOR, References
from synth.proxy.specimen import Specimen, Warmth

_DRAM_LOAD_OF_ONE_SM = 0.25
"""One SM can't show DRAM filling up, so a design must have room to slow that."""

_PANEL_SLACK = 2.5
_NEAR_ENOUGH = 4 / 3
_STEEP = 9
_NOT_WORTH_HAVING = 1e4


class _Tolerance(NamedTuple):
    """From where a cut is refused at any price."""

    excess: float
    drift: float


_USUALLY = _Tolerance(excess=1 / 3, drift=2.5)
_IN_PLACE_OF_NO_CUT = _Tolerance(excess=1, drift=4)


@dataclass(frozen=True)
class Allowance:
    """What one part of a plan may spend."""

    bound: float
    """The size of error that matters for it."""
    lowest: float
    highest: float
    """The errors in cycles that it may have."""
    instructions: float
    """Past these, the proxy would not be worth having."""
    effort: float
    one_sm: bool


class CutSearch:
    def __init__(self, references: References, specimen: Specimen, allowance: Allowance) -> None:
        self._references, self._specimen, self._allowance = references, specimen, allowance
        self._laboratory, self._gpu = references.laboratory, references.gpu
        self._reference, self._wave = references.of[specimen], specimen.wave(self._gpu)
        self._wanted = self._laboratory.counts(self._reference, self._gpu)
        saves = references.fullest[specimen].instructions <= allowance.instructions
        self._tolerance = _USUALLY if saves else _IN_PLACE_OF_NO_CUT
        self._objections: list[tuple[float, str]] = []

    def run(self) -> tuple[Weighted, str]:
        """The cut, and what stands in the way of a cheaper one."""
        specimen, allowance = self._specimen, self._allowance
        fullest = self._references.fullest[specimen]
        offered = self._candidates()
        # The reference's own runs on the panel must not come out of the candidates' budget.
        for gpu in self._references.panel.values():
            self._references.error(self._reference, gpu)
        stop = self._laboratory.spent + allowance.effort
        best, best_price = fullest, self._asking_price(fullest.cost, fullest.instructions)
        if fullest is not self._reference:
            best_price *= self._miss(self._references.error(fullest, self._gpu))[1]
        for likely_cost, cut in offered:
            if likely_cost >= min(best_price, fullest.cost):
                break
            instructions = cuts.nominal_instructions(specimen, cut, self._wave)
            if self._asking_price(likely_cost, instructions) >= best_price:
                continue
            if self._laboratory.spent + instructions * specimen.effort / 2 > stop:
                self._objections.append((likely_cost, "the search's budget ran out"))
                break
            weighted = self._references.attempt(specimen, cut)
            if weighted and (price := self._price(weighted, best_price)) < best_price:
                best, best_price = weighted, price
        cheaper = [each for each in self._objections if each[0] < best.cost]
        return best, max(cheaper, default=(0, "there is none"))[1]

    def _asking_price(self, cost: float, instructions: float) -> float:
        return cost * (_NOT_WORTH_HAVING if instructions > self._allowance.instructions else 1)

    def _price(self, weighted: Weighted, to_beat: float) -> float:
        """Its cost, raised for missing the bound, and again for the worst sign of luck."""
        references = self._references
        asked = self._asking_price(weighted.cost, weighted.instructions)
        worst, miss = self._miss(references.error(weighted, self._gpu))
        if asked * miss < to_beat:
            # Extrapolation magnifies noise, and the runs in sequence are a second sample of it.
            objection, second = self._miss(references.error_in_sequence(weighted))
            worst, miss = (objection, second) if second > miss else (worst, miss)
        price = asked * miss
        for objection, markup in self._markups(weighted) if price < to_beat else ():
            if asked * miss * markup > price:
                price, worst = asked * miss * markup, objection if markup > miss else worst
            if price >= to_beat:
                break
        if price > asked:
            self._objections.append((weighted.cost, worst))
        return price

    def _markups(self, weighted: Weighted) -> Iterator[tuple[str, float]]:
        """Each sign that it is right by luck, with what that multiplies its price by."""
        references, specimen, bound = self._references, self._specimen, self._allowance.bound
        seen = self._laboratory.counts(weighted, self._gpu)
        for name, strain in strains(seen, self._wanted, self._gpu, bound).items():
            yield f"its estimate of {name} is off", strain
        longer = references.attempt(specimen, cuts.lengthened(specimen, weighted.cut, 2))
        error = abs(references.error(longer, self._gpu)) if longer else 0
        yield (
            f"it is {error:.1%} off at twice the length",
            self._drift(error / (_NEAR_ENOUGH * bound)),
        )
        for name, gpu in references.panel.items():
            error = abs(references.error(weighted, gpu))
            yield f"it is {error:.1%} off with {name}", self._drift(error / (_PANEL_SLACK * bound))

    def _miss(self, error: float) -> tuple[str, float]:
        """On the user's machine, where the bound is."""
        allowance = self._allowance
        excess = max(allowance.lowest - error, error - allowance.highest, 0) / allowance.bound
        markup = (1 + excess) ** _STEEP if excess < self._tolerance.excess else math.inf
        if abs(error) <= allowance.bound:
            return "its error and the other launches' add up to too much", markup
        return f"its cycles are {abs(error):.1%} off", markup

    def _drift(self, strain: float) -> float:
        """On another machine or at another length, where 1 is as much as is harmless."""
        return strain**2 if strain < self._tolerance.drift else math.inf

    def _candidates(self) -> list[tuple[float, Cut]]:
        specimen, wave, fullest = self._specimen, self._wave, self._reference.cut.warmth
        is_steady = candidates.has_steady_state(specimen, wave)
        evicted = evicted_share(specimen.sample, self._wanted.dram_writes)
        steady = replace(fullest, midway=True, evicted=evicted)
        warmth = self._least_warmth(steady if is_steady else fullest)
        found = candidates.ladder(specimen, wave, warmth) + candidates.refinements(
            specimen, wave, warmth
        )
        if is_steady:
            found = [each if each.waves[0] else replace(each, warmth=fullest) for each in found]
            found += candidates.staggered(specimen, wave, warmth, self._wanted.cycles)
        if self._allowance.one_sm and self._is_limited_by_its_sm():
            found += candidates.ladder(specimen, wave, warmth, one_sm=True)
        copies = copying_cost(specimen.prepare(warmth, first=False))
        priced = ((self._likely_cost(cut) + copies * len(cut.trials), cut) for cut in found)
        return sorted(priced, key=lambda each: each[0])

    def _is_limited_by_its_sm(self) -> bool:
        """Whether one SM takes as long over its share alone as it does beside the others."""
        alone = candidates.on_one_sm(self._specimen, self._reference.cut, self._wave)
        if self._specimen.blocks < 2 or self._gpu.sm.count < 2 or not alone:
            return False
        if dram_load(self._wanted, self._gpu) > _DRAM_LOAD_OF_ONE_SM:
            return False
        weighted = self._references.attempt(self._specimen, alone)
        slack = _PANEL_SLACK * self._allowance.bound
        return bool(weighted and abs(self._references.error(weighted, self._gpu)) < slack)

    def _likely_cost(self, cut: Cut) -> float:
        specimen, wanted, total = self._specimen, self._wanted, 0.0
        work = cost.working(
            wanted.thread_instructions, wanted.warp_instructions, wanted.l2_accesses
        )
        for trial in cut.trials:
            share = cuts.trial_share(specimen, trial, self._wave)
            instructions = cuts.trial_instructions(specimen, trial, self._wave)
            blocks = cuts.sampled(specimen, trial, self._wave).launched
            total += cost.starting(blocks * specimen.threads)
            total += cost.waiting(share * wanted.cycles, self._gpu)
            total += work * instructions / wanted.thread_instructions
        return total

    def _least_warmth(self, fullest: Warmth) -> Warmth:
        """The least warm-up with which a small run takes as long as with the fullest."""
        specimen, wave = self._specimen, self._wave
        every = candidates.warmths(specimen, fullest)
        *options, best = (each for each in every if each.predecessors <= fullest.predecessors)
        if not options:
            return best
        singles = [cut for cut in candidates.ladder(specimen, wave, best) if len(cut.trials) == 1]
        small = [cut for cut in singles if cuts.nominal_instructions(specimen, cut, wave) < FLOOR]
        (probe,) = (small[-1] if small else singles[0]).trials
        bound = self._allowance.bound
        with contextlib.suppress(*FAILURES):
            wanted = self._laboratory.measure(specimen, probe, self._gpu)
            for warmth in options:
                seen = self._laboratory.measure(specimen, replace(probe, warmth=warmth), self._gpu)
                strain = max(1, *strains(seen.counts, wanted.counts, self._gpu, bound).values())
                agrees = abs(seen.counts.cycles / wanted.counts.cycles - 1) < bound
                if agrees and seen.cost * strain <= wanted.cost:
                    return warmth
        return best
