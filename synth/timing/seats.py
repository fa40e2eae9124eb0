"""Which of a sub-core's warps issues next, and when.

Each warp has a seat, which holds the moment when its operands and its unit's port are ready. Its
key is that cycle, then its sub-core, its priority and its seat, so the least key says it all.
"""

from synth.jit import Record, inlined, internal
from synth.timing.layout import MAX_WAITING_ACCESSES, SEAT_OFFSETS
from synth.timing.moments import LOW_MASK, UNKNOWN, moment
from synth.timing.pointers import address_of
from synth.timing.vectors import GROUP_BYTES, SEATS, least_key, raise_where

SEAT_BITS = 6
_SEAT_MASK = (1 << SEAT_BITS) - 1
_RANK_BITS = 13
_RANK_MASK = (1 << _RANK_BITS) - 1
_READY, _UNITS, _RANKS = SEAT_OFFSETS


@inlined
def sub_core_and_seat(key: int) -> tuple[int, int]:
    return (key & LOW_MASK) >> _RANK_BITS, key & _SEAT_MASK


@inlined
def _with_sub_core(sub_core: Record, key: int) -> int:
    """A sub-core whose collectors are all held by the load/store unit issues nothing."""
    is_held = sub_core.waiting_accesses == MAX_WAITING_ACCESSES
    return UNKNOWN if is_held else key | int(sub_core.number) << _RANK_BITS


@inlined
def _rotation(machine: Record, sub_core: Record) -> int:
    """Ranks count from one. Round-robin gives zero to the seat after the last to issue."""
    return 0 if machine.greedy else -(int(sub_core.last_seat) + 2) << SEAT_BITS


@inlined
def _enter(machine: Record, sub_core: Record, seat: int, when: int) -> None:
    rank = sub_core.ranks[seat] + _rotation(machine, sub_core) & _RANK_MASK
    rank = seat if machine.greedy and seat == sub_core.last_seat else rank
    key = max(when, moment(sub_core.last_issue + 1, 0)) & ~LOW_MASK | rank
    sub_core.key = min(sub_core.key, _with_sub_core(sub_core, key))


@inlined
def sit(machine: Record, sub_core: Record, seat: int, unit: int, ready: int) -> None:
    """Gives a seat that held no instruction, or one with unknown operands, its moment."""
    seat, unit = seat & _SEAT_MASK, unit & 7
    sub_core.ready[seat] = when = max(ready, sub_core.port_free[unit])
    sub_core.units[seat] = unit
    _enter(machine, sub_core, seat, when)


@inlined
def vacate(sub_core: Record, seat: int) -> None:
    sub_core.ready[seat & _SEAT_MASK] = UNKNOWN


@inlined
def hold_port(sub_core: Record, unit: int, until: int) -> None:
    """Call `survey_others` or `survey` before the next issue."""
    sub_core.port_free[unit & 7] = max(sub_core.port_free[unit & 7], until)
    first = address_of(sub_core)
    raise_where((first + _READY, first + _UNITS, unit, until))
    for group in range(first + GROUP_BYTES, first + sub_core.seat_bytes, GROUP_BYTES):
        raise_where((group + _READY, group + _UNITS, unit, until))


@inlined
def survey_others(machine: Record, sub_core: Record) -> None:
    """Finds the least key among all the seats but the last to issue."""
    floor, rotation = moment(sub_core.last_issue + 1, 0), _rotation(machine, sub_core)
    first, last = address_of(sub_core), sub_core.last_seat
    key = least_key((first + _READY, floor, first + _RANKS, rotation, LOW_MASK, last))
    for group in range(first + GROUP_BYTES, first + sub_core.seat_bytes, GROUP_BYTES):
        last -= SEATS
        key = min(key, least_key((group + _READY, floor, group + _RANKS, rotation, LOW_MASK, last)))
    sub_core.key = _with_sub_core(sub_core, key & ~(LOW_MASK ^ _RANK_MASK))


@internal
def survey(machine: Record, sub_core: Record) -> None:
    survey_others(machine, sub_core)
    seat = sub_core.last_seat & _SEAT_MASK
    _enter(machine, sub_core, seat, sub_core.ready[seat])


@inlined
def make_youngest(sub_core: Record, seat: int) -> None:
    """Greedy-then-oldest ranks the seats by age."""
    rank, count = sub_core.ranks[seat], sub_core.seat_bytes // GROUP_BYTES * SEATS
    for other in range(count):
        sub_core.ranks[other] -= (sub_core.ranks[other] > rank) << SEAT_BITS
    sub_core.ranks[seat] = count << SEAT_BITS | seat
