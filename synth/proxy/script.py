"""A proxy as a list of steps. The search performs it directly, and the emitters print it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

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


class Wave(NamedTuple):
    """The blocks that a machine holds at once."""

    sms: int
    per_sm: int

    @property
    def blocks(self) -> int:
        return self.sms * self.per_sm


class Sampled(NamedTuple):
    """A sample of a grid, on one machine."""

    blocks: int
    """Those that it stands for. On one SM, only that SM's share of them runs."""
    launched: int
    step: int
    weight: float
    """Its part in the straight line through both sizes, at the original's size."""
    scale: float
    """What takes its counts, though not its cycles, from one SM to all."""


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
    one_sm_offset: int | None = None
    """If one SM runs it, where they take the SMs, the blocks it holds and those it runs."""
    sleepers_offset: int | None = None
    """If a wave of sleepers goes first, where they take its size."""

    def on(self, total: int, wave: Wave) -> Sampled:
        """`templates/proxy/perform.c.j2` does the same for the machine that it finds."""
        # One SM's time goes by the blocks that the busiest SM gets.
        unit = 1 if self.one_sm_offset is None else wave.sms
        units, per_wave = -(-total // unit), wave.blocks // unit
        own, other = (
            min(units, waves * per_wave + (units % per_wave if self.remainder else 0))
            for waves in (self.waves, self.other_waves)
        )
        weight = units / own
        if self.other_waves:
            weight = (units - other) / (own - other) if own != other else weight / 2
        blocks = min(own * unit, total)
        launched = blocks if self.one_sm_offset is None else (min(own, per_wave) - 1) * unit + 1
        if self.sleepers_offset is not None and max(own, other) < units:
            launched += wave.blocks
        return Sampled(blocks, launched, (total << STEP_SHIFT) // blocks, weight, total / units)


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
    longer: dict[int, tuple[Step, ...]] = field(default_factory=dict)
    """The steps to take instead, by length factor."""

    @property
    def lengths(self) -> dict[int, tuple[Step, ...]]:
        return {1: self.steps} | self.longer

    @property
    def every_step(self) -> list[Step]:
        return [step for steps in self.lengths.values() for step in steps]

    @property
    def kernels(self) -> list[Kernel]:
        return list(dict.fromkeys(step.kernel for step in self.every_step if isinstance(step, Run)))
