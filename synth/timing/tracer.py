"""Runs the emulator ahead of the clock, and writes what each warp did into its trace.

A block that waits for no other runs a bounded way ahead, often to its end, and then the next block
reuses its registers while they are in the host's cache. A kernel that polls memory runs one chunk
at a time, when the clock gets there, so that its spins follow simulated time.
"""

from numba import int64

from synth.emulator import state
from synth.emulator.warps import advance, settle, start_block
from synth.jit import Array, Record, inlined, internal, popcount
from synth.timing import trace
from synth.timing.coalescer import trace_access
from synth.timing.copies import version_to_issue
from synth.timing.layout import ARRIVAL, as_block, instruction_at, warp_at, word_at
from synth.timing.pointers import NULL, address_of, record_array

_emulated_warps = record_array(state.WARP)


@inlined
def _trace_step(machine: Record, warp: Record, emulated: Record, step: int, accesses: int) -> int:
    """Takes and gives the count of the chunk's accesses so far."""
    instruction = instruction_at(machine.grid.instructions, int64(emulated.steps[step, state.PC]))
    lanes = int64(emulated.steps[step, state.EXECUTED])
    instruction.executed += popcount(lanes)
    machine.counters.active_lanes += popcount(emulated.steps[step, state.ACTIVE])
    if instruction.has_addresses:
        trace_access(machine, warp, instruction, emulated.addresses[accesses], lanes)
        accesses += 1
    return accesses


@inlined
def _trace_steps(machine: Record, warp: Record, emulated: Record) -> None:
    step = accesses = 0
    while step < emulated.step_count:
        first_step, first_pc = step, int64(emulated.steps[step, state.PC])
        run = trace.append(machine, warp.trace, 0)
        pc = first_pc
        while step < emulated.step_count and emulated.steps[step, state.PC] == pc:
            accesses = _trace_step(machine, warp, emulated, step, accesses)
            step += 1
            pc += 1
        run.value = trace.entry(trace.RUN, first_pc, step - first_step)
    machine.counters.warp_instructions += step


@internal
def _trace_steps_with_copies(machine: Record, warp: Record, emulated: Record) -> None:
    """A run here is of the instructions that are issued, which for some are other versions."""
    accesses, first, following = 0, -1, -1
    run = word_at(machine.fresh_page, 0)
    for step in range(emulated.step_count):
        issued = version_to_issue(emulated, int64(emulated.steps[step, state.PC]))
        if issued != following:
            first, run = issued, trace.append(machine, warp.trace, 0)
        following = issued + 1
        run.value = trace.entry(trace.RUN, first, following - first)
        accesses = _trace_step(machine, warp, emulated, step, accesses)
    machine.counters.warp_instructions += emulated.step_count


@inlined
def _trace_ending(machine: Record, warp: Record, emulated: Record) -> None:
    if emulated.state == state.ARRIVING:
        goes_on = instruction_at(machine.grid.instructions, emulated.barrier_pc).kind == ARRIVAL
        warps = (int64(emulated.barrier_threads) + state.LANES - 1) // state.LANES
        kind = trace.ARRIVE if goes_on else trace.SYNC
        trace.append(machine, warp.trace, trace.entry(kind, int64(emulated.barrier_id), warps))
    elif emulated.state == state.EXITING:
        trace.append(machine, warp.trace, trace.EXIT)


@inlined
def _run_warp(machine: Record, warp: Record, emulated_warps: Array) -> bool:
    """True if the warp opened a barrier."""
    emulated, released = emulated_warps[warp.index], False
    while emulated.state == state.READY and warp.trace.pages < trace.PAGES_AHEAD:
        advance(emulated)
        if emulated.state == state.FAULTED:
            machine.grid.faulted_warp = address_of(emulated)
            machine.grid.pause_at = 0
            break
        if state.context_at(emulated.context).has_copies:
            _trace_steps_with_copies(machine, warp, emulated)
        else:
            _trace_steps(machine, warp, emulated)
        _trace_ending(machine, warp, emulated)
        released |= settle(emulated_warps, int64(warp.index))
        if machine.grid.polls and emulated.step_count:
            break
    return released


@internal
def extend_trace(machine: Record, hungry: Record) -> bool:
    """Adds to a warp's empty trace. True if that let other warps of its block run on."""
    grid, block = machine.grid, as_block(hungry.block)
    emulated_warps = _emulated_warps(block.emulated, grid.warps_per_block)
    ever_released, released = False, True
    while released:
        released = False
        for index in range(grid.warps_per_block):
            warp = warp_at(block.warps, index)
            is_low = not grid.polls and warp.trace.pages <= trace.PAGES_AHEAD // 2
            is_hungry = index == hungry.index and trace.is_empty(hungry.trace)
            if (is_low or is_hungry) and grid.faulted_warp == NULL:
                released |= _run_warp(machine, warp, emulated_warps)
        ever_released |= released
    if state.block_at(emulated_warps[0].block).live_warps == 0:
        word_at(grid.slots, grid.free_slots).value = block.emulated
        grid.free_slots += 1
    return ever_released


@inlined
def begin_block(machine: Record, block: Record) -> None:
    """Starts the grid's next block, in the emulator's most recently freed slot."""
    grid = machine.grid
    grid.free_slots -= 1
    block.emulated = word_at(grid.slots, grid.free_slots).value
    start_block(_emulated_warps(block.emulated, grid.warps_per_block), 0, grid.started_blocks)
