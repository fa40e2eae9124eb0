"""A DRAM channel: banks with open rows, served first-ready, first-come-first-served."""

from numba import int64

from synth.jit import Record, inlined, internal, trailing_zeros
from synth.timing.address_map import bank_and_row
from synth.timing.layout import MAX_DRAM_BANKS, WRITE, as_channel, as_packet, slice_at
from synth.timing.moments import NEVER
from synth.timing.packets import free_packet, pop, push
from synth.timing.pointers import NULL, address_of
from synth.timing.wheel import wake

CLOSED = -1
WAITS_FOR_DRAM = 1

# Every arrival is known `latency` cycles ahead, so a channel can issue commands in batches.
_BATCH_CYCLES = 16
_RETURN_CYCLES = 2
_ALL_BANKS = (1 << MAX_DRAM_BANKS) - 1


@inlined
def request_dram(machine: Record, l2_slice: Record, packet: Record) -> None:
    channel = as_channel(l2_slice.channel)
    packet.bank, packet.row = bank_and_row(machine.address_map, packet.sector)
    arrival = machine.now + 1 + machine.dram.latency
    packet.ready = int64(arrival * machine.dram.cycles_per_sm_cycle) + 1
    l2_slice.dram_requests += 1
    push(channel.arriving, packet)
    if channel.arriving.count == 1:
        wake(machine, channel.alarm, arrival)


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
def _open_row(machine: Record, channel: Record, bank: Record, row: int) -> None:
    timing = machine.dram
    closed = channel.cycle
    if bank.open_row != CLOSED:
        closed = max(closed, bank.precharge_ready) + timing.rp
    activated = _activation_cycle(timing, channel, max(closed, bank.activate_ready))
    bank.open_row = row
    bank.precharge_ready = activated + timing.ras
    bank.activate_ready = activated + timing.rc
    bank.column_ready = activated + (timing.rcd_write if bank.is_writing else timing.rcd)
    machine.counters.dram_activations += 1


@inlined
def _pop_row_hit_or_oldest(bank: Record) -> Record:
    queue = bank.requests
    before = as_packet(queue.head)
    if before.row != bank.open_row:
        for _ in range(queue.count - 1):
            packet = as_packet(before.next)
            if packet.row == bank.open_row:
                before.next = packet.next
                queue.tail = address_of(before) if queue.tail == address_of(packet) else queue.tail
                queue.count -= 1
                return packet
            before = packet
    return pop(queue)


@internal
def _start_request(machine: Record, channel: Record, bank: Record) -> None:
    packet = _pop_row_hit_or_oldest(bank)
    channel.queued -= 1
    channel.busy_banks |= 1 << packet.bank
    channel.first_bank = (channel.first_bank + 1) & machine.dram.bank_mask
    bank.current = address_of(packet)
    bank.is_writing = packet.kind == WRITE
    bank.column_ready = channel.cycle
    if packet.row != bank.open_row:
        _open_row(machine, channel, bank, packet.row)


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
        group_ready = channel.group_ready[index & timing.group_mask]
        cycle = max(bank.column_ready, group_ready, channel.bus_ready[bank.is_writing & 1])
        best = min(best, cycle * MAX_DRAM_BANKS + turn)
    return best // MAX_DRAM_BANKS, (best + first) & (MAX_DRAM_BANKS - 1)


@inlined
def _finish_request(machine: Record, packet: Record, cycle: int) -> None:
    l2_slice = slice_at(machine.slices, packet.slice)
    l2_slice.dram_requests -= 1
    if l2_slice.waits_for == WAITS_FOR_DRAM:
        wake(machine, l2_slice.alarm, machine.now + 1)
    if packet.kind == WRITE:
        free_packet(machine, packet)
        return
    returned = int64((cycle + machine.dram.cl + 1) * machine.dram.sm_cycles_per_cycle)
    packet.ready = max(returned + _RETURN_CYCLES, machine.now + 1)
    push(l2_slice.fills, packet)
    if l2_slice.fills.count == 1:
        wake(machine, l2_slice.alarm, packet.ready)


@inlined
def _issue_column(machine: Record, channel: Record, index: int) -> None:
    timing, cycle, bank = machine.dram, channel.cycle, channel.banks[index]
    packet = as_packet(bank.current)
    channel.group_ready[index & timing.group_mask] = cycle + timing.ccdl
    if bank.is_writing:
        read_gap, write_gap = timing.write_to_read, timing.ccd
        precharge_gap = timing.write_to_precharge
        machine.counters.dram_writes += 1
    else:
        read_gap, write_gap = timing.ccd, timing.read_to_write
        precharge_gap = timing.read_to_precharge
        machine.counters.dram_reads += 1
    channel.bus_ready[0] = max(channel.bus_ready[0], cycle + read_gap)
    channel.bus_ready[1] = max(channel.bus_ready[1], cycle + write_gap)
    bank.precharge_ready = max(bank.precharge_ready, cycle + precharge_gap)
    packet.bytes -= 1
    if packet.bytes == 0:
        _finish_request(machine, packet, cycle)
        bank.current = NULL
        channel.busy_banks &= ~(1 << index)
        if bank.requests.count:
            _start_request(machine, channel, bank)


@inlined
def _accept(machine: Record, channel: Record) -> bool:
    """Moves an arrival to its bank's queue. True if that bank was idle."""
    packet = pop(channel.arriving)
    bank = channel.banks[packet.bank]
    push(bank.requests, packet)
    channel.queued += 1
    if bank.current != NULL:
        return False
    _start_request(machine, channel, bank)
    return True


@inlined
def _next_arrival(timing: Record, channel: Record) -> int:
    if channel.arriving.count == 0 or channel.queued >= timing.queue:
        return NEVER
    cycle: int = max(as_packet(channel.arriving.head).ready, channel.cycle)
    return cycle


@internal
def run_channel(machine: Record, channel: Record) -> None:
    timing = machine.dram
    until = int64((machine.now + min(_BATCH_CYCLES, timing.latency)) * timing.cycles_per_sm_cycle)
    column, bank = _next_column(timing, channel)
    while True:
        arrival = _next_arrival(timing, channel)
        cycle = min(arrival, column)
        if cycle > until:
            break
        channel.cycle = cycle
        if arrival > column:
            _issue_column(machine, channel, bank)
        elif not _accept(machine, channel):
            continue
        column, bank = _next_column(timing, channel)
    if cycle < NEVER:
        due = int64(cycle * timing.sm_cycles_per_cycle)
        wake(machine, channel.alarm, max(due, machine.now + 1))
