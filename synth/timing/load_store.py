"""An SM's load/store unit. It takes one instruction at a time, from any sub-core."""

from synth.jit import Record, inlined, internal
from synth.timing import l1, seats
from synth.timing.coalescer import read_access
from synth.timing.layout import (
    ACCESS_QUEUE,
    CONSTANT_SPACE,
    FENCE,
    MAX_WAITING_ACCESSES,
    MEMORY_UNIT,
    SHARED_SPACE,
    UNITS,
    WRITE,
    as_instruction,
    as_sub_core,
    as_warp,
)
from synth.timing.moments import MEMORY, MEMORY_BUSY, UNKNOWN, moment
from synth.timing.pipelines import collect_operands
from synth.timing.pointers import address_of
from synth.timing.scoreboard import acknowledge, deliver, set_results


@inlined
def _leave_sub_core(sm: Record, sub_core: Record, instruction: Record, issued: int) -> None:
    start = max(collect_operands(sm, sub_core, instruction, issued), sm.load_store_cycle)
    sub_core.pipelines[MEMORY_UNIT].last_start = start
    sm.load_store_cycle = start + 1


@inlined
def _is_store(instruction: Record) -> bool:
    return bool(instruction.kind == WRITE or instruction.kind == FENCE)


@inlined
def _serve_on_chip(machine: Record, sm: Record, instruction: Record, access: Record) -> int:
    """Gives when it is done. Shared memory takes a cycle a bank conflict. Constants always hit."""
    is_shared = access.space == SHARED_SPACE
    sm.load_store_cycle += max(access.shared_cycles - 1, 0) if is_shared else 0
    if instruction.kind == FENCE:
        l1.invalidate(machine, sm)
    latency = machine.shared_latency + 1 if is_shared and not _is_store(instruction) else 0
    done: int = sm.load_store_cycle + latency
    return done


@inlined
def _finish_at_once(machine: Record, sm: Record, warp: Record, access: Record) -> None:
    """Most accesses stay on chip and find the unit free, so they need not be tracked."""
    instruction = as_instruction(warp.instruction)
    _leave_sub_core(sm, as_sub_core(warp.sub_core), instruction, machine.now)
    done = _serve_on_chip(machine, sm, instruction, access)
    if _is_store(instruction):
        warp.last_store = max(warp.last_store, done)
    else:
        set_results(warp, instruction, moment(done, MEMORY))
        warp.last_result = max(warp.last_result, done)


@inlined
def submit(machine: Record, sm: Record, warp: Record, instruction: Record) -> None:
    if sm.accesses_done == sm.accesses_issued:
        sm.accesses_done = sm.accesses_started = sm.accesses_issued = 0
    access = sm.accesses[sm.accesses_issued & (ACCESS_QUEUE - 1)]
    access.space = CONSTANT_SPACE
    if instruction.has_addresses:
        read_access(machine, warp, instruction, access)
    if sm.accesses_issued == 0 and access.sectors.count == 0:
        _finish_at_once(machine, sm, warp, access)
        return
    access.warp, access.instruction = address_of(warp), address_of(instruction)
    access.issued = machine.now
    parts = max(access.sectors.count, 1)
    if _is_store(instruction):
        warp.stores += parts
    else:
        warp.loads += 1
        set_results(warp, instruction, parts * UNKNOWN)
    as_sub_core(warp.sub_core).waiting_accesses += 1
    sm.accesses_issued += 1
    if sm.accesses_issued == 1:
        run_load_store(machine, sm)


@inlined
def _start(machine: Record, sm: Record, access: Record) -> None:
    warp, instruction = as_warp(access.warp), as_instruction(access.instruction)
    sub_core = as_sub_core(warp.sub_core)
    _leave_sub_core(sm, sub_core, instruction, access.issued)
    if sub_core.waiting_accesses == MAX_WAITING_ACCESSES:
        for unit in range(UNITS):
            seats.hold_port(sub_core, unit, moment(machine.now, MEMORY_BUSY))
    sub_core.waiting_accesses -= 1
    if machine.is_catching_up:
        seats.survey(machine, sub_core)
    if access.sectors.count == 0:
        done = _serve_on_chip(machine, sm, instruction, access)
        if _is_store(instruction):
            acknowledge(machine, warp, done)
        else:
            deliver(machine, warp, instruction, done)


@inlined
def _dispatch(machine: Record, sm: Record) -> bool:
    """Moves the oldest access on as far as it can go. False if it did not move."""
    if sm.accesses_done == sm.accesses_issued:
        return False
    access = sm.accesses[sm.accesses_done & (ACCESS_QUEUE - 1)]
    sectors = access.sectors.count
    if sm.accesses_started == sm.accesses_done:
        sm.accesses_started += 1
        _start(machine, sm, access)
    while access.sectors.count and l1.accept(machine, sm, access.sectors):
        pass
    sm.accesses_done += access.sectors.count == 0
    return bool(sectors == 0 or access.sectors.count < sectors)


@internal
def run_load_store(machine: Record, sm: Record) -> None:
    """Dispatch and the banks each make way for the other, so they take turns until both stop."""
    has_looked_up = False
    while _dispatch(machine, sm) or not has_looked_up:
        l1.run_banks(machine, sm)
        has_looked_up = True


@inlined
def catch_up(machine: Record, sm: Record) -> None:
    """Goes on with whatever could not be finished when it issued."""
    machine.is_catching_up = True
    run_load_store(machine, sm)
    machine.is_catching_up = False
