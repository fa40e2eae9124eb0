"""A proxy as a list of steps. The search performs it directly, and the emitters print it."""

import math
from dataclasses import dataclass

from synth.profile.schema import Dim3, Table
from synth.ptx.kernel import Kernel

STEP_SHIFT = 8
"""A spread sample's block `i` stands for the original's `i * step >> STEP_SHIFT`."""


@dataclass(frozen=True)
class Place:
    """An offset in the proxy's one allocation, its arena; or in a constant variable."""

    offset: int
    symbol: str | None = None


@dataclass(frozen=True)
class Upload:
    """Draws a table's values on the host, as `tables.py` does, and copies them to the device."""

    place: Place
    table: Table
    seed: int
    pointer_shift: int = 0
    """A pointer that is not null gains this and the arena's address."""


@dataclass(frozen=True)
class Warm:
    """Copies part of the arena to the host, which leaves it in L2 and costs no cycles."""

    offset: int
    size: int


@dataclass(frozen=True)
class BlockSample:
    """Whole waves of a grid's blocks, launched as a one-dimensional grid."""

    waves: int
    other_waves: int = 0
    """The size of the run that this one is paired with to extrapolate, if there is one."""
    remainder: bool = False
    """Adds as many blocks as the original has in its last, partial wave."""
    step_offset: int | None = None
    """Where the parameters take the step, as u32, if the blocks are spread over the grid."""

    def blocks(self, total: int, wave: int, waves: int | None = None) -> int:
        return min(total, (waves or self.waves) * wave + (total % wave if self.remainder else 0))

    def step(self, total: int, wave: int) -> int:
        return (total << STEP_SHIFT) // self.blocks(total, wave)

    def weight(self, total: int, wave: int) -> float:
        """This run's part in the straight line through both sizes, at the original's size."""
        own = self.blocks(total, wave)
        if not self.other_waves:
            return total / own
        other = self.blocks(total, wave, self.other_waves)
        return (total - other) / (own - other) if own != other else total / own / 2


@dataclass(frozen=True)
class Run:
    kernel: Kernel
    registers: int
    """The original's, which set the occupancy that the proxy must keep."""
    grid: Dim3
    block: Dim3
    dynamic_shared_bytes: int
    params: bytes
    pointers: tuple[tuple[int, int], ...]
    """Offsets in the parameters, each with the offset in the arena that it points to."""
    sample: BlockSample | None = None
    factor: float = 0.0
    """Each launch's weight, before the sample's own. Zero for warm-up."""
    repeats: int = 1

    @property
    def total_blocks(self) -> int:
        return math.prod(self.grid)


type Step = Upload | Warm | Run


@dataclass(frozen=True)
class Script:
    """Kernels have distinct names, and name no global variable. The arena starts as zeros."""

    arena_bytes: int
    steps: tuple[Step, ...]

    @property
    def kernels(self) -> list[Kernel]:
        return list(dict.fromkeys(step.kernel for step in self.steps if isinstance(step, Run)))
