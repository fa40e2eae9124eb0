"""Sums simulated launches as they end, so that memory does not grow with their number."""

from collections import defaultdict
from typing import Any

from synth.gpus import Gpu
from synth.timing.results import LaunchTiming
from synth.workflow.results import Simulated, Timing

_SUMMED = (
    "cycles thread_instructions warp_instructions "
    "l1_accesses l1_misses l2_accesses l2_misses dram_reads dram_writes"
)


class _Sums:
    def __init__(self) -> None:
        self.counts = dict.fromkeys(_SUMMED.split(), 0)
        self.stalls: dict[str, int] = defaultdict(int)
        self.launches = 0
        self.occupied_cycles = self.full_warp_instructions = 0.0

    def add(self, launch: LaunchTiming) -> None:
        for name in self.counts:
            self.counts[name] += getattr(launch, name)
        for cause, cycles in launch.stalls.items():
            self.stalls[cause] += cycles
        self.launches += 1
        self.occupied_cycles += launch.occupancy * launch.cycles
        self.full_warp_instructions += launch.simt_efficiency * launch.warp_instructions

    def fields(self, gpu: Gpu) -> dict[str, Any]:
        cycles, instructions = self.counts["cycles"], self.counts["thread_instructions"]
        with_latency = cycles + self.launches * gpu.launch_latency_cycles
        return self.counts | {
            "launches": self.launches,
            "cycles_with_launch_latency": with_latency,
            "ipc": instructions / cycles,
            "ipc_with_launch_latency": instructions / with_latency,
            "occupancy": self.occupied_cycles / cycles,
            "simt_efficiency": self.full_warp_instructions / self.counts["warp_instructions"],
            "stalls": self.stalls,
        }


class Tally:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._all = _Sums()
        self._kernels: dict[str, _Sums] = defaultdict(_Sums)

    def add(self, launch: LaunchTiming) -> None:
        self._all.add(launch)
        self._kernels[launch.kernel].add(launch)

    def result(self, notes: tuple[str, ...] = ()) -> Simulated:
        gpu = self._gpu
        kernels = {name: Timing(**sums.fields(gpu)) for name, sums in self._kernels.items()}
        return Simulated(gpu=gpu.name, kernels=kernels, notes=notes, **self._all.fields(gpu))
