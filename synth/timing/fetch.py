"""Feeds each warp its next instruction, pulling a chunk at a time from the emulator."""

from synth.emulator.state import DONE, FAULTED, PC, READY
from synth.emulator.warps import advance, settle
from synth.jit import Array, Record, inlined, internal
from synth.timing.layout import as_block, as_sub_core, instruction_at, warp_at
from synth.timing.moments import BARRIER, BRANCH, DEPENDENCY, UNKNOWN, moment
from synth.timing.pointers import NULL, address_of, prefetch
from synth.timing.scoreboard import DRAINING, RUNNING, finish_if_drained, reschedule, update_seat

_HOST_LINE_BYTES = 64


@inlined
def _decode(machine: Record, warp: Record, emulated: Record) -> None:
    instruction = instruction_at(machine.grid.instructions, emulated.steps[warp.step, PC])
    warp.instruction = address_of(instruction)
    if instruction.has_addresses:
        # Hundreds of warps take turns, so their addresses have left the host's cache.
        row = emulated.addresses[warp.access]
        for offset in range(0, row.size * row.itemsize, _HOST_LINE_BYTES):
            prefetch(row.ctypes.data + offset)


@internal
def _pull_chunk(machine: Record, warp: Record, emulated_warps: Array) -> bool:
    """Ends one chunk and begins the next, if the warp can run. True if that opened a barrier."""
    emulated = emulated_warps[warp.index]
    warp.instruction, warp.step, warp.access = NULL, 0, 0
    as_sub_core(warp.sub_core).seat[warp.seat].ready = UNKNOWN
    released = False
    while True:
        released |= settle(emulated_warps, warp.index)
        if emulated.state != READY:
            break
        advance(emulated)
        if emulated.step_count and emulated.state != FAULTED:
            _decode(machine, warp, emulated)
            return released
    if emulated.state == FAULTED:
        machine.grid.faulted_warp = warp.index
        machine.grid.pause_at = 0
    elif emulated.state == DONE:
        warp.phase = DRAINING
        finish_if_drained(machine, warp)
    return released


@internal
def resume_block(machine: Record, block: Record, emulated_warps: Array, when: int) -> None:
    """Restarts those of a block's warps that have no instruction and are free to run."""
    released = True
    while released:
        released = False
        for index in range(machine.grid.warps_per_block):
            warp = warp_at(block.warps, index)
            if warp.phase == RUNNING and warp.instruction == NULL:
                released |= _pull_chunk(machine, warp, emulated_warps)
                if warp.instruction != NULL:
                    warp.not_before = when
                    reschedule(machine, warp)


@inlined
def fetch_next(machine: Record, warp: Record, emulated_warps: Array) -> None:
    emulated = emulated_warps[warp.index]
    following = address_of(instruction_at(warp.instruction, 1))
    warp.step += 1
    if warp.step < emulated.step_count:
        _decode(machine, warp, emulated)
    else:
        if _pull_chunk(machine, warp, emulated_warps):
            when = moment(machine.now + 1, BARRIER)
            resume_block(machine, as_block(warp.block), emulated_warps, when)
        if warp.instruction == NULL:
            return
    # Fetch runs straight on, so a jump costs a cycle to refill the instruction buffer.
    jumped = warp.instruction != following
    warp.not_before = moment(machine.now + 1 + jumped, BRANCH if jumped else DEPENDENCY)
    update_seat(warp)
