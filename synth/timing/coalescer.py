"""Turns the addresses of a warp's lanes into sectors, or into shared-memory cycles."""

from numba import int64

from synth.emulator.coalescing import bank_conflicts, sectors_of
from synth.emulator.state import LANES
from synth.jit import Array, Record, inlined, internal, popcount, trailing_zeros
from synth.ptx.meanings.addresses import LOCAL_WINDOW, SHARED_WINDOW, WINDOW_BYTES
from synth.timing import trace
from synth.timing.cache import WHOLE_SECTOR
from synth.timing.layout import (
    ATOMIC,
    CONSTANT_SPACE,
    GENERIC_SPACE,
    GLOBAL_SPACE,
    LOCAL_SPACE,
    SHARED_SPACE,
    UNCACHED_READ,
    WRITE,
)
from synth.timing.packets import new_packet, push
from synth.timing.pointers import address_of

_SECTOR_BITS = 5
_BYTE_IN_SECTOR = (1 << _SECTOR_BITS) - 1
_BANK_BYTES = 4
_NO_ADDRESS = 1 << 62

# Where local memory lies in DRAM: above any heap. A stray load wraps round within it, and so does a
# lane whose generic address is in another space than the first lane's.
_LOCAL_BASE = _LOCAL_BYTES = 1 << 38


@inlined
def _space(instruction: Record, addresses: Array, lanes: int) -> int:
    space: int = int64(instruction.space)
    if space != GENERIC_SPACE:
        return space
    address = addresses[trailing_zeros(lanes) & 31]
    if 0 <= address - SHARED_WINDOW < WINDOW_BYTES:
        return SHARED_SPACE
    return LOCAL_SPACE if 0 <= address - LOCAL_WINDOW < WINDOW_BYTES else GLOBAL_SPACE


@inlined
def _sort(values: Array, count: int) -> None:
    """An insertion sort, because lanes are nearly always in order already."""
    for unsorted in range(1, count):
        value, place = values[unsorted], unsorted
        while place and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value


@inlined
def _gather(machine: Record, warp: Record, space: int, addresses: Array, lanes: int) -> int:
    """Lists the lanes' addresses in DRAM. Local memory interleaves all threads, word by word."""
    count = 0
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1
        address = addresses[lane]
        if space == LOCAL_SPACE:
            word = (address - LOCAL_WINDOW) // _BANK_BYTES * machine.threads + warp.first_thread
            offset = (word + lane) * _BANK_BYTES + address % _BANK_BYTES
            address = _LOCAL_BASE + offset % _LOCAL_BYTES
        machine.scratch[count] = address
        count += 1
    return count


@inlined
def _trace_writes(machine: Record, warp: Record, count: int, size: int) -> int:
    """A sector that is only partly written takes a second word, with a bit for each byte."""
    sectors = written = 0
    for place in range(count - 1, -1, -1):
        address = machine.scratch[place]
        sector = address >> _SECTOR_BITS
        written |= ((1 << size) - 1) << (address & _BYTE_IN_SECTOR) & WHOLE_SECTOR
        if place == 0 or machine.scratch[place - 1] >> _SECTOR_BITS != sector:
            trace.append(machine, warp.trace, sector if written == WHOLE_SECTOR else ~sector)
            if written != WHOLE_SECTOR:
                trace.append(machine, warp.trace, written)
            sectors, written = sectors + 1, 0
    return sectors


@inlined
def _trace_sectors(machine: Record, warp: Record, count: int, is_atomic: bool) -> int:
    """Atomics on one address cannot share a packet, so a sector may need several."""
    sector = previous = -1
    repeats = packets = total = 0
    for place in range(count - 1, -1, -1):
        address = machine.scratch[place]
        repeats = repeats + 1 if address == previous and is_atomic else 1
        previous = address
        if address >> _SECTOR_BITS != sector:
            sector, packets = address >> _SECTOR_BITS, 0
        if repeats > packets:
            trace.append(machine, warp.trace, sector)
            packets, total = packets + 1, total + 1
    return total


@inlined
def _sector_bounds(addresses: Array, lanes: int) -> tuple[int, int]:
    lowest, highest = _NO_ADDRESS, 0
    for lane in range(LANES):
        lowest = min(lowest, addresses[lane] if lanes >> lane & 1 else _NO_ADDRESS)
        highest = max(highest, addresses[lane] if lanes >> lane & 1 else 0)
    return lowest >> _SECTOR_BITS, highest >> _SECTOR_BITS


@inlined
def _trace_nearby_reads(
    machine: Record, warp: Record, addresses: Array, lanes: int, highest: int
) -> int:
    """Sectors close together fit in one word of bits, which sorts them and drops repeats."""
    below = 0
    for lane in range(LANES):
        below |= (lanes >> lane & 1) << (highest - (addresses[lane] >> _SECTOR_BITS) & 63)
    count = popcount(below)
    while below:
        trace.append(machine, warp.trace, highest - trailing_zeros(below))
        below &= below - 1
    return count


@inlined
def _trace_global_reads(machine: Record, warp: Record, addresses: Array, lanes: int) -> int:
    lowest, highest = _sector_bounds(addresses, lanes)
    if highest - lowest < 64:
        return _trace_nearby_reads(machine, warp, addresses, lanes, highest)
    count = sectors_of(addresses, lanes, machine.scratch)
    _sort(machine.scratch, count)
    for place in range(count - 1, -1, -1):
        trace.append(machine, warp.trace, machine.scratch[place])
    return count


@internal
def trace_access(
    machine: Record, warp: Record, instruction: Record, addresses: Array, lanes: int
) -> None:
    """Sectors go highest first. As in GPGPU-Sim, a vector counts as its first element."""
    space, kind = _space(instruction, addresses, lanes), instruction.kind
    heading = trace.append(machine, warp.trace, 0)
    shared_cycles = sectors = 0
    if space == SHARED_SPACE:
        shared_cycles = bank_conflicts(addresses, lanes, _BANK_BYTES)
    elif space == GLOBAL_SPACE and kind != WRITE and kind != ATOMIC:
        sectors = _trace_global_reads(machine, warp, addresses, lanes)
    elif space != CONSTANT_SPACE:
        count = _gather(machine, warp, space, addresses, lanes)
        _sort(machine.scratch, count)
        if kind == WRITE:
            size = min(instruction.word_bytes, _BANK_BYTES if space == LOCAL_SPACE else 32)
            sectors = _trace_writes(machine, warp, count, size)
        else:
            sectors = _trace_sectors(machine, warp, count, kind == ATOMIC)
    heading.value = trace.entry(space, shared_cycles, sectors)


@inlined
def read_access(machine: Record, warp: Record, instruction: Record, access: Record) -> None:
    """Reads back what `trace_access` wrote, making a packet for each sector."""
    access.space, access.shared_cycles, sectors = trace.fields(trace.take(machine, warp.trace))
    kind = int64(instruction.kind)
    if not machine.l1_caches_global and access.space == GLOBAL_SPACE and kind <= WRITE:
        kind += UNCACHED_READ
    for _ in range(sectors):
        sector = trace.take(machine, warp.trace)
        packet = new_packet(machine.packets, kind, ~sector if sector < 0 else sector)
        packet.bytes = trace.take(machine, warp.trace) if sector < 0 else WHOLE_SECTOR
        packet.warp, packet.instruction = address_of(warp), address_of(instruction)
        push(access.sectors, packet)
