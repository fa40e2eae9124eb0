"""The warp schedulers of an SM's sub-cores. Each issues at most one instruction a cycle."""

from synth.jit import Record, inlined, internal
from synth.timing import seats
from synth.timing.fetch import fetch_next
from synth.timing.layout import MEMORY_UNIT, as_instruction, sub_core_at, warp_at
from synth.timing.load_store import catch_up, submit
from synth.timing.moments import UNKNOWN, cause_of, cycle_of, moment
from synth.timing.pipelines import execute
from synth.timing.pointers import rarely

_USUAL_SUB_CORES = 4


@inlined
def _least_other_key(machine: Record, sm: Record, number: int) -> int:
    """An SM has room for four or eight sub-cores, even if it has fewer."""
    key, mask = UNKNOWN, machine.sub_core_mask
    for step in range(1, _USUAL_SUB_CORES):
        key = min(key, sub_core_at(sm.sub_cores, number + step & mask).key)
    if mask >= _USUAL_SUB_CORES:
        for step in range(_USUAL_SUB_CORES, 2 * _USUAL_SUB_CORES):
            key = min(key, sub_core_at(sm.sub_cores, number + step & mask).key)
    return key


@inlined
def next_issue(machine: Record, sm: Record, last: int) -> int:
    """The least key. It seldom belongs to the sub-core that issued last, and is slowest to find."""
    key, own = _least_other_key(machine, sm, last), sub_core_at(sm.sub_cores, last).key
    if rarely(own < key):
        key = own
    return key


@inlined
def _issue(machine: Record, sm: Record, key: int) -> None:
    number, seat = seats.sub_core_and_seat(key)
    sub_core = sub_core_at(sm.sub_cores, number)
    warp = warp_at(sm.warps, seat * machine.sub_cores_per_sm + number)
    now = machine.now = cycle_of(key)
    # The cycles since the last issue are put down to whatever held this warp up last.
    machine.counters.stalls[cause_of(sub_core.ready[seat])] += now - sub_core.last_issue - 1
    sub_core.last_seat, sub_core.last_issue = seat, now
    instruction = as_instruction(warp.instruction)
    if instruction.unit == MEMORY_UNIT:
        submit(machine, sm, warp, instruction)
    else:
        execute(sm, sub_core, warp, instruction, now)
    seats.survey_others(machine, sub_core)
    fetch_next(machine, sub_core, warp)


@internal
def run_schedulers(machine: Record, sm: Record, end: int) -> None:
    """Issues in order of time, up to the window's end or until a block is due to retire."""
    last = 0
    while True:
        key, stop = next_issue(machine, sm, last), min(end, sm.dispatch_due + 1)
        if key < moment(min(stop, sm.lookup_due), 0):
            _issue(machine, sm, key)
            last = seats.sub_core_and_seat(key)[0]
        elif sm.lookup_due < stop:
            machine.now = sm.lookup_due
            catch_up(machine, sm)
        else:
            return
