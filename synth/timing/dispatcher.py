"""Hands blocks to an SM in grid order, one a cycle, as its slots come free."""

from synth.jit import Record, inlined, internal
from synth.timing import barriers, seats
from synth.timing.fetch import resume_block
from synth.timing.layout import as_sub_core, block_at, sub_core_at, warp_at
from synth.timing.moments import IDLE, NEVER, moment
from synth.timing.pointers import address_of
from synth.timing.scoreboard import RUNNING
from synth.timing.tracer import begin_block

_FETCH_CYCLES = 2


@inlined
def _start(machine: Record, sm: Record, slot: int) -> None:
    grid, block = machine.grid, block_at(sm.blocks, slot)
    begin_block(machine, block)
    barriers.reset(block, grid.warps_per_block)
    block.warps = address_of(warp_at(sm.warps, slot * grid.warps_per_block))
    block.resident, block.live_warps = True, grid.warps_per_block
    block.started = block.finished = machine.now
    for index in range(grid.warps_per_block):
        warp = warp_at(block.warps, index)
        warp.block, warp.index, warp.phase = address_of(block), index, RUNNING
        if machine.greedy:
            seats.make_youngest(as_sub_core(warp.sub_core), warp.seat)
    if machine.greedy:
        for number in range(machine.sub_cores_per_sm):
            seats.survey(machine, sub_core_at(sm.sub_cores, number))
    if sm.resident_blocks == 0:
        sm.busy_since = machine.now
    sm.resident_blocks += 1
    grid.started_blocks += 1
    resume_block(machine, block, moment(machine.now + _FETCH_CYCLES, IDLE))


@inlined
def _retire(machine: Record, sm: Record, block: Record) -> None:
    block.resident = False
    sm.resident_blocks -= 1
    if sm.resident_blocks == 0:
        machine.counters.sm_cycles += machine.now - sm.busy_since
    machine.grid.finished_blocks += 1
    machine.grid.ended = machine.now + 1


@internal
def run_dispatcher(machine: Record, sm: Record) -> None:
    grid = machine.grid
    due, has_started = NEVER, False
    for slot in range(grid.blocks_per_sm):
        block = block_at(sm.blocks, slot)
        if block.resident and block.live_warps == 0:
            if block.finished <= machine.now:
                _retire(machine, sm, block)
            else:
                due = min(due, block.finished)
        if not block.resident and grid.started_blocks < grid.blocks:
            if has_started:
                due = machine.now + 1
            else:
                _start(machine, sm, slot)
                has_started = True
    sm.dispatch_due = due
