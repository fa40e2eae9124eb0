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
from synth.models.neighbours import ALONE, Neighbours
from synth.models.traffic import l2_bytes
from synth.profile.schema import Profile

_PHASES = 4
_BUDGET = 16_000
_ROUNDS = 2
_BUSIEST = 0.9
"""Above this load, queues are bounded by the misses that SMs can have outstanding."""
_DELAYS = (0, *(64 * 2 ** (step / 2) for step in range(24)))


class _Demand(NamedTuple):
    """Of one launch."""

    cycles: float
    bus_cycles: float
    row_cycles: float
    """DRAM opens one kernel's rows while it transfers another's data."""
    slice_cycles: float
    """For which it keeps the mean slice busy."""
    footprint: float
    fetched: float
    """From DRAM. Both are shares of L2."""
    l2_delay: float
    """What its queues add to the latencies of others."""
    dram_delay: float


@dataclass(frozen=True)
class _Phase:
    program: Contender
    stratum: int
    """The one whose slowdown stands for all of the phase's."""
    sms: int
    cycles: float
    launch_cycles: float
    """Of one launch of that stratum. Both are alone."""

    def demand(self, neighbours: Neighbours) -> _Demand:
        return self.program.demand(self.stratum, self.sms, neighbours)


class Contender:
    """A program, and what has been worked out about it so far."""

    def __init__(self, profile: Profile, gpu: Gpu) -> None:
        self.gpu = gpu
        strata = ((kernel, each) for kernel in profile.kernels for each in kernel.strata)
        self._strata = sorted(strata, key=lambda pair: pair[1].samples[0].index)
        kernel, first = self._strata[0]
        self.copied = inheritance_of(first, accesses_of(first, kernel), gpu).size / l2_bytes(gpu)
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
        longest = ((int(each.argmax()), float(each.sum())) for each in groups)
        return [
            _Phase(self, n, sms, total, float(cycles[n] / self._strata[n][1].launches))
            for n, total in longest
        ]

    def _demand(self, index: int, sms: int, neighbours: Neighbours) -> _Demand:
        kernel, stratum = self._strata[index]
        model = Emulated(kernel, stratum, self.gpu, sms, _BUDGET, neighbours)
        (cycles, run), sites, gpu = model.timed(), model.kit.sites, self.gpu
        # With fewer SMs than slices it is the replies that queue, in the slices, which all share.
        l2_delay = run.l2_backlog * max(1 - (model.shape.busy_sms / gpu.l2_slices) ** 2, 0)
        # A slice that can track no more misses holds up its hits too.
        sectors = model.site_executions * sites["misses"] * model.shape.busy_sms
        reads = sectors @ sites["dram_share"]
        tracked = gpu.l2_slices * gpu.l2.outstanding_misses * cycles / max(reads, 1)
        l2_delay += max(run.dram_backlog + gpu.dram.latency - tracked, 0)
        return _Demand(
            cycles,
            model.dram_cycles @ sites["bus_share"],
            model.dram_cycles @ sites["row_share"],
            sectors @ sites["port_gap"] / gpu.l2_slices,
            accesses_of(stratum, kernel).line_bytes / l2_bytes(gpu),
            reads * SECTOR_BYTES / l2_bytes(gpu),
            l2_delay,
            run.dram_backlog,
        )


@dataclass
class _Runner:
    phases: list[_Phase]
    displaced: float
    """The share of L2 that later programs' copies took before it began."""
    left: float = 0
    """Of the first phase, in the cycles that it would take alone."""
    felt: Neighbours = ALONE
    aftermath: float = 0
    """For so much longer it misses what a neighbour, now gone, has evicted."""
    cold: float = 0
    """For so much longer it misses what those copies displaced."""
    end: float = 0

    def refill_cycles(self) -> float:
        """How long it takes to fetch again what its neighbours evicted: at most one launch."""
        loss = Neighbours(footprint=self.felt.footprint, inflow=self.felt.inflow)
        alone, after = map(self.phases[0].demand, (ALONE, loss))
        evicted, extra = min(loss.footprint, alone.footprint, 1), after.fetched - alone.fetched
        return self.phases[0].launch_cycles * min(evicted / extra, 1) if extra > 0 else 0


def together(programs: Sequence[Contender], shares: Sequence[int]) -> list[float]:
    """When each program ends, if all start at once, after their copies in this order."""
    runners = [
        _Runner(list(each.phases(sms)), sum(later.copied for later in programs[n + 1 :]))
        for n, (each, sms) in enumerate(zip(programs, shares, strict=True))
    ]
    for each in runners:
        each.cold = each.phases[0].launch_cycles * bool(each.displaced)
    now = 0.0
    while running := [each for each in runners if each.phases]:
        for each in running:
            each.left = each.left or each.phases[0].cycles
        slowdowns = _slowdowns(running)
        spans = [min(filter(None, (each.left, each.aftermath, each.cold))) for each in running]
        step = min(span * each for span, each in zip(spans, slowdowns, strict=True))
        now += step
        for each, span, slowdown in zip(running, spans, slowdowns, strict=True):
            done = span if span * slowdown <= step else step / slowdown
            each.left, each.aftermath = each.left - done, max(each.aftermath - done, 0)
            each.cold = max(each.cold - done, 0)
            if not each.left:
                del each.phases[0]
                each.end, each.aftermath = now, 0
        if not all(each.phases for each in running):
            for each in running:
                each.aftermath = each.refill_cycles() if each.phases else 0
    return [each.end for each in runners]


def _slowdowns(runners: Sequence[_Runner]) -> list[float]:
    phases = [each.phases[0] for each in runners]
    alone = [each.demand(ALONE) for each in phases]
    demands, cycles = alone, np.array([each.cycles for each in alone])
    for _ in range(_ROUNDS):
        conditions = [_neighbours(demands, cycles, n, each) for n, each in enumerate(runners)]
        demands = [
            each.demand(replace(felt, dram_delay=0))
            for each, felt in zip(phases, conditions, strict=True)
        ]
        cycles = _with_dram_shared(phases, conditions)
    for runner, felt in zip(runners, conditions, strict=True):
        runner.felt = felt
    return [max(float(each / own.cycles), 1) for each, own in zip(cycles, alone, strict=True)]


def _neighbours(demands: Sequence[_Demand], cycles: Array, own: int, runner: _Runner) -> Neighbours:
    """Rounded, so that nearly the same conditions are emulated once."""
    undelayed, bus, rows, slices, footprints, _, l2_delays, dram_delays = np.array(demands).T
    others = np.arange(len(demands)) != own
    # Below saturation, a queue's wait is its clients' residual work over the time that it is idle.
    loads = np.array([bus, rows]) / undelayed
    idle = 1 - np.minimum(loads.max(axis=0), _BUSIEST)
    load = loads.sum(axis=1).max()
    queued = dram_delays @ idle / (1 - min(load, _BUSIEST)) * (load < 1)
    before = runner.felt if runner.aftermath else ALONE
    return Neighbours(
        l2_load=min(_rounded((slices / cycles)[others].sum()), _BUSIEST),
        l2_delay=_rounded(l2_delays[others].sum()),
        dram_delay=_rounded(max(queued - dram_delays[own], dram_delays[others].sum())),
        footprint=max(_rounded(footprints[others].sum()), before.footprint),
        inflow=max(_rounded((footprints / cycles)[others].sum() * cycles[own]), before.inflow),
        displaced=_rounded(min(runner.displaced, 1)) if runner.cold else 0,
    )


def _rounded(value: float) -> float:
    return float(2 ** (round(8 * np.log2(value)) / 8)) if value > 0 else 0


def _with_dram_shared(phases: Sequence[_Phase], conditions: Sequence[Neighbours]) -> Array:
    """Each launch's cycles. DRAM's queues grow, for all alike, until it can keep up."""

    def at(delay: float) -> tuple[Array, float]:
        cycles, bus, rows, *_ = np.array(
            [
                phase.demand(replace(felt, dram_delay=max(delay, felt.dram_delay)))
                for phase, felt in zip(phases, conditions, strict=True)
            ]
        ).T
        return cycles, float(max((bus / cycles).sum(), (rows / cycles).sum()))

    cycles, load = at(0)
    for delay in _DELAYS[1:]:
        if load <= 1:
            break
        before, overload = cycles, load
        cycles, load = at(delay)
        if load < 1:
            return np.asarray(before + (cycles - before) * (overload - 1) / (overload - load))
    return cycles * max(load, 1)
