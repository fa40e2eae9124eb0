"""A launch's time from the abstract emulation of its busiest SM.

Only a few waves and a few trips of each loop are emulated, so the cost does not grow with the run.
The rest of the waves cost what the emulated ones did, and a second, shorter run for each depth of
loops gives the cost of an instruction there.
"""

import copy
import functools
from dataclasses import dataclass

import numpy as np

from synth.gpus import Gpu
from synth.jit import Array
from synth.models.accesses import accesses_of
from synth.models.code import COMPUTE, SYNC, UPDATE, code_of
from synth.models.emulation import GAP, Kit, Run, emulate
from synth.models.neighbours import ALONE, Neighbours
from synth.models.outline import Outline, outline_of
from synth.models.paths import Paths, draw_paths
from synth.models.resources import ATOMIC, BARRIER, DRAM, ISSUE, L2, MISS_SLOTS, RESOURCES
from synth.models.shape import shape_of
from synth.models.traffic import traffic
from synth.profile.schema import KernelProfile, Stratum

AS_IT_IS = np.ones((2, len(RESOURCES)))

_LEAST_TRIPS = 4
_WAVES = 3
_STRATUM_BUDGET, _KERNEL_BUDGET = 40_000, 160_000


@dataclass(frozen=True)
class _Plan:
    """Runs whose weighted sum is the launch."""

    runs: tuple[Paths, ...]
    weights: tuple[float, ...]
    blocks: int


class Emulated:
    """A stratum's mean launch on `sms` of a machine's SMs, in about `budget` warp instructions."""

    def __init__(
        self,
        kernel: KernelProfile,
        stratum: Stratum,
        gpu: Gpu,
        sms: int,
        budget: int,
        neighbours: Neighbours = ALONE,
    ) -> None:
        code, accesses = code_of(kernel), accesses_of(stratum, kernel)
        self.shape = shape = shape_of(kernel, stratum, gpu, sms)
        instructions = code.on(gpu, accesses.pcs)
        instructions["gap"] *= accesses.bank_passes
        sites = traffic(kernel, stratum, accesses, shape, gpu, neighbours)
        instructions["gap"][accesses.pcs] = sites["l1_gap"]
        self.kit = Kit(
            instructions,
            code.operands,
            code.registers,
            sites,
            shape.warps,
            shape.resident,
            gpu.sm.sub_cores,
        )
        self.executions = accesses.executions / shape.busy_sms
        """By pc, on the busiest SM."""
        self.site_executions = self.executions[accesses.pcs]
        self._is_atomic = accesses.is_atomic
        self._is_load = ~(accesses.is_store | accesses.is_atomic)
        self._outline = outline_of(stratum, code)
        self._budget = budget

    def within(self, budget: int) -> Emulated:
        """The same launch, emulated in fewer warp instructions."""
        smaller = copy.copy(self)
        smaller._budget = min(budget, self._budget)
        return smaller

    @property
    def _plan(self) -> _Plan:
        shape = self.shape
        return _plan(
            self._outline, shape.turns, shape.resident, shape.warps, shape.spread, self._budget
        )

    def cycles(self, scales: Array = AS_IT_IS) -> float:
        return self.timed(scales)[0]

    def timed(self, scales: Array = AS_IT_IS) -> tuple[float, Run]:
        """The cycles, and the longest of the runs behind them."""
        plan = self._plan
        runs = [emulate(self.kit, paths, scales) for paths in plan.runs]
        times = [self._time(each.started, each.ended) for each in runs]
        bound = float((self.busy * scales[GAP]).max())
        return max(float(np.dot(times, plan.weights)), min(times), bound), runs[0]

    def _time(self, started: Array, ended: Array) -> float:
        blocks, resident = self._plan.blocks, self.shape.resident
        # By Little's law, from blocks that neither fill the SM nor see it drain, if there are any.
        steady = slice(resident * (blocks >= _WAVES * resident), max(blocks - resident, resident))
        per_block = (ended - started)[steady].mean() / resident
        return float(ended.max() + (self.shape.turns - blocks) * per_block)

    @property
    def dram_cycles(self) -> Array:
        """For each site."""
        sites = self.kit.sites
        gaps = sites["dram_share"] * sites["dram_gap"] + sites["eviction_gap"]
        return np.asarray(self.site_executions * sites["misses"] * gaps)

    @functools.cached_property
    def busy(self) -> Array:
        """For each resource, the cycles that its gaps add up to."""
        instructions, sites = self.kit.instructions, self.kit.sites
        cores = min(self.kit.sub_cores, self.shape.resident * self.shape.warps)
        copies = np.where(np.isin(instructions["kind"], (COMPUTE, SYNC)), cores, 1)
        gaps = self.executions * instructions["gap"] / copies * (instructions["kind"] != UPDATE)
        busy = np.bincount(instructions["resource"], gaps, len(RESOURCES))
        busy[ISSUE] = self.executions.sum() / cores
        misses = self.site_executions * sites["misses"]
        busy[L2], busy[ATOMIC] = np.bincount(self._is_atomic, misses * sites["l2_gap"], 2)
        busy[DRAM] = self.dram_cycles.sum()
        held = sites["l2_latency"] + sites["dram_share"] * sites["dram_latency"]
        busy[MISS_SLOTS] = (misses * self._is_load) @ (held / sites["miss_slots"])
        return busy

    @property
    def waited(self) -> Array:
        """For each resource, the most that its latencies can add to the launch."""
        instructions, sites = self.kit.instructions, self.kit.sites
        latencies = self.executions * instructions["latency"]
        waited = np.bincount(instructions["resource"], latencies, len(RESOURCES))
        waited[BARRIER] = np.inf if waited[BARRIER] else 0
        requests = self.site_executions * np.minimum(sites["misses"], 1)
        onward = np.bincount(self._is_atomic, requests * sites["l2_latency"], 2)
        waited[[L2, ATOMIC]] += onward
        reading = np.minimum(sites["misses"] * sites["dram_share"], 1)
        waited[DRAM] = (self.site_executions * reading) @ (
            sites["l2_latency"] + sites["dram_latency"]
        )
        return np.asarray(waited / self.shape.resident)


def budget_for(kernel: KernelProfile) -> int:
    """The warp instructions in which to emulate each of a kernel's strata."""
    return min(_STRATUM_BUDGET, _KERNEL_BUDGET // len(kernel.strata))


def _instructions_by_depth(outline: Outline, scales: Array) -> Array:
    """The mean for one warp, with each loop's trips scaled."""
    passes, counts = [1.0] * (outline.depth + 2), np.zeros(outline.depth + 1)
    columns = outline.steps[["first", "end", "after", "depth", "frequency", "mean_trips"]].tolist()
    for (first, end, after, depth, frequency, trips), scale in zip(
        columns, scales.tolist(), strict=True
    ):
        if after:
            passes[depth] = passes[depth - 1] * frequency * trips * scale
        else:
            counts[depth] += passes[depth] * frequency * (end - first)
    return counts


def _cut(outline: Outline, length: float) -> Array:
    """What to scale each loop's trips by for a path of about this length, outermost first."""
    steps, scales = outline.steps, np.ones(len(outline.steps))
    least = np.minimum(_LEAST_TRIPS / np.maximum(steps["mean_trips"], 1), 1)
    for depth in range(1, outline.depth + 1):
        counts = _instructions_by_depth(outline, scales)
        keep = (length - counts[:depth].sum()) / max(counts[depth:].sum(), 1e-9)
        here = (steps["depth"] == depth) & (steps["after"] > 0)
        trips = steps["mean_trips"][here]
        wanted = np.maximum(keep, least[here])
        # A whole number of trips lets the warps of a regular loop stay alike.
        even = np.maximum(np.round(trips * wanted / 2), 1) * 2 / trips
        scales[here] = np.where(wanted > 0.7, 1, even)
    return scales


@functools.lru_cache(maxsize=256)
def _plan(
    outline: Outline, turns: int, resident: int, warps: int, spread: float, budget: int
) -> _Plan:
    shortest = _instructions_by_depth(outline, _cut(outline, 0)).sum()
    waves = int(np.clip(budget / (shortest * resident * warps), 1, _WAVES))
    blocks = min(turns, waves * resident + turns % resident)
    scales = _cut(outline, budget / (blocks * warps))
    variants = [scales]
    for depth in np.unique(outline.steps["depth"][scales < 1]):
        variants.append(np.where((scales < 1) & (outline.steps["depth"] == depth), 0.5, 1) * scales)
    runs = tuple(draw_paths(outline, each, blocks, warps, spread > 0.5) for each in variants)

    # Time is taken as linear in the instructions at each depth, from one cut depth to the next.
    depths = np.unique(outline.steps["depth"][scales < 1])
    wanted = _instructions_by_depth(outline, np.ones(len(scales))) * blocks * warps
    weights = np.ones(1)
    if len(depths):
        counts = np.add.reduceat([*(each.by_depth for each in runs), wanted], depths, axis=1)
        steps = np.linalg.lstsq((counts[1:-1] - counts[0]).T, counts[-1] - counts[0])[0]
        weights = np.array([1 - steps.sum(), *steps])
    return _Plan(runs, tuple(weights.tolist()), blocks)
