"""Sums launches as they end, each with a weight, so that memory does not grow with their number."""

from collections import defaultdict
from typing import Any, NamedTuple

from synth.external.log_report import LoggedLaunch
from synth.workflow.results import Timing, Totals
lazy from synth.timing.results import LaunchTiming

type Measured = LaunchTiming | LoggedLaunch

_SUMMED = (
    "cycles thread_instructions warp_instructions "
    "l1_accesses l1_misses l2_accesses l2_misses dram_reads dram_writes dram_activations"
)


class Latency(NamedTuple):
    per_launch: int
    per_block: int = 0


class Sums:
    def __init__(self) -> None:
        self.counts = dict.fromkeys(_SUMMED.split(), 0.0)
        self.stalls: dict[str, float] = defaultdict(float)
        self.launches = self.blocks = 0.0
        self._overlapped = 0.0
        self._occupancy, self._simt_efficiency = _Mean(), _Mean()

    def add(self, launch: Measured, weight: float = 1, scale: float = 1) -> None:
        """`scale` takes the counts of a launch on one SM to those of the whole machine."""
        for name in self.counts:
            self.counts[name] += weight * (1 if name == "cycles" else scale) * getattr(launch, name)
        for cause, cycles in launch.stalls.items():
            self.stalls[cause] += weight * scale * cycles
        if not isinstance(launch, LoggedLaunch):
            # Unlike a log, ours count the schedulers of idle SMs, whose cycles must not grow.
            slots = launch.warp_instructions + sum(launch.stalls.values())
            self.stalls["idle"] -= weight * (scale - 1) * slots
        self.launches += weight
        if isinstance(launch, LoggedLaunch):
            # Launches on several streams wait out their latency together.
            self._overlapped += weight * (len(launch.kernels) - 1)
            self.blocks += weight * scale * launch.blocks
        if launch.occupancy is not None:
            self._occupancy.add(launch.occupancy, weight * launch.cycles)
        self._simt_efficiency.add(launch.simt_efficiency, weight * scale * launch.warp_instructions)

    def fields(self, latency: Latency) -> dict[str, Any]:
        """Those of a `Timing`. A negative weight can carry a small count below zero."""
        counts = {name: max(round(count), 0) for name, count in self.counts.items()}
        rates = {}
        for level in ("l1", "l2"):
            accesses = counts[f"{level}_accesses"]
            misses = counts[f"{level}_misses"] = min(counts[f"{level}_misses"], accesses)
            rates[f"{level}_hit_rate"] = 1 - misses / accesses if accesses else None
        cycles, instructions = counts["cycles"], counts["thread_instructions"]
        waiting = round(self.launches) * latency.per_launch + round(self.blocks) * latency.per_block
        return {
            **counts,
            **rates,
            "launches": round(self.launches + self._overlapped),
            "cycles_with_launch_latency": cycles + waiting,
            "ipc": instructions / cycles if cycles else 0,
            "ipc_with_launch_latency": instructions / (cycles + waiting) if cycles else 0,
            "occupancy": self._occupancy.fraction,
            "simt_efficiency": self._simt_efficiency.fraction or 0,
            "stalls": {cause: max(round(count), 0) for cause, count in self.stalls.items()},
        }


class _Mean:
    def __init__(self) -> None:
        self._total = self._weight = 0.0

    def add(self, value: float, weight: float) -> None:
        self._total += value * weight
        self._weight += weight

    @property
    def fraction(self) -> float | None:
        return min(max(self._total / self._weight, 0), 1) if self._weight > 0 else None


class Tally:
    def __init__(self, latency: Latency) -> None:
        self.latency = latency
        self.whole = Sums()
        self.kernels: dict[str, Sums] = defaultdict(Sums)

    def add(
        self, launch: Measured, weight: float = 1, kernel: str | None = None, scale: float = 1
    ) -> None:
        self.whole.add(launch, weight, scale)
        self.kernels[kernel or launch.kernel].add(launch, weight, scale)

    def totals(self) -> Totals:
        kernels = {name: Timing(**sums.fields(self.latency)) for name, sums in self.kernels.items()}
        return Totals(kernels=kernels, **self.whole.fields(self.latency))
