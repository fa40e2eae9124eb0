"""An SM's L1: write-through, with lines allocated on a miss.

Each look-up is made as soon as its instruction issues, and stamped with the cycle that it gets. One
that needs a resource whose return is not yet known holds up the rest until the next window.
"""

from numba import int64

from synth.jit import Record, inlined, internal
from synth.timing import cache
from synth.timing.cache import AWAITED, NO_LINE, REST, VALID
from synth.timing.layout import (
    READ,
    SECTORS_PER_LINE,
    WRITE,
    as_instruction,
    as_packet,
    as_warp,
    half_at,
    word_at,
)
from synth.timing.moments import NEVER, TICK_BITS
from synth.timing.packets import free_packet, merge, pop, pop_merged, push
from synth.timing.scoreboard import acknowledge, deliver

ALLOCATE, NO_ALLOCATE, EVICT = range(len(WRITE_POLICIES := ("allocate", "no_allocate", "evict")))

_WRITEBACK_CYCLES = 2


@inlined
def _send(sm: Record, packet: Record, cycle: int) -> None:
    sm.last_request = max(cycle, sm.last_request + 1)
    packet.ready = (sm.last_request + 1) << TICK_BITS
    sm.port_room -= 1
    sm.unanswered += 1
    push(sm.requests, packet)


@inlined
def _deliver(machine: Record, packet: Record, cycle: int) -> None:
    deliver(machine, as_warp(packet.warp), as_instruction(packet.instruction), cycle)
    free_packet(machine.packets, packet)


@inlined
def _miss_queue_free(machine: Record, sm: Record) -> int:
    cycle: int = sm.last_request + 2 - machine.l1_miss_queue if sm.port_room > 0 else NEVER
    return cycle


@inlined
def _fetch_free(machine: Record, sm: Record) -> int:
    """When one more miss can be tracked: at the fill that leaves room for it."""
    fill = sm.l1.fetches - sm.l1.max_fetches
    known: int = word_at(sm.fill_cycles, fill & machine.l1_fill_mask).value
    return known if fill < sm.l1.fills else NEVER


@inlined
def _allocate(machine: Record, sm: Record, tag: int, cycle: int) -> tuple[int, int]:
    """A line for the tag, and when it is free: the one that it evicts may still be filling."""
    line = cache.victim(sm.l1, tag & machine.l1_set_mask)
    if line == NO_LINE:
        return line, NEVER
    for sector in range(SECTORS_PER_LINE):
        word = cache.sector_of(sm.l1, line, sector).value
        cycle = max(cycle, word & REST if word & VALID else 0)
    cache.replace(sm.l1, line, tag)
    sm.last_line = line
    return line, cycle


@inlined
def _miss(machine: Record, sm: Record, line: int, packet: Record, cycle: int) -> int:
    """Serves a write, or a read of a sector that is neither here nor on its way."""
    is_read = packet.kind == READ
    cycle = max(cycle, _miss_queue_free(machine, sm), _fetch_free(machine, sm) if is_read else 0)
    if cycle < NEVER and line == NO_LINE and (is_read or machine.l1_write_policy == ALLOCATE):
        line, cycle = _allocate(machine, sm, packet.sector >> 2, cycle)
    if cycle >= NEVER:
        return NEVER
    if is_read:
        cache.reserve(sm.l1, line, packet)
        machine.counters.l1_misses += 1
    elif line == NO_LINE:
        machine.counters.l1_misses += 1
    elif machine.l1_write_policy == EVICT:
        machine.counters.l1_misses += cache.sector_of(sm.l1, line, packet.sector).value == 0
        cache.invalidate(sm.l1, line, packet.sector)
    else:
        machine.counters.l1_misses += cache.write(sm.l1, line, packet)
    _send(sm, pop(sm.lookups), cycle + 1)
    return cycle


@inlined
def _look_up(machine: Record, sm: Record, packet: Record, cycle: int) -> int:
    """Serves the oldest sector, from this cycle on. Gives the cycle that it took, or NEVER."""
    tag = packet.sector >> 2
    if tag != sm.last_tag:
        sm.last_tag, sm.last_line = tag, cache.find(sm.l1, tag & machine.l1_set_mask, tag)
    word = 0
    if sm.last_line != NO_LINE:
        cache.touch(sm.l1, sm.last_line)
        word = cache.sector_of(sm.l1, sm.last_line, packet.sector).value
    if packet.kind == WRITE or not word & (VALID | AWAITED):
        return _miss(machine, sm, sm.last_line, packet, cycle)
    if word & VALID:
        filled = word & REST
        cycle = max(cycle, filled if sm.could_not_merge else 0)
        sm.could_not_merge = False
        _deliver(machine, pop(sm.lookups), cycle if cycle >= filled else filled + _WRITEBACK_CYCLES)
    elif cache.can_merge(sm.l1, word):
        packet.ready = cycle
        merge(as_packet(word & REST), pop(sm.lookups))
    else:
        sm.could_not_merge = True
        return NEVER
    return cycle


@inlined
def run_banks(machine: Record, sm: Record) -> None:
    while sm.lookups.count and not sm.is_blocked:
        packet = as_packet(sm.lookups.head)
        bank = sm.banks[packet.sector & machine.l1_bank_mask & 3]
        cycle = _look_up(machine, sm, packet, max(packet.ready, bank.last_lookup + 1, machine.now))
        sm.is_blocked = cycle == NEVER
        if not sm.is_blocked:
            machine.counters.l1_accesses += 1
            word_at(bank.lookups, bank.left & machine.l1_history_mask).value = cycle
            bank.last_lookup = cycle
            bank.left += 1


@inlined
def _bypass(machine: Record, sm: Record, sectors: Record) -> bool:
    if sm.port_room <= 0:
        return False
    sm.load_store_cycle = sm.last_bypass = max(sm.load_store_cycle, sm.last_bypass + 1, machine.now)
    _send(sm, pop(sectors), sm.last_bypass)
    return True


@inlined
def accept(machine: Record, sm: Record, sectors: Record) -> bool:
    """Takes an access's next sector, if there is room for it.

    A bank takes one a cycle, into a queue as long as L1's latency. Atomics go around L1.
    """
    packet = as_packet(sectors.head)
    if packet.kind > WRITE:
        return _bypass(machine, sm, sectors)
    bank = sm.banks[packet.sector & machine.l1_bank_mask & 3]
    ahead = bank.entered - machine.l1_latency
    if ahead >= bank.left:
        return False
    room = word_at(bank.lookups, ahead & machine.l1_history_mask).value
    sm.load_store_cycle = bank.last_entry = max(sm.load_store_cycle, bank.last_entry + 1, room)
    packet.ready = bank.last_entry + machine.l1_latency
    bank.entered += 1
    push(sm.lookups, pop(sectors))
    return True


@inlined
def _write_back(sm: Record, arrival: int) -> int:
    """Data that came from outside the SM reaches registers at one sector a cycle."""
    cycle: int = max(arrival + _WRITEBACK_CYCLES, sm.last_writeback + 1)
    sm.last_writeback = cycle
    return cycle


@internal
def receive(machine: Record, sm: Record) -> None:
    """Takes in the replies that arrive in this window, one a cycle."""
    sm.unanswered -= sm.replies.count
    while sm.replies.count:
        packet = pop(sm.replies)
        arrival = sm.last_arrival = max(packet.ready >> TICK_BITS, sm.last_arrival + 1)
        if packet.kind & WRITE:
            acknowledge(machine, as_warp(packet.warp), arrival)
            free_packet(machine.packets, packet)
            continue
        written = _write_back(sm, arrival)
        if packet.kind == READ:
            word_at(sm.fill_cycles, sm.l1.fills & machine.l1_fill_mask).value = arrival
            cache.fill(sm.l1, packet, arrival)
            while packet.merged:
                waiter = pop_merged(packet)
                is_hit = waiter.ready >= arrival
                _deliver(machine, waiter, waiter.ready if is_hit else _write_back(sm, arrival))
        _deliver(machine, packet, written)


@internal
def invalidate(sm: Record) -> None:
    for line in range(sm.l1.lines):
        if int64(half_at(sm.l1.tags, line).value):
            for sector in range(SECTORS_PER_LINE):
                cache.invalidate(sm.l1, line, sector)
