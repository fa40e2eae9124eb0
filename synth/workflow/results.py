"""What the API returns. The terminal and `--json` show these same objects."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from synth.profile.schema import Profile
from synth.proxy.manifest import Manifest


class Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class Profiled(Result):
    profile: Profile = Field(exclude=True, repr=False)
    path: Path | None
    launches: int
    thread_instructions: int
    warp_instructions: int
    notes: tuple[str, ...]


class Timing(Result):
    """Totals over some launches. Cache and DRAM counts are in 32-byte sectors."""

    launches: int
    cycles: int
    cycles_with_launch_latency: int
    thread_instructions: int
    warp_instructions: int
    ipc: float
    ipc_with_launch_latency: float
    occupancy: float
    simt_efficiency: float
    l1_accesses: int
    l1_misses: int
    l2_accesses: int
    l2_misses: int
    dram_reads: int
    dram_writes: int
    stalls: dict[str, int]


class Simulated(Timing):
    gpu: str
    kernels: dict[str, Timing]
    notes: tuple[str, ...] = ()


class Synthesized(Result):
    folder: Path
    cut_error: float
    instruction_reduction: float
    met: bool
    shortfall: str | None
    manifest: Manifest


class Scored(Result):
    folder: Path
    simulator: str = "built-in"
    ipc_error: float
    """Of the proxy's weighted estimate."""
    raw_ipc_error: float
    """Of the proxy's own IPC, with no weights."""
    instruction_reduction: float
    estimated_ipc: float
    estimated_cycles: float
    met: bool
    shortfall: str | None
    original: Simulated
    proxy: Simulated
    manifest: Manifest
