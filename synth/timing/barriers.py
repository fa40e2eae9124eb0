"""When a block's barriers open. They count warps, and do not await one that has exited."""

from synth.emulator.state import BARRIERS
from synth.jit import Record, inlined, internal
from synth.timing.layout import as_block, warp_at
from synth.timing.scoreboard import AT_BARRIER, RUNNING


@internal
def _open_if_full(machine: Record, block: Record, number: int) -> bool:
    barrier = block.barriers[number]
    if not 0 < (barrier.expected if barrier.expected else block.running_warps) <= barrier.arrived:
        return False
    barrier.arrived = 0
    for index in range(machine.grid.warps_per_block):
        warp = warp_at(block.warps, index)
        if warp.phase == AT_BARRIER and warp.barrier == number:
            warp.phase = RUNNING
    return True


@inlined
def arrive(machine: Record, warp: Record, number: int, expected: int, waits: bool) -> bool:
    """True if the barrier opened. `expected` is zero for the whole block."""
    block = as_block(warp.block)
    block.barriers[number].arrived += 1
    block.barriers[number].expected = expected
    if waits:
        warp.phase, warp.barrier = AT_BARRIER, number
    return _open_if_full(machine, block, number)


@inlined
def leave(machine: Record, warp: Record) -> bool:
    """True if the warp's exit opened a barrier."""
    block, opened = as_block(warp.block), False
    block.running_warps -= 1
    for number in range(BARRIERS):
        if block.barriers[number].arrived:
            opened |= _open_if_full(machine, block, number)
    return opened


@inlined
def reset(block: Record, warps: int) -> None:
    block.running_warps = warps
    for number in range(BARRIERS):
        block.barriers[number].arrived = 0
