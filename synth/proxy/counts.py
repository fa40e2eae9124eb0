"""A launch's figures in a form that can be weighted and summed, and how far two of them differ."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from synth.gpus import Gpu
from synth.gpus.machine import SECTOR_BYTES
from synth.jit import Array
from synth.proxy.rewrite import Variant
from synth.timing.results import LaunchTiming

# What a proxy's estimate may be off by, where its cycles may be off by 1.5%.
_HIT_RATE = 0.08
_OCCUPANCY = 0.1
_SIMT_EFFICIENCY = 0.04
_MIX = 0.15
_TRAFFIC = 0.2
_SHARE_OF_BANDWIDTH = 0.05
_USUAL_BOUND = 0.015


@dataclass(frozen=True)
class Counts:
    cycles: float
    occupied_cycles: float
    warp_instructions: float
    full_warp_instructions: float
    l1_accesses: float
    l1_misses: float
    l2_accesses: float
    l2_misses: float
    dram_reads: float
    dram_writes: float
    executed: Array
    """Thread instructions by the original's pc, without those that the rewriting added."""

    @classmethod
    def of(cls, timed: LaunchTiming, variant: Variant, scale: float) -> Self:
        """`scale` takes one SM's counts to the whole machine's."""
        return cls(
            timed.cycles,
            timed.occupancy * timed.cycles,
            scale * timed.warp_instructions,
            scale * timed.warp_instructions * timed.simt_efficiency,
            *(scale * timed.l1_accesses, scale * timed.l1_misses),
            *(scale * timed.l2_accesses, scale * timed.l2_misses),
            *(scale * timed.dram_reads, scale * timed.dram_writes),
            executed=scale * variant.by_original_pc(timed.executed),
        )

    @classmethod
    def weighted_sum(cls, terms: list[tuple[float, Self]]) -> Self:
        names = vars(terms[0][1])
        return cls(**{n: sum(weight * getattr(each, n) for weight, each in terms) for n in names})  # type: ignore[arg-type]

    @property
    def thread_instructions(self) -> float:
        return float(self.executed.sum())


def _possible_sectors(counts: Counts, gpu: Gpu) -> float:
    """What DRAM could carry in that time."""
    dram = gpu.dram
    peak = dram.channels * dram.bus_bytes * dram.transfers_per_clock * dram.clock_mhz
    return counts.cycles * peak / gpu.sm.clock_mhz / SECTOR_BYTES


def dram_load(counts: Counts, gpu: Gpu) -> float:
    return (counts.dram_reads + counts.dram_writes) / max(_possible_sectors(counts, gpu), 1)


def strains(seen: Counts, wanted: Counts, gpu: Gpu, bound: float) -> dict[str, float]:
    """Each guarded figure's difference, where 1 is as much as this bound on cycles allows."""

    def rate(part: str, whole: str) -> float:
        first, second = (getattr(c, part) / max(getattr(c, whole), 1) for c in (seen, wanted))
        return float(abs(first - second))

    def traffic(own: float, other: float) -> float:
        possible = _possible_sectors(wanted, gpu)
        return abs(own - other) / max(_TRAFFIC * other, _SHARE_OF_BANDWIDTH * possible, 1)

    mixes = (each.executed / max(each.thread_instructions, 1) for each in (seen, wanted))
    found = {
        "L1's hit rate": rate("l1_misses", "l1_accesses") / _HIT_RATE,
        "L2's hit rate": rate("l2_misses", "l2_accesses") / _HIT_RATE,
        "DRAM reads": traffic(seen.dram_reads, wanted.dram_reads),
        "evictions to DRAM": traffic(seen.dram_writes, wanted.dram_writes),
        "SIMT efficiency": rate("full_warp_instructions", "warp_instructions") / _SIMT_EFFICIENCY,
        "occupancy": rate("occupied_cycles", "cycles") / _OCCUPANCY,
        "the instruction mix": float(np.abs(np.subtract(*mixes)).sum()) / 2 / _MIX,
    }
    return {name: each / max(bound / _USUAL_BOUND, 1) for name, each in found.items()}
