"""A sub-core's warp scheduler, which issues at most one instruction a cycle."""

from synth.jit import Record, inlined, trailing_zeros
from synth.timing.fetch import fetch_next
from synth.timing.layout import MEMORY_UNIT, as_instruction, as_sm, warp_at
from synth.timing.load_store import MAX_WAITING_ACCESSES, submit
from synth.timing.moments import UNKNOWN, cause_of, cycle_of, moment
from synth.timing.pipelines import execute
from synth.timing.wheel import wake

# Masking an index spares it Numba's test for one that counts from the end.
_NOT_NEGATIVE = 7


@inlined
def _warp_in(machine: Record, sub_core: Record, seat: int) -> Record:
    return warp_at(sub_core.warps, seat * machine.sub_cores_per_sm)


@inlined
def _issue_moment(sub_core: Record, seat: int) -> int:
    waiting = sub_core.seat[seat]
    when: int = max(waiting.ready, sub_core.port_free[waiting.unit & _NOT_NEGATIVE])
    return when


@inlined
def _survey(sub_core: Record, now: int) -> tuple[int, int]:
    """A bit for each seat that can issue now, and the earliest moment among the others."""
    next_cycle = moment(now + 1, 0)
    ready, earliest = 0, UNKNOWN
    for seat in range(sub_core.seats):
        when = _issue_moment(sub_core, seat)
        ready |= (when < next_cycle) << seat
        earliest = min(earliest, UNKNOWN if when < next_cycle else when)
    return ready, earliest


@inlined
def _loose_round_robin(sub_core: Record, ready: int) -> int:
    later = ready & (-2 << sub_core.last_seat)
    return trailing_zeros(later if later else ready)


@inlined
def _greedy_then_oldest(machine: Record, sub_core: Record, ready: int) -> int:
    last: int = sub_core.last_seat
    if ready >> last & 1:
        return last
    oldest = trailing_zeros(ready)
    while ready := ready & (ready - 1):
        seat = trailing_zeros(ready)
        if _warp_in(machine, sub_core, seat).age < _warp_in(machine, sub_core, oldest).age:
            oldest = seat
    return oldest


@inlined
def _issue(machine: Record, sub_core: Record, warp: Record) -> None:
    instruction = as_instruction(warp.instruction)
    if instruction.unit == MEMORY_UNIT:
        submit(machine, as_sm(warp.sm), warp, instruction)
    else:
        execute(sub_core, warp, instruction, machine.now)
    fetch_next(machine, warp)


@inlined
def run_scheduler(machine: Record, sub_core: Record) -> None:
    if sub_core.waiting_accesses == MAX_WAITING_ACCESSES:
        return
    ready, earliest = _survey(sub_core, machine.now)
    if ready:
        if machine.greedy:
            seat = _greedy_then_oldest(machine, sub_core, ready)
        else:
            seat = _loose_round_robin(sub_core, ready)
        # The cycles since the last issue are put down to whatever held this warp up last.
        stalled = machine.now - sub_core.last_issue - 1
        machine.counters.stalls[cause_of(_issue_moment(sub_core, seat))] += stalled
        sub_core.last_seat, sub_core.last_issue = seat, machine.now
        _issue(machine, sub_core, _warp_in(machine, sub_core, seat))
        earliest = 0 if ready & (ready - 1) else min(earliest, _issue_moment(sub_core, seat))
    if earliest < UNKNOWN:
        wake(machine, sub_core.alarm, max(cycle_of(earliest), machine.now + 1))
