"""One launch of a kernel."""

import math
from dataclasses import dataclass, field
from typing import TextIO

from synth.emulator.memory import Memory
from synth.emulator.program import Program
from synth.emulator.state import LANES
from synth.emulator.workspace import Workspaces
from synth.errors import LaunchError
from synth.gpus import Gpu, blocks_per_sm

type Dim3 = tuple[int, int, int]

_MAX_GRID = (2**31 - 1, 65_535, 65_535)
_MAX_BLOCK = (1024, 1024, 64)
_MAX_THREADS = 1024
_MAX_GRID_THREADS = 1 << 40
_MAX_LOCAL_BYTES = 512 * 1024


@dataclass(frozen=True)
class Site:
    """Where a launch runs."""

    gpu: Gpu
    memory: Memory
    stray_fill: int = 0
    """What a load gives when it is out of bounds but near an allocation."""
    output: TextIO | None = None
    """Where kernels print. None is standard output."""
    workspaces: Workspaces = field(default_factory=Workspaces, compare=False, repr=False)


@dataclass
class Launch:
    program: Program
    grid: Dim3
    block: Dim3
    params: bytes
    registers: int
    dynamic_shared_bytes: int = 0
    site: Site = field(init=False, repr=False)
    """Set by the device that takes the launch."""

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads(self) -> int:
        """In one block."""
        return math.prod(self.block)

    @property
    def warps(self) -> int:
        """In one block."""
        return -(-self.threads // LANES)

    @property
    def shared_bytes(self) -> int:
        return self.program.kernel.shared_bytes + self.dynamic_shared_bytes

    def blocks_per_sm(self, gpu: Gpu) -> int:
        return blocks_per_sm(gpu, self.threads, self.registers, self.shared_bytes)

    def check(self, gpu: Gpu) -> None:
        if problem := self._problem(gpu):
            raise LaunchError(f"cannot launch kernel {self.program.kernel.name}: {problem}")

    def _problem(self, gpu: Gpu) -> str | None:
        kernel = self.program.kernel
        for name, shape, most in (
            ("grid", self.grid, _MAX_GRID),
            ("block", self.block, _MAX_BLOCK),
        ):
            if not all(1 <= size <= limit for size, limit in zip(shape, most, strict=True)):
                return f"the {name} is {shape}, and must be from (1, 1, 1) to {most}"
        if self.threads > _MAX_THREADS:
            return f"a block has {self.threads:,} threads, and may have {_MAX_THREADS:,}"
        if self.blocks * self.threads > _MAX_GRID_THREADS:
            return f"it has over {_MAX_GRID_THREADS:,} threads, which would take days to emulate"
        if len(self.params) < kernel.param_bytes:
            return f"it takes {kernel.param_bytes} bytes of arguments, not {len(self.params)}"
        if kernel.local_bytes > _MAX_LOCAL_BYTES:
            return f"a thread needs {kernel.local_bytes:,} bytes of local memory"
        if not self.blocks_per_sm(gpu):
            return (
                f"a block of {self.threads} threads, with {self.registers} registers each and "
                f"{self.shared_bytes:,} bytes of shared memory, does not fit an SM of {gpu.name}"
            )
        return None
