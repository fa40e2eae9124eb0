"""An L2 slice: a write-back cache that serves its requests in order."""

from numba import int64

from synth.jit import Record, compiled, inlined, internal
from synth.timing import cache
from synth.timing.address_map import slice_and_set
from synth.timing.cache import AWAITED, NO_LINE, REST, VALID
from synth.timing.dram import request_dram
from synth.timing.layout import (
    ATOMIC,
    READ,
    SECTORS_PER_LINE,
    WRITE,
    as_memory_system,
    as_packet,
    half_at,
    slice_at,
)
from synth.timing.moments import NO_TICK
from synth.timing.packets import free_packet, merge, new_packet, pop, pop_merged, push


@inlined
def _reply(memory: Record, l2_slice: Record, packet: Record, tick: int) -> None:
    packet.ready = l2_slice.last_reply = max(tick, l2_slice.last_reply) + memory.l2_period
    packet.port = packet.source
    push(l2_slice.replies.packets, packet)


@inlined
def _finish_transfer(memory: Record, l2_slice: Record) -> None:
    transfer = pop(l2_slice.from_dram)
    l2_slice.dram_requests -= 1
    if transfer.kind == READ:
        cache.fill(l2_slice.cache, transfer, 0)
        cache.release(l2_slice.cache, int64(transfer.line))
        while transfer.merged:
            _reply(memory, l2_slice, pop_merged(transfer), transfer.ready + memory.l2_period)
    free_packet(memory.packets, transfer)


@inlined
def _allocate(memory: Record, l2_slice: Record, packet: Record, tick: int) -> int:
    """Writing the evicted line back holds the data port for a cycle a sector."""
    line = cache.victim(l2_slice.cache, int64(packet.place))
    if line != NO_LINE:
        dirty = cache.dirty_sectors(l2_slice.cache, line)
        if dirty:
            evicted = int64(half_at(l2_slice.cache.tags, line).value) * SECTORS_PER_LINE
            request_dram(memory, l2_slice, new_packet(memory.packets, WRITE, evicted), dirty, tick)
            l2_slice.port_free = tick + dirty * memory.l2_period
        cache.replace(l2_slice.cache, line, packet.sector >> 2)
    return line


@inlined
def _has_room(tags: Record, word: int) -> bool:
    """Whether a read of this sector hits, or its miss can be tracked."""
    if word & AWAITED:
        return cache.can_merge(tags, word)
    return bool(word & VALID or tags.fetches - tags.fills < tags.max_fetches)


@inlined
def _look_up(memory: Record, l2_slice: Record, tick: int) -> bool:
    """Serves the oldest request. False if it must wait."""
    if l2_slice.dram_requests >= memory.l2_dram_requests:
        return False
    if l2_slice.replies.packets.count >= memory.l2_replies:
        return False
    tags, packet = l2_slice.cache, as_packet(l2_slice.requests.packets.head)
    line = cache.find(tags, int64(packet.place), packet.sector >> 2)
    word = 0 if line == NO_LINE else cache.sector_of(tags, line, packet.sector).value
    if not packet.kind & WRITE and not _has_room(tags, word):
        return False
    l2_slice.port_free = tick + memory.l2_period
    if line != NO_LINE:
        cache.touch(tags, line)
    else:
        line = _allocate(memory, l2_slice, packet, tick)
    if line == NO_LINE:
        return False
    pop(l2_slice.requests.packets)
    memory.counters.l2_accesses += 1
    if packet.kind == ATOMIC:
        cache.set_dirty(tags, line, packet.sector, word)
    if packet.kind & WRITE:
        memory.counters.l2_misses += cache.write(tags, line, packet)
    elif word & AWAITED:
        merge(as_packet(word & REST), packet)
        return True
    elif not word & VALID:
        memory.counters.l2_misses += 1
        fetch = new_packet(memory.packets, READ, packet.sector)
        cache.reserve(tags, line, fetch)
        merge(fetch, packet)
        request_dram(memory, l2_slice, fetch, 1, tick)
        return True
    _reply(memory, l2_slice, packet, tick)
    return True


@internal
def run_slice(memory: Record, l2_slice: Record, end: int) -> None:
    """Runs up to this tick. DRAM has been run that far already."""
    requests, is_blocked = l2_slice.requests.packets, False
    while True:
        transfer = as_packet(l2_slice.from_dram.head).ready if l2_slice.from_dram.count else NO_TICK
        lookup = NO_TICK
        if requests.count and not is_blocked:
            lookup = max(as_packet(requests.head).ready, l2_slice.port_free)
        if min(transfer, lookup) >= end:
            break
        if lookup < transfer:
            is_blocked = not _look_up(memory, l2_slice, lookup)
        else:
            _finish_transfer(memory, l2_slice)
            l2_slice.port_free, is_blocked = max(l2_slice.port_free, transfer), False
    l2_slice.port_free = max(l2_slice.port_free, end)


@compiled
def fill_from_host(memory_address: int, first_sector: int, end_sector: int) -> None:
    """Leaves a copy's sectors in L2, clean. It takes no time and writes nothing back."""
    memory = as_memory_system(memory_address)
    for tag in range(first_sector >> 2, (end_sector + 3) >> 2):
        slice_index, set_index = slice_and_set(memory.address_map, tag)
        tags = slice_at(memory.slices, slice_index).cache
        line = cache.find(tags, set_index, tag)
        if line == NO_LINE:
            line = cache.victim(tags, set_index)
            cache.replace(tags, line, tag)
        for sector in range(max(tag << 2, first_sector), min((tag + 1) << 2, end_sector)):
            if cache.sector_of(tags, line, sector).value & ~REST != VALID:
                cache.set_clean(tags, line, sector, VALID)
                cache.touch(tags, line)
