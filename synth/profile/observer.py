"""Runs a launch and counts what its traces show."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from synth.emulator import state
from synth.emulator.device import Launch, Progress
from synth.emulator.scheduler import Scheduler, next_chunk
from synth.emulator.state import LANES, block_at, context_at
from synth.jit import Array, Record, compiled, inlined, leading_zeros, popcount, trailing_zeros
from synth.profile import counters as c
from synth.profile.counters import Counters
from synth.profile.requests import RECENT, VISIT, count_request, vote_on_strides
from synth.profile.watchlist import Watchlist

# Numba makes a float of signed and unsigned integers together.
_signed = cast(Callable[[int], int], np.int64)


class _Scratch(NamedTuple):
    """What the observer remembers about the resident warps."""

    lane_trips: Array
    in_loop: Array
    most_trips: Array
    block_trips: Array
    last_visits: Array
    first_visits: Array
    recent: Array
    signatures: Array
    work: Array


def observe(
    launch: Launch, watchlist: Watchlist, stack: Array, progress: Progress | None = None
) -> Counters:
    counters = Counters.zeros(launch.program)
    scheduler = Scheduler(launch)
    warps, loops, sites = len(scheduler.resident.warps), len(counters.trips), len(counters.sites)
    scratch = _Scratch(
        np.zeros((warps, loops, LANES), np.uint32),
        _zeros(warps, loops),
        _zeros(warps, loops),
        _zeros(warps, loops),
        np.zeros((warps, sites), VISIT),
        np.zeros(sites, VISIT),
        np.zeros(sites, RECENT),
        _zeros(warps, len(watchlist.steered)),
        _zeros(warps),
    )
    stack["launch"] += 1
    lists = (watchlist.table, watchlist.exits, watchlist.steered)
    reported = 0

    def quantum(warps: Array, turn: Record) -> None:
        nonlocal reported
        _observe(warps, turn, *lists, stack, *counters, *scratch)
        if progress:
            done = int(counters.instructions[:, c.EXECUTED].sum())
            progress(done - reported)
            reported = done

    scheduler.run(quantum)
    return counters


def _zeros(*shape: int) -> Array:
    return np.zeros(shape, np.int64)


@compiled
def _observe(
    warps: Array,
    turn: Record,
    table: Array,
    exits: Array,
    steered: Array,
    stack: Array,
    *rest: Array,
) -> None:
    # Numba takes plain arrays from Python far faster than named tuples of them.
    counters, scratch = Counters(*rest[:4]), _Scratch(*rest[4:])
    while True:
        index = next_chunk(warps, turn)
        if index < 0:
            _complete(counters.instructions, table)
            return
        warp = warps[index]
        block, leads = block_at(warp.block).index, not index % context_at(warp.context).warps
        last_visits = scratch.last_visits[index]
        step = row = 0
        while step < warp.step_count:
            pc = warp.steps[step, state.PC]
            active = _signed(warp.steps[step, state.ACTIVE])
            executed = _signed(warp.steps[step, state.EXECUTED])
            watch = table[pc]
            step += watch.skip
            if not watch.watched:
                continue
            _count_lanes(counters.instructions[pc], watch.guarded, active, executed)
            outcome = 1 + (executed != 0)
            if watch.heads >= 0:
                _begin_trip(scratch, index, watch.heads, active)
            if watch.site >= 0:
                if executed:
                    lanes, request, number = warp.addresses[row], warp.requests[row], watch.site
                    site, recent = counters.sites[number], scratch.recent[number]
                    count_request(site, recent, stack[0], request, lanes, executed, watch.size)
                    last, first = last_visits[number], scratch.first_visits[number]
                    vote_on_strides(site, last, first, block, leads, lanes, executed)
                    outcome = lanes[trailing_zeros(executed)]
                row += 1
            if watch.signature >= 0:
                signatures = scratch.signatures[index]
                signatures[watch.signature] = signatures[watch.signature] * 1_000_003 + outcome
            for each in range(watch.first_exit, watch.end_exit):
                leaving = executed if exits[each, 2] else active & ~executed
                if leaving:
                    _leave_loop(counters, scratch, index, exits[each, 1], leaving)
        scratch.work[index] += warp.step_count
        if not block_at(warp.block).live_warps:
            _end_block(counters, scratch, steered, warp, index, turn.blocks)


@inlined
def _complete(instructions: Array, table: Array) -> None:
    """Fills in the counts that follow from those of the watched instructions."""
    for pc in range(len(table)):
        counts = instructions[pc]
        if not table[pc].watched:
            counts[c.WARPS] = instructions[pc - 1, c.WARPS]
            counts[c.ACTIVE] = instructions[pc - 1, c.ACTIVE]
        if not table[pc].guarded:
            counts[c.EXECUTED], counts[c.TAKEN_WARPS] = counts[c.ACTIVE], counts[c.WARPS]


@inlined
def _count_lanes(counts: Array, guarded: int, active: int, executed: int) -> None:
    counts[c.WARPS] += 1
    counts[c.ACTIVE] += popcount(active)
    if guarded and executed:
        counts[c.EXECUTED] += popcount(executed)
        counts[c.TAKEN_WARPS] += 1
        if executed != active:
            counts[c.DIVERGENT] += 1
            counts[c.DIVERGENT_TAKEN] += popcount(executed)


@inlined
def _begin_trip(scratch: _Scratch, warp: int, loop: int, lanes: int) -> None:
    scratch.in_loop[warp, loop] |= lanes
    trips = scratch.lane_trips[warp, loop]
    for lane in range(LANES):
        trips[lane] += lanes >> lane & 1


@inlined
def _tally(histogram: Array, value: int, count: int) -> None:
    """Values up to 7 have a bucket each, and after that each doubling has four."""
    shift = max(61 - leading_zeros(value), 0)
    bucket = histogram[min(4 * shift + (value >> shift), c.TRIP_BUCKETS - 1)]
    bucket[0] += count
    bucket[1] += count * value


@inlined
def _leave_loop(counters: Counters, scratch: _Scratch, warp: int, loop: int, lanes: int) -> None:
    trips = scratch.lane_trips[warp, loop]
    scratch.in_loop[warp, loop] &= ~lanes
    while lanes:
        count, alike = _signed(trips[trailing_zeros(lanes)]), 0
        for lane in range(LANES):
            alike |= (trips[lane] == count) << lane
        alike &= lanes
        for lane in range(LANES):
            trips[lane] = 0 if alike >> lane & 1 else trips[lane]
        lanes &= ~alike
        _tally(counters.trips[loop, c.BY_THREAD], count, popcount(alike))
        scratch.most_trips[warp, loop] = max(scratch.most_trips[warp, loop], count)
    if not scratch.in_loop[warp, loop]:
        _tally(counters.trips[loop, c.BY_WARP], scratch.most_trips[warp, loop], 1)
        scratch.block_trips[warp, loop] += scratch.most_trips[warp, loop]
        scratch.most_trips[warp, loop] = 0


@inlined
def _end_block(
    counters: Counters, scratch: _Scratch, steered: Array, warp: Record, index: int, blocks: int
) -> None:
    first = index - index % context_at(warp.context).warps
    members = range(first, first + context_at(warp.context).warps)
    work = 0.0
    for member in members:
        work += scratch.work[member]
        scratch.work[member] = 0
    part = counters.work[block_at(warp.block).index * c.GRID_PARTS // blocks]
    part[c.BLOCKS] += 1
    part[c.WORK] += work
    part[c.WORK_SQUARED] += work * work
    for loop in range(len(counters.trips)):
        trips = 0
        for member in members:
            trips += scratch.block_trips[member, loop]
            scratch.block_trips[member, loop] = 0
        _tally(counters.trips[loop, c.BY_BLOCK], trips, 1)
    for column in range(len(steered)):
        usual = 0
        for member in members:
            signature = scratch.signatures[member, column]
            if signature:
                usual = signature if usual == 0 else usual
                counters.instructions[steered[column], c.VARIES_IN_BLOCK] += signature != usual
            scratch.signatures[member, column] = 0
