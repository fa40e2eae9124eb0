"""When each register of a warp is ready, and so when its next instruction can issue."""

from synth.jit import Record, inlined, internal
from synth.timing import seats
from synth.timing.layout import (
    FENCE,
    USUAL_OPERANDS,
    as_block,
    as_instruction,
    as_sm,
    as_sub_core,
    operand_at,
    word_at,
)
from synth.timing.moments import MEMORY, UNKNOWN, cycle_of, moment
from synth.timing.pointers import NULL

# Every instruction waits for the first register, which atomics write. None waits for the second.
WHOLE_WARP_REGISTER, DISCARD_REGISTER = range(RESERVED_REGISTERS := 2)

FINISHED, RUNNING, AT_BARRIER, DRAINING = range(4)


@inlined
def update_seat(machine: Record, sub_core: Record, warp: Record) -> None:
    """Tells the scheduler the moment when the warp's next instruction has its operands."""
    instruction = as_instruction(warp.instruction)
    ready = max(warp.not_before, word_at(warp.scoreboard, WHOLE_WARP_REGISTER).value)
    for place in range(USUAL_OPERANDS):
        ready = max(ready, word_at(warp.scoreboard, instruction.usual_operands[place]).value)
    if instruction.is_unusual:
        for place in range(USUAL_OPERANDS, instruction.operand_count):
            operand = operand_at(instruction.operands, place)
            ready = max(ready, word_at(warp.scoreboard, operand.register).value)
        if instruction.kind == FENCE:
            ready = UNKNOWN if warp.loads else max(ready, moment(warp.last_result, MEMORY))
    warp.awaits_load = ready >= UNKNOWN
    seats.sit(machine, sub_core, warp.seat, instruction.unit, ready)


@inlined
def set_results(warp: Record, instruction: Record, when: int) -> None:
    word_at(warp.scoreboard, instruction.result).value = when
    if instruction.is_unusual:
        for place in range(1, instruction.results):
            word_at(warp.scoreboard, operand_at(instruction.operands, place).register).value = when


@internal
def finish_if_drained(machine: Record, warp: Record) -> None:
    """A warp that has exited holds its block until its loads return and its stores are answered."""
    if warp.phase != DRAINING or warp.loads or warp.stores:
        return
    warp.phase = FINISHED
    block = as_block(warp.block)
    finished = max(warp.last_result, warp.last_store, machine.now + 1)
    machine.counters.warp_cycles += finished - block.started
    block.finished = max(block.finished, finished)
    block.live_warps -= 1
    if block.live_warps == 0:
        sm = as_sm(warp.sm)
        sm.dispatch_due = min(sm.dispatch_due, block.finished)


@internal
def _finish_load(machine: Record, warp: Record, instruction: Record, when: int) -> None:
    set_results(warp, instruction, when)
    warp.last_result = max(warp.last_result, cycle_of(when))
    warp.loads -= 1
    if warp.instruction == NULL:
        finish_if_drained(machine, warp)
    elif warp.awaits_load:
        warp.not_before = max(warp.not_before, moment(machine.now, MEMORY))
        update_seat(machine, as_sub_core(warp.sub_core), warp)


@inlined
def deliver(machine: Record, warp: Record, instruction: Record, cycle: int) -> None:
    """One part of a load reaches its register at `cycle`."""
    register = word_at(warp.scoreboard, instruction.result)
    still_unknown = (register.value & -UNKNOWN) - UNKNOWN
    register.value = still_unknown + max(register.value & (UNKNOWN - 1), moment(cycle, MEMORY))
    if still_unknown == 0:
        _finish_load(machine, warp, instruction, register.value)


@inlined
def acknowledge(machine: Record, warp: Record, cycle: int) -> None:
    """One part of a store is complete at `cycle`."""
    warp.stores -= 1
    warp.last_store = max(warp.last_store, cycle)
    if warp.phase == DRAINING:
        finish_if_drained(machine, warp)
