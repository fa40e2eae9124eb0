"""Starts blocks, and runs a warp for one chunk. Every engine drives warps through these."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import intrinsic

from synth.emulator import barriers, paths
from synth.emulator.bounds import check_addresses
from synth.emulator.handler import SIGNATURE
from synth.emulator.paths import JOIN, MASK, PC, STATUS
from synth.emulator.state import (
    ARRIVING,
    BARRIERS,
    CHUNK_ACCESSES,
    CHUNK_STEPS,
    DONE,
    EXECUTED,
    EXITING,
    FAULTED,
    LANES,
    OP_BYTES,
    READY,
    REGISTER_BYTES,
    REMEMBERED_POLLS,
    Fault,
    Stop,
    block_at,
    byte_at,
    context_at,
    op_at,
    register_at,
)
from synth.jit import Array, Record, inlined, internal

# After this many polls that saw nothing change, a path gives way to another of its warp;
# after the second number, to lanes that were waiting to reconverge as well.
_SPINS_TO_YIELD = 4
_SPINS_TO_SCATTER = 64
# A spin can see changes and still be waiting for a lane of its own warp.
_POLLS_TO_YIELD = 1 << 10
_POLLS_TO_SCATTER = 1 << 14


def _call_typer(_context: Any, values: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
        handler, *passed = (builder.extract_value(packed[0], n) for n in range(len(values)))
        arguments = []
        for value, wanted in zip(passed, SIGNATURE.args, strict=True):
            if value.type.is_pointer:
                arguments.append(builder.bitcast(value, wanted))
            else:
                convert = builder.inttoptr if wanted.is_pointer else builder.trunc
                arguments.append(convert(value, wanted))
        return builder.call(builder.inttoptr(handler, SIGNATURE.as_pointer()), arguments)

    return numba.int32(values), generate


_call_handler = cast(Callable[..., int], intrinsic(_call_typer))


@internal
def start_block(warps: Array, slot: int, block_index: int) -> None:
    context = context_at(warps[0].context)
    first = slot * context.warps
    block = block_at(warps[first].block)
    block.index, block.live_warps = block_index, context.warps
    for number in range(BARRIERS):
        block.arrived[number] = block.yes[number] = block.no[number] = 0
    shared = warps[first].shared
    for offset in range(context.shared_bytes):
        byte_at(shared + offset).value = 0
    row, x = divmod(block_index, context.grid[0])
    z, y = divmod(row, context.grid[1])
    for index in range(context.warps):
        warp = warps[first + index]
        _preset_registers(context, warp, index, (x, y, z, block_index % context.sm_count))
        warp.state, warp.live = READY, (1 << min(LANES, context.threads - index * LANES)) - 1
        warp.path = warp.path_count = warp.scattered = warp.spins = warp.cleared = 0
        warp.step_count = warp.access_count = warp.barrier_lanes = warp.polls_apart = 0
        warp.copies = warp.groups = 0
        paths.push(warp, 0, warp.live, paths.NO_JOIN)


@inlined
def _preset_registers(context: Record, warp: Record, index: int, ids: tuple[int, ...]) -> None:
    presets = context.presets + index * context.preset_count * REGISTER_BYTES
    for offset in range(0, context.preset_count * REGISTER_BYTES, REGISTER_BYTES):
        register, preset = register_at(warp.registers + offset), register_at(presets + offset)
        for lane in range(LANES):
            register.lanes[lane] = preset.lanes[lane]
    for axis in range(4):
        if context.block_id_offsets[axis] >= 0:
            register = register_at(warp.registers + context.block_id_offsets[axis])
            for lane in range(LANES):
                register.lanes[lane] = ids[axis]


@internal
def advance(warp: Record) -> None:
    """Runs a READY warp until its trace is full, or until it ends, polls or meets a barrier."""
    ops = context_at(warp.context).ops
    warp.clock += warp.step_count
    warp.step_count = warp.access_count = 0
    while warp.step_count < CHUNK_STEPS and warp.access_count < CHUNK_ACCESSES:
        path = warp.paths[warp.path]
        start, last = ops + path[PC] * OP_BYTES, ops + path[JOIN] * OP_BYTES
        step = numba.int64(warp.step_count)
        stop = _call_handler(
            (op_at(start).handler, start, warp, warp.registers, path[MASK], step, last)
        )
        path[PC] = warp.pc
        if not _resume(warp, op_at(ops + warp.pc * OP_BYTES), stop):
            return


@inlined
def _resume(warp: Record, op: Record, stop: int) -> bool:
    """Deals with what stopped the handlers. False if the chunk ends here."""
    path = warp.paths[warp.path]
    executed = warp.steps[max(warp.step_count - 1, 0), EXECUTED]
    if stop == Stop.UNCHECKED_ADDRESS:
        accessing = numba.int64(warp.in_bounds)
        check_addresses(warp, op, accessing)
        warp.cleared = _still_doubtful(warp, op, accessing)
        return bool(warp.state != FAULTED)
    if stop == Stop.BAD_COPY:
        warp.state, warp.fault = FAULTED, Fault.BAD_COPY.value
        return False
    if stop == Stop.TRAPPED or (stop == Stop.BARRIER and warp.barrier_id >= BARRIERS):
        warp.state = FAULTED
        warp.fault = Fault.TRAP.value if stop == Stop.TRAPPED else Fault.BAD_BARRIER.value
        return False
    if stop == Stop.DIVERGED:
        warp.polls_apart *= warp.path_count > 1
        paths.diverge(warp, executed, op.pc + op.offset // OP_BYTES, op.join)
    elif stop == Stop.EXITED:
        path[PC] += 1
        paths.retire_lanes(warp, executed)
    elif stop == Stop.BARRIER:
        path[PC] += 1
        path[STATUS] = paths.AT_BARRIER
        warp.barrier_pc = op.pc
        warp.barrier_lanes |= executed
    elif stop == Stop.MISSING_LANES:
        path[STATUS] = paths.AT_COLLECTIVE
        if warp.scattered:
            paths.scatter(warp)
        paths.merge(warp, paths.AT_COLLECTIVE)
    elif path[PC] != path[JOIN]:
        if stop == Stop.POLLED and warp.path_count > 1:
            _yield_if_spinning(warp, op_at(context_at(warp.context).ops + (op.pc - 1) * OP_BYTES))
        return False
    if not paths.choose(warp):
        warp.state = ARRIVING if warp.path_count else EXITING
        return False
    return stop != Stop.POLLED


@inlined
def _still_doubtful(warp: Record, op: Record, executed: int) -> bool:
    """Whether the handler will ask again, and so consume the driver's answer."""
    for lane in range(LANES):
        offset = warp.addresses[warp.access_count, lane] - op.low
        if executed >> lane & 1 and not 0 <= offset < op.span:
            return True
    return False


@internal
def _yield_if_spinning(warp: Record, poll: Record) -> None:
    seen = 0
    for part in range(max(poll.size // 4, 1)):
        result = register_at(warp.registers + poll.operands[0] + part * REGISTER_BYTES)
        for lane in range(LANES * min(poll.size, 4) // 4):
            seen += result.lanes[lane]
    memory = poll.pc % REMEMBERED_POLLS
    warp.spins = warp.spins + 1 if warp.polled[memory] == seen else 0
    warp.polled[memory] = seen
    warp.polls_apart += 1
    if warp.spins == _SPINS_TO_SCATTER or warp.polls_apart == _POLLS_TO_SCATTER:
        warp.spins = warp.polls_apart = 0
        paths.scatter(warp)
        paths.choose(warp)
    elif (
        warp.spins and not warp.spins % _SPINS_TO_YIELD
    ) or not warp.polls_apart % _POLLS_TO_YIELD:
        other = paths.topmost(warp, paths.RUNNABLE, warp.path)
        if other >= 0 and warp.paths[other, PC] != warp.paths[other, JOIN]:
            warp.path = other
        else:
            paths.choose(warp)


@internal
def settle(warps: Array, index: int) -> bool:
    """Completes the barrier or exit that ended a chunk. True if waiting warps became READY."""
    warp = warps[index]
    if warp.state != ARRIVING and warp.state != EXITING:
        return False
    first = index - index % context_at(warp.context).warps
    if warp.state == ARRIVING:
        barriers.arrive(warp)
        return barriers.release_if_full(warps, first, warp.barrier_id)
    block = block_at(warp.block)
    warp.state = DONE
    block.live_warps -= 1
    released = False
    for number in range(BARRIERS):
        if block.arrived[number]:
            released |= barriers.release_if_full(warps, first, number)
    return released
