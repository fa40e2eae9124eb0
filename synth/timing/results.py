"""What the simulator measured in one launch."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from synth.jit import Array


@dataclass(frozen=True)
class LaunchTiming:
    kernel: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    cycles: int
    """Without launch latency."""
    thread_instructions: int
    warp_instructions: int
    occupancy: float
    """Live warps as a fraction of an SM's limit, over the cycles in which it held a block."""
    simt_efficiency: float
    """Active lanes as a fraction of 32, over the warp instructions."""
    l1_accesses: int
    """This and the other cache and DRAM counts are in 32-byte sectors."""
    l1_misses: int
    l2_accesses: int
    l2_misses: int
    dram_reads: int
    dram_writes: int
    dram_activations: int
    """Rows opened."""
    stalls: Mapping[str, int]
    """Scheduler cycles without an issue. With `warp_instructions` they cover every one."""
    executed: Array = field(compare=False, repr=False)
    """Thread instructions by pc."""

    @property
    def ipc(self) -> float:
        return self.thread_instructions / self.cycles
