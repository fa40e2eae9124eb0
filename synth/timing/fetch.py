"""Feeds each warp its next instruction from its trace."""

from synth.jit import Record, inlined, internal
from synth.timing import barriers, seats, trace
from synth.timing.layout import as_block, as_sub_core, instruction_at, warp_at
from synth.timing.moments import BARRIER, BRANCH, DEPENDENCY, moment
from synth.timing.pointers import NULL, address_of
from synth.timing.scoreboard import DRAINING, RUNNING, finish_if_drained, update_seat
from synth.timing.tracer import extend_trace


@inlined
def _begin_run(machine: Record, warp: Record, pc: int, count: int) -> None:
    warp.instruction = address_of(instruction_at(machine.grid.instructions, pc))
    warp.run_left = count


@internal
def _next_run(machine: Record, warp: Record) -> bool:
    """Reads on to the next instruction, if the warp can go on. True if other warps now can."""
    warp.instruction, released = NULL, False
    while warp.phase == RUNNING:
        if trace.is_empty(warp.trace):
            released |= extend_trace(machine, warp)
            if trace.is_empty(warp.trace):
                break
        kind, subject, count = trace.fields(trace.take(machine, warp.trace))
        if kind == trace.RUN:
            _begin_run(machine, warp, subject, count)
            return released
        if kind == trace.EXIT:
            warp.phase = DRAINING
            released |= barriers.leave(machine, warp)
            finish_if_drained(machine, warp)
        else:
            released |= barriers.arrive(machine, warp, subject, count, kind == trace.SYNC)
    seats.vacate(as_sub_core(warp.sub_core), warp.seat)
    return released


@internal
def resume_block(machine: Record, block: Record, when: int) -> None:
    """Restarts those of a block's warps that have no instruction and are free to run."""
    released = True
    while released:
        released = False
        for index in range(machine.grid.warps_per_block):
            warp = warp_at(block.warps, index)
            if warp.phase == RUNNING and warp.instruction == NULL:
                released |= _next_run(machine, warp)
                if warp.instruction != NULL:
                    warp.not_before = when
                    update_seat(machine, as_sub_core(warp.sub_core), warp)


@inlined
def fetch_next(machine: Record, sub_core: Record, warp: Record) -> None:
    following = address_of(instruction_at(warp.instruction, 1))
    warp.instruction = following
    warp.run_left -= 1
    if warp.run_left == 0:
        if _next_run(machine, warp):
            was_idle = warp.instruction == NULL
            resume_block(machine, as_block(warp.block), moment(machine.now + 1, BARRIER))
            if was_idle:
                return
        if warp.instruction == NULL:
            return
    # Fetch runs straight on, so a jump costs a cycle to refill the instruction buffer.
    jumped = warp.instruction != following
    warp.not_before = moment(machine.now + 1 + jumped, BRANCH if jumped else DEPENDENCY)
    update_seat(machine, sub_core, warp)
