"""An SM's L1: write-through, with lines allocated on a miss.

Look-ups run ahead of the clock, each stamped with its own cycle, as far as no sector that issues
later could get before them. One that needs a resource whose return is not yet known holds up its
bank until the next window.
"""

from numba import int64

from synth.jit import Record, inlined, internal
from synth.timing import cache
from synth.timing.cache import AWAITED, CYCLE, NO_LINE, ONE_WAITER, REST, VALID
from synth.timing.layout import (
    MAX_L1_BANKS,
    READ,
    SECTORS_PER_LINE,
    WRITE,
    as_instruction,
    as_packet,
    as_warp,
    fill_at,
    half_at,
    word_at,
)
from synth.timing.moments import NEVER, TICK_BITS
from synth.timing.packets import free_packet, merge, pop, pop_merged, push
from synth.timing.scoreboard import acknowledge, deliver

ALLOCATE, NO_ALLOCATE, EVICT = range(len(WRITE_POLICIES := ("allocate", "no_allocate", "evict")))

_WRITEBACK_CYCLES = 2
_ISSUE_TO_BANK_CYCLES = 4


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
def _fill(machine: Record, sm: Record, number: int) -> Record:
    return fill_at(sm.fills, number & machine.l1_fill_mask)


@inlined
def _fetch_free(machine: Record, sm: Record) -> int:
    """When one more miss can be tracked: at the fill that leaves room for it."""
    number = sm.l1.fetches - sm.l1.max_fetches
    known: int = _fill(machine, sm, number).cycle
    return known if number < sm.l1.fills else NEVER


@inlined
def _release_lines(machine: Record, sm: Record, cycle: int) -> int:
    """Lets the lines that are filled by this cycle be evicted. Gives the next fill's cycle."""
    while sm.released < sm.l1.fills:
        fill = _fill(machine, sm, sm.released)
        if fill.cycle > cycle:
            return int(fill.cycle)
        cache.release(sm.l1, fill.line)
        sm.released += 1
    return NEVER


@inlined
def _miss(machine: Record, sm: Record, bank: Record, packet: Record, cycle: int) -> bool:
    """Serves a write, or a read of a sector that is neither here nor on its way."""
    is_read, tag, line = packet.kind == READ, packet.sector >> 2, sm.last_line
    if cycle < max(_miss_queue_free(machine, sm), _fetch_free(machine, sm) if is_read else 0):
        bank.needs_miss_queue, bank.needs_fetch = -1, -int64(is_read)
        return False
    next_fill = _release_lines(machine, sm, cycle)
    if line == NO_LINE and (is_read or machine.l1_write_policy == ALLOCATE):
        line = sm.last_line = cache.victim(sm.l1, tag & machine.l1_set_mask)
        if line == NO_LINE:
            bank.due = next_fill
            return False
        cache.replace(sm.l1, line, tag)
    elif line != NO_LINE:
        cache.touch(sm.l1, line)
    if is_read:
        cache.reserve(sm.l1, line, packet)
        machine.counters.l1_misses += 1
    elif line == NO_LINE:
        machine.counters.l1_misses += 1
    elif machine.l1_write_policy == EVICT:
        machine.counters.l1_misses += cache.sector_of(sm.l1, line, packet.sector).value == 0
        cache.invalidate(sm.l1, line, packet.sector, cycle)
    else:
        machine.counters.l1_misses += cache.write(sm.l1, line, packet)
    _send(sm, pop(bank.sectors), cycle + 1)
    return True


@inlined
def _look_up(machine: Record, sm: Record, bank: Record, cycle: int) -> bool:
    """Serves a bank's oldest sector. False if it must wait."""
    packet = as_packet(bank.sectors.head)
    tag = packet.sector >> 2
    if tag != sm.last_tag:
        sm.last_tag, sm.last_line = tag, cache.find(sm.l1, tag & machine.l1_set_mask, tag)
    line = sm.last_line
    word = 0 if line == NO_LINE else cache.sector_of(sm.l1, line, packet.sector).value
    if packet.kind == WRITE or not word & (VALID | AWAITED):
        return _miss(machine, sm, bank, packet, cycle)
    if word & VALID and cycle >= word & CYCLE:
        _deliver(machine, pop(bank.sectors), cycle)
    elif not cache.can_merge(sm.l1, word):
        bank.due = word & CYCLE if word & VALID else NEVER
        return False
    elif word & VALID:
        # Its fill has been taken in ahead of time, so it joins the write-backs late.
        cache.sector_of(sm.l1, line, packet.sector).value += ONE_WAITER
        sm.last_writeback += 1
        written = (word & CYCLE) + _WRITEBACK_CYCLES + cache.waiters(word) + 1
        _deliver(machine, pop(bank.sectors), written)
    else:
        packet.ready = cycle
        merge(as_packet(word & REST), pop(bank.sectors))
    cache.touch(sm.l1, line)
    return True


@inlined
def _schedule(bank: Record) -> None:
    first = as_packet(bank.sectors.head).ready if bank.sectors.count else NEVER
    bank.due = max(first, bank.last_lookup + 1)


@inlined
def _next_bank(machine: Record, sm: Record) -> tuple[int, int]:
    """The next look-up's cycle and bank. The lowest bank wins a place in the miss queue."""
    best = NEVER * MAX_L1_BANKS
    queue_free, fetch_free = _miss_queue_free(machine, sm), _fetch_free(machine, sm)
    for index in range(MAX_L1_BANKS):
        bank = sm.banks[index]
        needs = max(queue_free & bank.needs_miss_queue, fetch_free & bank.needs_fetch)
        best = min(best, max(bank.due, needs, machine.now) * MAX_L1_BANKS + index)
    return best >> 2, best & 3


@inlined
def run_banks(machine: Record, sm: Record) -> None:
    horizon = max(machine.now + _ISSUE_TO_BANK_CYCLES, sm.load_store_cycle) + machine.l1_latency
    while True:
        cycle, index = _next_bank(machine, sm)
        if cycle > horizon:
            sm.lookup_due = NEVER if cycle >= NEVER else cycle - 1
            return
        bank = sm.banks[index]
        if _look_up(machine, sm, bank, cycle):
            machine.counters.l1_accesses += 1
            left = bank.entered - bank.sectors.count - 1
            word_at(bank.lookups, left & machine.l1_history_mask).value = bank.last_lookup = cycle
            bank.needs_miss_queue = bank.needs_fetch = 0
            _schedule(bank)


@inlined
def retry(sm: Record) -> bool:
    """Lets banks that were held up try again. False if all of them are empty."""
    waiting = 0
    for index in range(MAX_L1_BANKS):
        bank = sm.banks[index]
        waiting += bank.sectors.count
        if bank.due == NEVER:
            _schedule(bank)
    return waiting > 0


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
    if bank.sectors.count >= machine.l1_latency:
        return False
    room = word_at(bank.lookups, bank.entered - machine.l1_latency & machine.l1_history_mask).value
    sm.load_store_cycle = bank.last_entry = max(sm.load_store_cycle, bank.last_entry + 1, room)
    packet.ready = bank.last_entry + machine.l1_latency
    bank.entered += 1
    push(bank.sectors, pop(sectors))
    if bank.sectors.count == 1:
        bank.due = max(packet.ready, bank.last_lookup + 1)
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
            fill = _fill(machine, sm, sm.l1.fills)
            fill.cycle, fill.line = arrival, packet.line
            cache.fill(sm.l1, packet, arrival)
            while packet.merged:
                waiter = pop_merged(packet)
                is_hit = waiter.ready >= arrival
                _deliver(machine, waiter, waiter.ready if is_hit else _write_back(sm, arrival))
        _deliver(machine, packet, written)


@internal
def invalidate(machine: Record, sm: Record) -> None:
    for line in range(sm.l1.lines):
        if int64(half_at(sm.l1.tags, line).value):
            for sector in range(SECTORS_PER_LINE):
                cache.invalidate(sm.l1, line, sector, machine.now)
