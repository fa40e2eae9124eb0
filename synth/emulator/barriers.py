"""A block's barriers. Warps are counted, not threads, and a warp that has ended is not awaited."""

from synth.emulator import paths
from synth.emulator.state import (
    LANES,
    OP_BYTES,
    WAITING,
    Barrier,
    block_at,
    context_at,
    op_at,
    register_at,
)
from synth.jit import Array, Record, inlined, internal, popcount


@inlined
def arrive(warp: Record) -> None:
    block, number = block_at(warp.block), warp.barrier_id
    block.arrived[number] += 1
    block.expected[number] = (warp.barrier_threads + LANES - 1) // LANES
    block.yes[number] += popcount(warp.barrier_votes & warp.barrier_lanes)
    block.no[number] += popcount(~warp.barrier_votes & warp.barrier_lanes)
    warp.state = WAITING
    if _barrier_op(warp).barrier == Barrier.ARRIVE:
        paths.leave_barrier(warp)


@inlined
def _barrier_op(warp: Record) -> Record:
    return op_at(context_at(warp.context).ops + warp.barrier_pc * OP_BYTES)


@inlined
def _deliver_reduction(warp: Record, yes: int, no: int) -> None:
    op = _barrier_op(warp)
    result = register_at(warp.registers + op.operands[0]).lanes
    if op.barrier == Barrier.COUNT:
        for lane in range(LANES):
            if warp.barrier_lanes >> lane & 1:
                result[lane] = yes
    elif op.barrier == Barrier.ALL or op.barrier == Barrier.ANY:
        holds = no == 0 if op.barrier == Barrier.ALL else yes > 0
        result[0] = result[0] | warp.barrier_lanes if holds else result[0] & ~warp.barrier_lanes


@internal
def release_if_full(warps: Array, first: int, number: int) -> bool:
    """Wakes the warps at a barrier of the block whose warps begin at `first`."""
    block = block_at(warps[first].block)
    needed = block.expected[number] if block.expected[number] else block.live_warps
    if not 0 < needed <= block.arrived[number]:
        return False
    for index in range(first, first + context_at(warps[first].context).warps):
        warp = warps[index]
        if warp.state == WAITING and warp.barrier_id == number:
            _deliver_reduction(warp, block.yes[number], block.no[number])
            paths.leave_barrier(warp)
    block.arrived[number] = block.yes[number] = block.no[number] = 0
    return True
