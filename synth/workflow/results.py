"""What the API returns. The terminal and `--json` show these same objects."""

from pathlib import Path
from typing import Literal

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
    occupancy: float | None
    """None if the simulator's log does not give it."""
    simt_efficiency: float
    l1_accesses: int
    l1_misses: int
    l2_accesses: int
    l2_misses: int
    l1_hit_rate: float | None
    l2_hit_rate: float | None
    dram_reads: int
    dram_writes: int
    dram_activations: int
    stalls: dict[str, int]


class TimedLaunch(Timing):
    index: int
    """Its place among all of the program's launches, counted from 1."""
    kernel: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]


class Totals(Timing):
    kernels: dict[str, Timing]
    """By mangled name."""


class Simulated(Totals):
    gpu: str
    notes: tuple[str, ...] = ()
    per_launch: tuple[TimedLaunch, ...] = ()
    """Only `simulate` gives these. There may be fewer than `launches`."""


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
    estimate: Totals
    """The original's figures, from the proxy's and its weights."""
    manifest: Manifest


class Judged(Scored):
    """A score on the user's GPGPU-Sim."""

    cycle_error: float
    config: Path
    overrides: dict[str, str]
    """The options that followed the config."""
    original_log: Path
    proxy_log: Path
    original_seconds: float
    proxy_seconds: float
    clock: Literal["cpu", "elapsed"]
    """What the seconds are. Only the logs of runs that we made hold CPU seconds."""
    speedup: float
    notes: tuple[str, ...]
