"""A DRAM channel: banks with open rows, which serve row hits first or keep to the order."""

from numba import int64

from synth.jit import Record, inlined, internal, trailing_zeros
from synth.timing.address_map import bank_and_row
from synth.timing.layout import MAX_BANK_GROUPS, MAX_DRAM_BANKS, WRITE, as_packet, slice_at
from synth.timing.moments import NEVER, TICKS_PER_CYCLE
from synth.timing.packets import pop, push
from synth.timing.pointers import NULL, address_of

CLOSED = -1

_RETURN_TICKS = 2 * TICKS_PER_CYCLE
_ALL_BANKS = (1 << MAX_DRAM_BANKS) - 1


@inlined
def request_dram(memory: Record, l2_slice: Record, packet: Record, sectors: int, tick: int) -> None:
    packet.source, packet.place = bank_and_row(memory.address_map, packet.sector >> 2)
    packet.port, packet.bytes = l2_slice.number, sectors
    packet.ready = int64((tick + memory.dram.delay) * memory.dram.cycles_per_tick) + 1
    l2_slice.dram_requests += 1
    push(l2_slice.to_dram, packet)


@inlined
def collect_requests(memory: Record, channel: Record) -> None:
    """Merges the requests that the channel's slices made in a window, in order of time."""
    while True:
        first, earliest = slice_at(channel.slices, 0), NEVER
        for part in range(memory.address_map.slices_per_channel):
            l2_slice = slice_at(channel.slices, part)
            ready = as_packet(l2_slice.to_dram.head).ready if l2_slice.to_dram.count else NEVER
            first, earliest = (l2_slice, ready) if ready < earliest else (first, earliest)
        if earliest == NEVER:
            return
        push(channel.arriving, pop(first.to_dram))


@inlined
def _activation_cycle(timing: Record, channel: Record, earliest: int) -> int:
    """Books a row activation. Time is cut into slots of tRRD, each of which takes one."""
    passed = channel.cycle // timing.rrd - channel.activations_from
    channel.activations = channel.activations >> passed if passed < 63 else 0
    channel.activations_from += passed
    wanted = earliest // timing.rrd - channel.activations_from
    if wanted >= 63:
        return earliest
    slot = wanted + trailing_zeros(~(channel.activations >> wanted))
    channel.activations |= 1 << slot if slot < 63 else 0
    return max(earliest, (channel.activations_from + slot) * timing.rrd)


@inlined
def _open_row(memory: Record, channel: Record, bank: Record, row: int) -> None:
    timing = memory.dram
    closed = channel.cycle
    if bank.open_row != CLOSED:
        closed = max(closed, bank.precharge_ready) + timing.rp
    activated = _activation_cycle(timing, channel, max(closed, bank.activate_ready))
    bank.open_row = row
    bank.precharge_ready = activated + timing.ras
    bank.activate_ready = activated + timing.rc
    bank.column_ready = activated + (timing.rcd_write if bank.is_writing else timing.rcd)
    memory.counters.dram_activations += 1


@inlined
def _pop_row_hit_or_oldest(bank: Record) -> Record:
    queue = bank.requests
    before = as_packet(queue.head)
    if before.place != bank.open_row:
        for _ in range(queue.count - 1):
            packet = as_packet(before.next)
            if packet.place == bank.open_row:
                before.next = packet.next
                queue.tail = address_of(before) if queue.tail == address_of(packet) else queue.tail
                queue.count -= 1
                return packet
            before = packet
    return pop(queue)


@internal
def _start_request(memory: Record, channel: Record, bank: Record) -> None:
    packet = _pop_row_hit_or_oldest(bank)
    channel.queued -= 1
    channel.busy_banks |= 1 << packet.source
    channel.first_bank = (channel.first_bank + 1) & memory.dram.bank_mask
    bank.current = address_of(packet)
    bank.is_writing = packet.kind == WRITE
    bank.column_ready = channel.cycle
    if packet.place != bank.open_row:
        _open_row(memory, channel, bank, packet.place)


@inlined
def _group(timing: Record, bank: int) -> int:
    group: int = bank >> timing.group_shift & timing.group_mask & (MAX_BANK_GROUPS - 1)
    return group


@inlined
def _next_column(timing: Record, channel: Record) -> tuple[int, int]:
    """The cycle of the next read or write command, and its bank. Ties go round the banks."""
    first = channel.first_bank
    banks = (channel.busy_banks << MAX_DRAM_BANKS | channel.busy_banks) >> first & _ALL_BANKS
    best = NEVER * MAX_DRAM_BANKS
    while banks:
        turn = trailing_zeros(banks)
        banks &= banks - 1
        index = (turn + first) & (MAX_DRAM_BANKS - 1)
        bank = channel.banks[index]
        group_ready = channel.group_ready[_group(timing, index)]
        cycle = max(bank.column_ready, group_ready, channel.bus_ready[bank.is_writing & 1])
        best = min(best, cycle * MAX_DRAM_BANKS + turn)
    return best // MAX_DRAM_BANKS, (best + first) & (MAX_DRAM_BANKS - 1)


@inlined
def _finish_request(memory: Record, packet: Record, cycle: int) -> None:
    returned = int64((cycle + memory.dram.cl + 1) * memory.dram.ticks_per_cycle)
    packet.ready = returned + _RETURN_TICKS
    push(slice_at(memory.slices, int64(packet.port)).from_dram, packet)


@inlined
def _issue_column(memory: Record, channel: Record, index: int) -> None:
    timing, cycle, bank = memory.dram, channel.cycle, channel.banks[index]
    packet = as_packet(bank.current)
    channel.group_ready[_group(timing, index)] = cycle + timing.ccdl
    if bank.is_writing:
        read_gap, write_gap = timing.write_to_read, timing.ccd
        precharge_gap = timing.write_to_precharge
        memory.counters.dram_writes += 1
    else:
        read_gap, write_gap = timing.ccd, timing.read_to_write
        precharge_gap = timing.read_to_precharge
        memory.counters.dram_reads += 1
    channel.bus_ready[0] = max(channel.bus_ready[0], cycle + read_gap)
    channel.bus_ready[1] = max(channel.bus_ready[1], cycle + write_gap)
    bank.precharge_ready = max(bank.precharge_ready, cycle + precharge_gap)
    packet.bytes -= 1
    if packet.bytes == 0:
        _finish_request(memory, packet, cycle)
        bank.current = NULL
        channel.busy_banks &= ~(1 << index)
        if bank.requests.count:
            _start_request(memory, channel, bank)


@inlined
def _accept(memory: Record, channel: Record) -> bool:
    """Moves an arrival to its bank's queue. True if that bank was idle."""
    packet = pop(channel.arriving)
    bank = channel.banks[packet.source]
    push(bank.requests, packet)
    channel.queued += 1
    if bank.current != NULL:
        return False
    _start_request(memory, channel, bank)
    return True


@inlined
def _next_arrival(timing: Record, channel: Record) -> int:
    if channel.arriving.count == 0 or channel.queued >= timing.queue:
        return NEVER
    packet = as_packet(channel.arriving.head)
    if timing.in_order and channel.busy_banks >> packet.source & 1:
        return NEVER
    cycle: int = max(packet.ready, channel.cycle)
    return cycle


@internal
def run_channel(memory: Record, channel: Record, end: int) -> None:
    """Runs up to this tick. Arrivals are known that far: their delay outlasts a window."""
    timing = memory.dram
    until = int64(end * timing.cycles_per_tick)
    column, bank = _next_column(timing, channel)
    while True:
        arrival = _next_arrival(timing, channel)
        cycle = min(arrival, column)
        if cycle > until:
            break
        channel.cycle = cycle
        if arrival > column:
            _issue_column(memory, channel, bank)
        elif not _accept(memory, channel):
            continue
        column, bank = _next_column(timing, channel)
