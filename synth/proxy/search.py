"""Finds a cheap plan that agrees with a much larger one from the same profile."""

import math

from synth.proxy.cheapest import Allowance, CutSearch
from synth.proxy.cuts import Cut
from synth.proxy.manifest import LEAST_REDUCTION
from synth.proxy.plan import Part, Plan
from synth.proxy.references import FAILURES, References
from synth.proxy.representatives import choose
from synth.proxy.specimen import Specimen

_EFFORT = 3e9
"""What the candidates may simulate, in the same units as the references."""

_LAUNCH_SHARE = 0.3
CUT_SHARE = 0.75
"""The parts of the error bound for sampling launches, and for that and the cuts together. The
rest is left for what no search can see: how drawn data differs from the program's."""

_BOUNDS_FOR_A_BUDGET = (0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64)


def choose_launches(references: References, max_error: float) -> dict[Specimen, float]:
    """The sampled launches that stand for all, each with how many of it they amount to."""
    choices = choose(references.populations, _LAUNCH_SHARE * max_error * references.total_cycles)
    return {
        kernel[index]: launches
        for kernel, choice in zip(references.by_kernel, choices, strict=True)
        for index, launches in choice.weights.items()
    }


def all_levers(references: References, max_error: float, one_sm: bool) -> Plan:
    chosen, total = choose_launches(references, max_error), references.total_cycles
    allowed = CUT_SHARE * max_error
    shares = {each: launches * references.cycles[each] / total for each, launches in chosen.items()}
    drift = sum(shares.values()) - 1
    effort = _EFFORT / sum(map(math.sqrt, shares.values()))
    parts: list[Part] = []
    for specimen, share in sorted(shares.items(), key=lambda pair: pair[1]):
        # The parts' errors are independent, so they add as squares; but whatever their signs
        # turn out to be, their sum so far must stay within the bound.
        bound = min(allowed / math.sqrt(share), 0.5)
        allowance = Allowance(
            bound,
            lowest=max(-bound, (-allowed - drift) / share),
            highest=min(bound, (allowed - drift) / share),
            instructions=references.total_instructions * max(share, 0.1) / (1.05 * LEAST_REDUCTION),
            effort=effort * math.sqrt(share),
            one_sm=one_sm,
        )
        weighted, limit = CutSearch(references, specimen, allowance).run()
        drift += share * references.error(weighted, references.gpu)
        parts.append(Part(weighted, chosen[specimen], limit=limit))
    parts.sort(key=lambda part: part.weighted.specimen.sample.index)
    panel_errors = {
        name: abs(
            sum(shares[p.weighted.specimen] * references.error(p.weighted, gpu) for p in parts)
        )
        for name, gpu in references.panel.items()
    }
    try:
        return Plan(parts, abs(total / _cycles(references, parts) - 1), panel_errors)
    except FAILURES:
        _make_first_failure_safe(references, parts)
        return all_levers(references, max_error, one_sm)


def _cycles(references: References, parts: list[Part]) -> float:
    references.laboratory.clear()
    timed = references.laboratory.perform([s for p in parts for s in p.steps()], references.layout)
    return sum(weight * each.cycles for weight, each in timed)


def _make_first_failure_safe(references: References, parts: list[Part]) -> None:
    """In a proxy, a part finds other leftovers in memory than it did during the search."""
    for count, part in enumerate(parts, 1):
        try:
            _cycles(references, parts[:count])
        except FAILURES as error:
            return references.make_safer(part.weighted, error)
    return None


def within_budget(references: References, reduction: float, one_sm: bool) -> Plan:
    """The plan of the tightest bound that is this many times smaller, or else the smallest."""
    tried = []
    for max_error in _BOUNDS_FOR_A_BUDGET:
        tried.append(all_levers(references, max_error, one_sm))
        # The opening launch adds a few thousand instructions.
        if (tried[-1].instructions + 10_000) * reduction <= references.total_instructions:
            return tried[-1]
    return min(tried, key=lambda plan: plan.instructions)


def loops_only(references: References, max_error: float, trip_factor: float | None) -> Plan:
    """The published method: every launch and block runs, with fewer trips."""
    longest = max(each.trips for each in references.specimens)
    factors = [2.0**n for n in range(math.ceil(math.log2(longest)), -1, -1)]
    for factor in [trip_factor] if trip_factor else factors:
        parts = [_with_fewer_trips(references, each, factor) for each in references.specimens]
        cycles = sum(
            part.launches * references.laboratory.cycles(part.weighted, references.gpu)
            for part in parts
        )
        uncut = sum(part.launches * references.cycles[part.weighted.specimen] for part in parts)
        error = abs(uncut / cycles - 1)
        if error <= CUT_SHARE * max_error:
            break
    return Plan(parts, error)


def _with_fewer_trips(references: References, specimen: Specimen, factor: float) -> Part:
    trips = specimen.trips
    keep = max(trips / factor - 1.01, 0) / (trips - 1) if trips > 1 and factor > 1 else 1.0
    weighted = references.attempt(specimen, Cut(keeps=(keep,))) or references.fullest[specimen]
    launches = specimen.stratum.thread_instructions / specimen.call.thread_instructions
    return Part(weighted, launches, specimen.stratum.launches)
