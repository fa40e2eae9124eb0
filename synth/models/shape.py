"""How a stratum's mean launch lies on a machine."""

import math
from dataclasses import dataclass

from synth.errors import LaunchError
from synth.gpus import Gpu, blocks_per_sm, l1_bytes
from synth.gpus.granules import WARP_SIZE
from synth.profile.schema import KernelProfile, Stratum


@dataclass(frozen=True)
class Shape:
    blocks: float
    block: tuple[int, int, int]
    is_row: bool
    """The grid has one dimension."""
    warps: int
    """In one block."""
    sms: int
    """Those that get a block."""
    turns: int
    """The blocks that the busiest SM runs."""
    resident: int
    """The blocks that it holds at once."""
    l1_bytes: int
    spread: float
    """The deviation of the blocks' work, over its mean."""

    @property
    def busy_sms(self) -> float:
        """How many SMs as busy as the busiest would run the launch."""
        return min(self.blocks / self.turns, self.sms)


def shape_of(kernel: KernelProfile, stratum: Stratum, gpu: Gpu, sms: int) -> Shape:
    call = stratum.samples[0].call
    threads, shared = math.prod(call.block), kernel.shared_bytes + call.dynamic_shared_bytes
    fitting = blocks_per_sm(gpu, threads, kernel.registers, shared)
    if not fitting:
        raise LaunchError(
            f"kernel {kernel.name}: a block of {threads} threads, with {kernel.registers} "
            f"registers each and {shared:,} bytes of shared memory, does not fit an SM of "
            f"{gpu.name}"
        )
    blocks = max(stratum.blocks / stratum.launches, 1)
    turns = math.ceil(round(blocks) / sms)
    spread = stratum.block_work.deviation / stratum.block_work.mean
    if turns > fitting and (blocks / sms) % 1 and (blocks / sms) % 1 < min(spread, 0.5):
        # Where blocks differ, the few that are left over go to SMs that had short ones.
        turns -= 1
    resident = min(fitting, turns)
    return Shape(
        blocks=blocks,
        block=call.block,
        is_row=call.grid[1:] == (1, 1),
        warps=-(-threads // WARP_SIZE),
        sms=min(sms, round(blocks)),
        turns=turns,
        resident=resident,
        l1_bytes=l1_bytes(gpu, resident * shared),
        spread=spread,
    )
