"""When each register of a warp is ready, and so when its next instruction can issue."""

from synth.jit import Record, inlined, internal
from synth.timing.layout import (
    FENCE,
    OPERAND_GROUP,
    as_block,
    as_instruction,
    as_sm,
    as_sub_core,
    operand_at,
    word_at,
)
from synth.timing.moments import MEMORY, UNKNOWN, cycle_of, moment
from synth.timing.pointers import NULL
from synth.timing.wheel import wake

# Every instruction waits for the first register, which atomics write. None waits for the second.
WHOLE_WARP_REGISTER, DISCARD_REGISTER = range(RESERVED_REGISTERS := 2)

FINISHED, RUNNING, AT_BARRIER, DRAINING = range(4)


@inlined
def update_seat(warp: Record) -> int:
    """Tells the scheduler, and returns, the moment when the next instruction has its operands."""
    instruction = as_instruction(warp.instruction)
    ready: int = warp.not_before
    for group in range(instruction.operand_groups):
        for place in range(OPERAND_GROUP):
            operand = operand_at(instruction.operands, group * OPERAND_GROUP + place)
            ready = max(ready, word_at(warp.scoreboard, operand.register).value)
    if instruction.kind == FENCE:
        ready = UNKNOWN if warp.loads else max(ready, moment(warp.last_result, MEMORY))
    seat = as_sub_core(warp.sub_core).seat[warp.seat]
    seat.ready = ready
    seat.unit = instruction.unit
    return ready


@inlined
def set_results(warp: Record, instruction: Record, when: int) -> None:
    word_at(warp.scoreboard, instruction.result).value = when
    for place in range(1, instruction.results):
        word_at(warp.scoreboard, operand_at(instruction.operands, place).register).value = when


@inlined
def reschedule(machine: Record, warp: Record) -> None:
    ready = update_seat(warp)
    if ready < UNKNOWN:
        wake(machine, as_sub_core(warp.sub_core).alarm, max(cycle_of(ready), machine.now + 1))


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
        wake(machine, as_sm(warp.sm).dispatch_alarm, block.finished)


@internal
def _finish_load(machine: Record, warp: Record, instruction: Record, when: int) -> None:
    set_results(warp, instruction, when)
    warp.last_result = max(warp.last_result, cycle_of(when))
    warp.loads -= 1
    if warp.instruction == NULL:
        finish_if_drained(machine, warp)
    elif as_sub_core(warp.sub_core).seat[warp.seat].ready >= UNKNOWN:
        reschedule(machine, warp)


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
