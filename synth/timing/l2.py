"""An L2 slice: a long fixed delay, then a write-back cache that serves requests in order."""

from synth.jit import Record, compiled, inlined, internal, popcount
from synth.timing import cache, l1
from synth.timing.address_map import l2_set, slice_and_local_sector
from synth.timing.crossbar import choose_input, send_reply, take_request
from synth.timing.dram import WAITS_FOR_DRAM, request_dram
from synth.timing.layout import (
    ATOMIC,
    READ,
    SECTORS_PER_LINE,
    WRITE,
    as_machine,
    as_packet,
    as_sm,
    line_at,
    set_at,
    slice_at,
)
from synth.timing.moments import NEVER
from synth.timing.packets import free_packet, merge, new_packet, pop, pop_merged, push
from synth.timing.pointers import NULL
from synth.timing.wheel import wake

_RUNNING, _WAITS_FOR_FILL, WAITS_FOR_PORT = 0, WAITS_FOR_DRAM + 1, WAITS_FOR_DRAM + 2


@inlined
def _end_delays(machine: Record, l2_slice: Record) -> None:
    while l2_slice.delayed.count and as_packet(l2_slice.delayed.head).ready <= machine.now:
        push(l2_slice.lookups, pop(l2_slice.delayed))


@inlined
def _can_admit(machine: Record, l2_slice: Record) -> bool:
    """A slice takes nothing while it could not queue a whole line's sectors."""
    return bool(
        l2_slice.lookups.count + SECTORS_PER_LINE <= machine.l2_queue or l2_slice.lookups.count == 0
    )


@inlined
def _admit(machine: Record, l2_slice: Record, packet: Record, cycle: int) -> None:
    l2_slice.last_admission = cycle
    cache.expect_later(l2_slice.cache, packet.sector >> 2)
    packet.ready = cycle + machine.l2_latency + 1
    push(l2_slice.delayed, packet)
    if l2_slice.delayed.count == 1:
        wake(machine, l2_slice.alarm, packet.ready)


@internal
def run_request_port(machine: Record, l2_slice: Record) -> None:
    if l2_slice.arrived.count >= machine.port_packets:
        return
    source = choose_input(machine, l2_slice.requests)
    if source == NULL:
        return
    sm = as_sm(source)
    packet = take_request(machine, sm.requests, l2_slice.requests)
    if sm.waits_for & l1.WAITS_FOR_PORT:
        wake(machine, sm.load_store_alarm, machine.now)
    _end_delays(machine, l2_slice)
    if l2_slice.arrived.count == 0 and _can_admit(machine, l2_slice):
        _admit(machine, l2_slice, packet, machine.now + 1)
    else:
        push(l2_slice.arrived, packet)


@inlined
def _admit_arrival(machine: Record, l2_slice: Record) -> None:
    if l2_slice.arrived.count == machine.port_packets:
        wake(machine, l2_slice.requests.alarm, machine.now + 1)
    _admit(machine, l2_slice, pop(l2_slice.arrived), max(machine.now, l2_slice.last_admission + 1))


@inlined
def _reply(machine: Record, l2_slice: Record, packet: Record, cycle: int) -> None:
    packet.ready = l2_slice.last_reply = max(cycle, l2_slice.last_reply + 1)
    send_reply(machine, l2_slice, packet)


@inlined
def _fill(machine: Record, l2_slice: Record) -> None:
    fetch = pop(l2_slice.fills)
    cache.fill(l2_slice.cache, l2_set(machine.address_map, fetch.sector), fetch)
    while fetch.merged:
        _reply(machine, l2_slice, pop_merged(fetch), machine.now + 2)
    free_packet(machine, fetch)


@inlined
def _to_dram(machine: Record, l2_slice: Record, kind: int, sector: int, sectors: int) -> Record:
    packet = new_packet(machine, kind, sector)
    packet.slice = l2_slice.index
    packet.bytes = sectors
    request_dram(machine, l2_slice, packet)
    return packet


@inlined
def _access(machine: Record, l2_slice: Record, index: int, packet: Record) -> None:
    line = line_at(l2_slice.cache.lines, index)
    bit = cache.sector_bit(packet)
    machine.counters.l2_accesses += 1
    if packet.kind == ATOMIC:
        line.dirty |= bit
    if packet.kind == WRITE:
        machine.counters.l2_misses += cache.write(l2_slice.cache, index, packet)
    elif line.reserved & bit:
        cache.await_fill(machine, l2_slice.cache, index, packet)
        return
    elif not line.valid & bit:
        machine.counters.l2_misses += 1
        fetch = _to_dram(machine, l2_slice, READ, packet.sector, 1)
        cache.reserve(machine, l2_slice.cache, index, fetch)
        merge(fetch, packet)
        return
    _reply(machine, l2_slice, packet, machine.now + 1)


@inlined
def _look_up(machine: Record, l2_slice: Record) -> int:
    """Serves the oldest request, or says what it must wait for."""
    if l2_slice.dram_requests >= machine.l2_dram_requests:
        return WAITS_FOR_DRAM
    if l2_slice.replies.packets.count >= machine.port_packets + machine.l2_queue:
        return WAITS_FOR_PORT
    tags, packet = l2_slice.cache, as_packet(l2_slice.lookups.head)
    index = cache.find(tags, packet.sector >> 2)
    if packet.kind != WRITE and not cache.can_read(machine, tags, index, packet):
        return _WAITS_FOR_FILL
    set_index = l2_set(machine.address_map, packet.sector)
    cache_set = set_at(tags.sets, set_index)
    if index != cache.NO_LINE:
        cache.unlist(tags, cache_set, index)
    else:
        index, old_tag, old_dirty = cache.allocate(tags, set_index, packet.sector >> 2)
        if index == cache.NO_LINE:
            return _WAITS_FOR_FILL
        if old_dirty:
            _to_dram(machine, l2_slice, WRITE, old_tag << 2, popcount(old_dirty))
            l2_slice.port_free = machine.now + popcount(old_dirty)
    _access(machine, l2_slice, index, pop(l2_slice.lookups))
    cache.enlist(tags, cache_set, index)
    return _RUNNING


@inlined
def _next_work(machine: Record, l2_slice: Record) -> int:
    due = as_packet(l2_slice.fills.head).ready if l2_slice.fills.count else NEVER
    if l2_slice.arrived.count and _can_admit(machine, l2_slice):
        return 0
    if l2_slice.lookups.count == 0 and l2_slice.delayed.count:
        return min(due, as_packet(l2_slice.delayed.head).ready)
    if l2_slice.lookups.count and l2_slice.waits_for == _RUNNING:
        return min(due, l2_slice.port_free)
    return due


@internal
def run_slice(machine: Record, l2_slice: Record) -> None:
    if l2_slice.fills.count and as_packet(l2_slice.fills.head).ready <= machine.now:
        _fill(machine, l2_slice)
    _end_delays(machine, l2_slice)
    if l2_slice.lookups.count and l2_slice.port_free <= machine.now:
        l2_slice.waits_for = _look_up(machine, l2_slice)
    if l2_slice.arrived.count and _can_admit(machine, l2_slice):
        _admit_arrival(machine, l2_slice)
    due = _next_work(machine, l2_slice)
    upcoming = l2_slice.lookups if l2_slice.lookups.count else l2_slice.delayed
    if upcoming.count:
        cache.expect(l2_slice.cache, as_packet(upcoming.head).sector >> 2)
    if due < NEVER:
        wake(machine, l2_slice.alarm, max(due, machine.now + 1))


@compiled
def fill_from_host(machine_address: int, first_sector: int, end_sector: int) -> None:
    """Leaves a copy's sectors in L2, clean. It takes no time and writes nothing back."""
    machine = as_machine(machine_address)
    for sector in range(first_sector & ~3, end_sector, SECTORS_PER_LINE):
        bits = (1 << min(end_sector - sector, 4)) - (1 << max(first_sector - sector, 0))
        slice_index, local = slice_and_local_sector(machine.address_map, sector)
        tags = slice_at(machine.slices, slice_index).cache
        set_index = l2_set(machine.address_map, local)
        cache_set = set_at(tags.sets, set_index)
        index = cache.find(tags, local >> 2)
        if index == cache.NO_LINE:
            index, _, _ = cache.allocate(tags, set_index, local >> 2)
        elif line_at(tags.lines, index).valid & ~line_at(tags.lines, index).dirty & bits == bits:
            continue
        else:
            cache.unlist(tags, cache_set, index)
        line = line_at(tags.lines, index)
        line.valid |= bits
        line.dirty &= ~bits
        cache.enlist(tags, cache_set, index)
