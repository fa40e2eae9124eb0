"""An SM's L1: write-through, with lines allocated on a miss.

Look-ups run in order, as far ahead of the clock as they can, each stamped with its own cycle. Only
a fill or room in the interconnect can change one's outcome, and those resume it.
"""

from synth.jit import Record
from synth.timing import cache
from synth.timing.address_map import slice_and_local_sector
from synth.timing.crossbar import send_request
from synth.timing.layout import (
    READ,
    WRITE,
    as_instruction,
    as_packet,
    as_warp,
    line_at,
    set_at,
    word_at,
)
from synth.timing.linking import inlined, internal
from synth.timing.packets import free_packet, pop, pop_merged
from synth.timing.scoreboard import acknowledge, deliver
from synth.timing.wheel import wake

RUNNING, WAITS_FOR_FILL, WAITS_FOR_PORT = range(3)

_EJECTION_CYCLES = 2
_WRITEBACK_CYCLES = 2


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
def _access(machine: Record, sm: Record, index: int, packet: Record, cycle: int) -> int:
    """Returns the cycle of the access, which a full miss queue delays."""
    line, bit = line_at(sm.l1.lines, index), cache.sector_bit(packet)
    machine.counters.l1_accesses += 1
    if packet.kind == WRITE:
        machine.counters.l1_misses += cache.write(sm.l1, index, packet)
    elif line.valid & bit:
        _deliver(machine, packet, cycle)
        return cycle
    elif line.reserved & bit:
        packet.ready = cycle
        cache.await_fill(machine, sm.l1, index, packet)
        return cycle
    else:
        machine.counters.l1_misses += 1
        cache.reserve(machine, sm.l1, index, packet)
    cycle = max(cycle, sm.last_request + 2 - machine.l1_miss_queue)
    _send(machine, sm, packet, cycle + 1)
    return cycle


@inlined
def look_up(machine: Record, sm: Record) -> int:
    """Serves the oldest sector in the banks' queues, or says what it must wait for."""
    packet = as_packet(sm.lookups.head)
    if sm.requests.packets.count >= machine.port_packets + machine.l1_miss_queue:
        return WAITS_FOR_PORT
    if packet.kind > WRITE:
        _send(machine, sm, pop(sm.lookups), max(packet.ready, machine.now))
        return RUNNING
    tag = packet.sector >> 2
    index = cache.find(sm.l1, tag)
    if packet.kind == READ and not cache.can_read(machine, sm.l1, index, packet):
        return WAITS_FOR_FILL
    cache_set = set_at(sm.l1.sets, tag & machine.l1_set_mask)
    if index != cache.NO_LINE:
        cache.unlist(sm.l1, cache_set, index)
    else:
        index, _, _ = cache.allocate(sm.l1, tag & machine.l1_set_mask, tag)
        if index == cache.NO_LINE:
            return WAITS_FOR_FILL
    bank = sm.banks[packet.sector & machine.l1_bank_mask]
    cycle = max(packet.ready, bank.last_lookup + 1, machine.now)
    bank.last_lookup = _access(machine, sm, index, pop(sm.lookups), cycle)
    word_at(bank.lookups, bank.left & machine.l1_history_mask).value = bank.last_lookup
    bank.left += 1
    cache.enlist(sm.l1, cache_set, index)
    return RUNNING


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
        if sm.waits_for == WAITS_FOR_FILL:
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
