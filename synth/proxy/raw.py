"""Finds a plan whose own IPC is the original's, with no weights and with its warm-up counted.

Each chosen launch is cut to one size whose IPC is right, and is repeated until it has about its
share of the cycles.
"""

from synth.proxy import candidates, cuts
from synth.proxy.manifest import LEAST_REDUCTION
from synth.proxy.measuring import Weighted
from synth.proxy.plan import Part, Plan
from synth.proxy.references import References
from synth.proxy.search import CUT_SHARE, choose_launches
from synth.proxy.specimen import Specimen

_MOST_COPIES = 256
_GROWTH = 1.3


def raw_plan(references: References, max_error: float) -> Plan:
    chosen, allowed = choose_launches(references, max_error), CUT_SHARE * max_error
    ordered = sorted(chosen, key=lambda each: each.sample.index)
    shares = {s: chosen[s] * references.cycles[s] / references.total_cycles for s in ordered}
    sized = {s: _smallest(references, s, allowed / max(shares[s], 0.01) ** 0.5) for s in ordered}
    cycles = {each: _cycles_and_ipc(references, sized[each])[0] for each in ordered}
    budget = references.total_instructions / LEAST_REDUCTION
    plans: dict[tuple[int, ...], Plan] = {}
    whole = float(min(cycles.values()))
    while not plans or (min(plans.values(), key=lambda plan: plan.cut_error).cut_error > allowed):
        copies = tuple(max(round(whole * shares[each] / cycles[each]), 1) for each in ordered)
        parts = [Part(sized[s], chosen[s], copies=n) for s, n in zip(ordered, copies, strict=True)]
        if plans and (sum(copies) > _MOST_COPIES or sum(p.instructions for p in parts) > budget):
            break
        if copies not in plans:
            plans[copies] = Plan(parts, _raw_error(references, parts))
        whole *= _GROWTH
    return min(plans.values(), key=lambda plan: plan.cut_error)


def _cycles_and_ipc(references: References, weighted: Weighted) -> tuple[int, float]:
    (trial,) = weighted.cut.trials
    measured = references.laboratory.measure(weighted.specimen, trial, references.gpu)
    return measured.cycles, measured.instructions / measured.cycles


def _smallest(references: References, specimen: Specimen, bound: float) -> Weighted:
    """The smallest single run whose IPC is within the bound, or else the nearest."""
    wave, wanted = specimen.wave(references.gpu), specimen.call.thread_instructions
    warmths = [each for each in candidates.warmths(specimen) if not each.predecessors]
    singles = [
        c for w in warmths for c in candidates.ladder(specimen, wave, w) if len(c.trials) == 1
    ]
    singles.sort(key=lambda cut: cuts.nominal_instructions(specimen, cut, wave))
    misses: dict[Weighted, float] = {}
    for cut in singles:
        instructions = cuts.nominal_instructions(specimen, cut, wave)
        if misses and instructions > 1.5 * references.fullest[specimen].instructions:
            break
        if weighted := references.attempt(specimen, cut):
            ipc = _cycles_and_ipc(references, weighted)[1]
            misses[weighted] = abs(ipc * references.cycles[specimen] / wanted - 1)
            if misses[weighted] <= bound:
                return weighted
    whole = references.laboratory.weigh(specimen, cuts.Cut()) if not misses else None
    return whole or min(misses, key=misses.__getitem__)


def _raw_error(references: References, parts: list[Part]) -> float:
    references.laboratory.clear()
    steps = [step for part in parts for step in part.steps()]
    launches = [each for _, each in references.laboratory.perform(steps, references.layout)]
    ipc = sum(each.thread_instructions for each in launches) / sum(each.cycles for each in launches)
    return abs(ipc * references.total_cycles / references.total_instructions - 1)
