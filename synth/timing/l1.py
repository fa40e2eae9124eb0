"""An SM's L1: write-through, with lines allocated on a miss.

Look-ups run ahead of the clock by up to L1's latency, each stamped with its own cycle: no sector
that issues later could reach a bank sooner. One that lacks a resource is retried when it is freed.
"""

from synth.jit import Record, inlined, internal
from synth.timing import cache
from synth.timing.address_map import slice_and_local_sector
from synth.timing.crossbar import send_request
from synth.timing.layout import (
    MAX_L1_BANKS,
    READ,
    WRITE,
    as_instruction,
    as_packet,
    as_warp,
    line_at,
    set_at,
    word_at,
)
from synth.timing.moments import NEVER
from synth.timing.packets import free_packet, pop, pop_merged, push
from synth.timing.scoreboard import acknowledge, deliver
from synth.timing.wheel import wake

WAITS_FOR_FILL, WAITS_FOR_PORT = 1, 2

_EJECTION_CYCLES = 2
_WRITEBACK_CYCLES = 2
_ISSUE_TO_BANK_CYCLES = 4


@inlined
def _send(machine: Record, sm: Record, packet: Record, cycle: int) -> None:
    sm.last_request = max(cycle, sm.last_request + 1)
    packet.ready = sm.last_request + 1
    packet.slice, packet.sector = slice_and_local_sector(machine.address_map, packet.sector)
    send_request(machine, sm, packet)


@inlined
def _deliver(machine: Record, packet: Record, cycle: int) -> None:
    deliver(machine, as_warp(packet.warp), as_instruction(packet.instruction), cycle)
    free_packet(machine, packet)


@inlined
def _is_port_full(machine: Record, sm: Record) -> bool:
    return bool(sm.requests.packets.count >= machine.port_packets + machine.l1_miss_queue)


@inlined
def _miss_queue_free(machine: Record, sm: Record) -> int:
    cycle: int = sm.last_request + 2 - machine.l1_miss_queue
    return cycle


@inlined
def _write_or_miss(machine: Record, sm: Record, index: int, packet: Record, cycle: int) -> None:
    if packet.kind == WRITE:
        machine.counters.l1_misses += cache.write(sm.l1, index, packet)
    elif line_at(sm.l1.lines, index).reserved & cache.sector_bit(packet):
        packet.ready = cycle
        cache.await_fill(machine, sm.l1, index, packet)
        return
    else:
        machine.counters.l1_misses += 1
        cache.reserve(machine, sm.l1, index, packet)
    _send(machine, sm, packet, cycle + 1)


@inlined
def _line_to_change(machine: Record, sm: Record, index: int, packet: Record) -> int:
    """The sector's line, unlisted; or NO_LINE if there is no room for it or for its miss."""
    if packet.kind == READ and not cache.can_read(machine, sm.l1, index, packet):
        return cache.NO_LINE
    set_index = packet.sector >> 2 & machine.l1_set_mask
    if index == cache.NO_LINE:
        return cache.allocate(sm.l1, set_index, packet.sector >> 2)[0]
    cache.unlist(sm.l1, set_at(sm.l1.sets, set_index), index)
    return index


@inlined
def _block(sm: Record, bank: Record, resource: int) -> bool:
    sm.waits_for |= resource
    bank.due = NEVER
    return False


@inlined
def _look_up(machine: Record, sm: Record, bank: Record, cycle: int) -> bool:
    """Serves a bank's oldest sector. False if it must wait."""
    packet = as_packet(bank.sectors.head)
    index = cache.find(sm.l1, packet.sector >> 2)
    cache_set = set_at(sm.l1.sets, packet.sector >> 2 & machine.l1_set_mask)
    if packet.kind == READ and line_at(sm.l1.lines, index).valid & cache.sector_bit(packet):
        cache.touch(sm.l1, cache_set, index)
        _deliver(machine, pop(bank.sectors), cycle)
        return True
    if cycle < _miss_queue_free(machine, sm):
        bank.needs_miss_queue = -1
        return False
    if _is_port_full(machine, sm):
        return _block(sm, bank, WAITS_FOR_PORT)
    index = _line_to_change(machine, sm, index, packet)
    if index == cache.NO_LINE:
        return _block(sm, bank, WAITS_FOR_FILL)
    _write_or_miss(machine, sm, index, pop(bank.sectors), cycle)
    cache.enlist(sm.l1, cache_set, index)
    return True


@inlined
def _schedule(bank: Record) -> None:
    if bank.sectors.count:
        bank.due = max(as_packet(bank.sectors.head).ready, bank.last_lookup + 1)
    else:
        bank.due = NEVER


@inlined
def _next_bank(machine: Record, sm: Record) -> tuple[int, int]:
    """The next look-up's cycle and bank. The lowest bank wins a place in the miss queue."""
    best, queue_free = NEVER * MAX_L1_BANKS, _miss_queue_free(machine, sm)
    for index in range(MAX_L1_BANKS):
        bank = sm.banks[index]
        cycle = max(bank.due, queue_free & bank.needs_miss_queue, machine.now)
        best = min(best, cycle * MAX_L1_BANKS + index)
    return best // MAX_L1_BANKS, best % MAX_L1_BANKS


@inlined
def run_banks(machine: Record, sm: Record) -> None:
    horizon = machine.now + machine.l1_latency + _ISSUE_TO_BANK_CYCLES
    cycle, index = _next_bank(machine, sm)
    while cycle <= horizon:
        bank = sm.banks[index]
        if _look_up(machine, sm, bank, cycle):
            machine.counters.l1_accesses += 1
            left = bank.entered - bank.sectors.count - 1
            word_at(bank.lookups, left & machine.l1_history_mask).value = bank.last_lookup = cycle
            bank.needs_miss_queue = 0
            _schedule(bank)
        cycle, index = _next_bank(machine, sm)
    if cycle < NEVER:
        wake(machine, sm.load_store_alarm, cycle - 1)


@inlined
def retry(sm: Record) -> None:
    sm.waits_for = 0
    for index in range(MAX_L1_BANKS):
        _schedule(sm.banks[index])


@inlined
def _bypass(machine: Record, sm: Record, sectors: Record) -> bool:
    if _is_port_full(machine, sm):
        sm.waits_for |= WAITS_FOR_PORT
        return False
    sm.load_store_cycle = sm.last_bypass = max(sm.load_store_cycle, sm.last_bypass + 1, machine.now)
    _send(machine, sm, pop(sectors), sm.last_bypass)
    return True


@inlined
def accept(machine: Record, sm: Record, sectors: Record) -> bool:
    """Takes an access's next sector, if there is room for it.

    A bank takes one a cycle, into a queue as long as L1's latency. Atomics go around L1.
    """
    packet = as_packet(sectors.head)
    if packet.kind > WRITE:
        return _bypass(machine, sm, sectors)
    bank = sm.banks[packet.sector & machine.l1_bank_mask]
    if bank.sectors.count >= machine.l1_latency:
        return False
    room = word_at(bank.lookups, bank.entered - machine.l1_latency & machine.l1_history_mask).value
    sm.load_store_cycle = bank.last_entry = max(sm.load_store_cycle, bank.last_entry + 1, room)
    packet.ready = bank.last_entry + machine.l1_latency
    bank.entered += 1
    push(bank.sectors, pop(sectors))
    if bank.sectors.count == 1:
        _schedule(bank)
    return True


@inlined
def _write_back(sm: Record, arrival: int) -> int:
    """Data that came from outside the SM reaches registers at one sector a cycle."""
    cycle: int = max(arrival + _WRITEBACK_CYCLES, sm.last_writeback + 1)
    sm.last_writeback = cycle
    return cycle


@inlined
def receive(machine: Record, sm: Record, packet: Record) -> None:
    arrival = machine.now + _EJECTION_CYCLES
    if packet.kind == WRITE:
        acknowledge(machine, as_warp(packet.warp), arrival)
        free_packet(machine, packet)
        return
    written = _write_back(sm, arrival)
    if packet.kind == READ:
        cache.fill(sm.l1, line_at(sm.l1.lines, packet.line).tag & machine.l1_set_mask, packet)
        while packet.merged:
            waiter = pop_merged(packet)
            is_hit = waiter.ready >= arrival
            _deliver(machine, waiter, waiter.ready if is_hit else _write_back(sm, arrival))
        if sm.waits_for & WAITS_FOR_FILL:
            wake(machine, sm.load_store_alarm, arrival)
    _deliver(machine, packet, written)


@internal
def invalidate(machine: Record, sm: Record) -> None:
    for set_index in range(machine.l1_set_mask + 1):
        cache_set = set_at(sm.l1.sets, set_index)
        for way in range(cache_set.occupied):
            index = set_index * sm.l1.ways + way + 1
            line = cache.unlist(sm.l1, cache_set, index)
            line.valid = line.dirty = 0
            cache.enlist(sm.l1, cache_set, index)
