"""Programs side by side on disjoint SMs, which slow one another in the crossbar, L2 and DRAM.

A program is a few phases, each with one kernel's demands. While the same phases run together, each
is emulated with what the others do to the memory system, until the two agree. When a phase ends,
that is worked out anew for those that are left.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from synth.gpus import Gpu
from synth.gpus.granules import SECTOR_BYTES
from synth.jit import Array
from synth.models.accesses import accesses_of
from synth.models.l2_hits import inheritance_of
from synth.models.latency_gap import Emulated, budget_for
from synth.models.resources import ATOMIC, DRAM, L2
from synth.models.traffic import ALONE, Neighbours, l2_bytes
from synth.profile.schema import Profile

_PHASES = 4
_BUDGET = 16_000
_ROUNDS = 2
_DELAYS = (0, *(64 * 2 ** (step / 2) for step in range(24)))
_L2_STEPS = 16


class _Demand(NamedTuple):
    """Of one launch."""

    cycles: float
    dram_cycles: float
    crossbar_cycles: float
    """For which its SMs ask for a slice, summed over them."""
    footprint: float
    """As a share of L2."""


@dataclass(frozen=True)
class _Phase:
    program: Contender
    stratum: int
    """The one whose slowdown stands for all of the phase's."""
    sms: int
    cycles: float
    """Alone."""

    def demand(self, neighbours: Neighbours) -> _Demand:
        return self.program.demand(self.stratum, self.sms, neighbours)


class Contender:
    """A program, and what has been worked out about it so far."""

    def __init__(self, profile: Profile, gpu: Gpu) -> None:
        self.gpu = gpu
        strata = ((kernel, each) for kernel in profile.kernels for each in kernel.strata)
        self._strata = sorted(strata, key=lambda pair: pair[1].samples[0].index)
        kernel, first = self._strata[0]
        self.copied = inheritance_of(first, accesses_of(first, kernel)).size / l2_bytes(gpu)
        """The share of L2 that the copies before its first launch fill."""
        self.phases = functools.cache(self._phases)
        self.demand = functools.cache(self._demand)

    def alone(self, sms: int) -> float:
        return sum(phase.cycles for phase in self.phases(sms))

    def _phases(self, sms: int) -> list[_Phase]:
        cycles = np.array(
            [
                each.launches * Emulated(kernel, each, self.gpu, sms, budget_for(kernel)).cycles()
                for kernel, each in self._strata
            ]
        )
        parts = np.arange(len(cycles))
        if len(cycles) > _PHASES:
            parts = ((cycles.cumsum() - cycles / 2) / cycles.sum() * _PHASES).astype(int)
        groups = (np.where(parts == part, cycles, 0) for part in np.unique(parts))
        return [_Phase(self, int(each.argmax()), sms, float(each.sum())) for each in groups]

    def _demand(self, index: int, sms: int, neighbours: Neighbours) -> _Demand:
        kernel, stratum = self._strata[index]
        model = Emulated(kernel, stratum, self.gpu, sms, _BUDGET, neighbours)
        return _Demand(
            model.cycles(),
            model.busy[DRAM],
            (model.busy[L2] + model.busy[ATOMIC]) * model.shape.busy_sms,
            accesses_of(stratum, kernel).fresh.sum() * SECTOR_BYTES / l2_bytes(self.gpu),
        )


def together(programs: Sequence[Contender], shares: Sequence[int]) -> list[float]:
    """When each program ends, if all start at once, after their copies in this order."""
    queues = [list(each.phases(sms)) for each, sms in zip(programs, shares, strict=True)]
    left, ends, now = [queue[0].cycles for queue in queues], [0.0] * len(queues), 0.0
    displaced = [sum(each.copied for each in programs[n + 1 :]) for n in range(len(programs))]
    while running := [n for n, queue in enumerate(queues) if queue]:
        slowdowns = _slowdowns([queues[n][0] for n in running], [displaced[n] for n in running])
        step = min(left[n] * each for n, each in zip(running, slowdowns, strict=True))
        now += step
        for n, slowdown in zip(running, slowdowns, strict=True):
            if left[n] * slowdown > step:
                left[n] -= step / slowdown
                continue
            del queues[n][0]
            left[n], ends[n] = queues[n][0].cycles if queues[n] else 0, now
    return ends


def _slowdowns(phases: Sequence[_Phase], displaced: Sequence[float]) -> list[float]:
    alone = [each.demand(ALONE) for each in phases]
    demands, cycles = alone, np.array([each.cycles for each in alone])
    for _ in range(_ROUNDS):
        conditions = [_neighbours(demands, cycles, n, each) for n, each in enumerate(displaced)]
        demands = [each.demand(felt) for each, felt in zip(phases, conditions, strict=True)]
        cycles = _with_dram_shared(phases, conditions)
    return [max(float(each / own.cycles), 1) for each, own in zip(cycles, alone, strict=True)]


def _neighbours(
    demands: Sequence[_Demand], cycles: Array, own: int, displaced: float
) -> Neighbours:
    """Rounded, so that nearly the same conditions are emulated once."""
    _, _, asking, footprints = np.array(demands).T
    others = np.arange(len(demands)) != own
    # Under LRU each holds L2 in proportion to the rate at which it touches new data, until it holds
    # all of its data.
    rates = footprints / cycles
    share = max(1 - footprints[others].sum(), rates[own] / rates.sum() if rates[own] else 1)
    return Neighbours(
        sms=round((asking / cycles)[others].sum()),
        l2_share=max(round(share * _L2_STEPS), 1) / _L2_STEPS,
        displaced=round(min(displaced, 1) * _L2_STEPS) / _L2_STEPS,
    )


def _with_dram_shared(phases: Sequence[_Phase], conditions: Sequence[Neighbours]) -> Array:
    """Each launch's cycles. DRAM's queues grow, for all alike, until it can keep up."""

    def at(delay: float) -> tuple[Array, float]:
        cycles, busy, *_ = np.array(
            [
                phase.demand(replace(felt, dram_delay=delay))
                for phase, felt in zip(phases, conditions, strict=True)
            ]
        ).T
        return cycles, float((busy / cycles).sum())

    cycles, load = at(0)
    for delay in _DELAYS[1:]:
        if load <= 1:
            break
        before, overload = cycles, load
        cycles, load = at(delay)
        if load < 1:
            return np.asarray(before + (cycles - before) * (overload - 1) / (overload - load))
    return cycles * max(load, 1)
