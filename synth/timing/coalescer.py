"""Turns the addresses of a warp's lanes into sector packets, or into shared-memory cycles."""

import numpy as np

from synth.emulator.coalescing import bank_conflicts, sectors_of
from synth.jit import Array, Record, inlined, internal, trailing_zeros
from synth.ptx.meanings.addresses import LOCAL_WINDOW, SHARED_WINDOW, WINDOW_BYTES
from synth.timing.layout import (
    ATOMIC,
    CONSTANT_SPACE,
    GENERIC_SPACE,
    GLOBAL_SPACE,
    LOCAL_SPACE,
    SHARED_SPACE,
    WRITE,
    as_packet,
)
from synth.timing.packets import new_packet, push

_SECTOR_BITS = 5
_BYTE_IN_SECTOR = (1 << _SECTOR_BITS) - 1
_BANK_BYTES = 4

# Where local memory lies in DRAM: above any heap.
_LOCAL_BASE = 1 << 39


@inlined
def _space(instruction: Record, addresses: Array, lanes: int) -> int:
    if instruction.space != GENERIC_SPACE:
        return instruction.space  # type: ignore[no-any-return]
    address = np.int64(addresses[trailing_zeros(lanes) & 31])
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
def _add_sector(machine: Record, access: Record, kind: int, sector: int) -> Record:
    packet = new_packet(machine, kind, sector)
    packet.warp = access.warp
    packet.pc = access.pc
    packet.bytes = 0
    push(access.sectors, packet)
    return packet


@inlined
def _gather(machine: Record, warp: Record, space: int, addresses: Array, lanes: int) -> int:
    """Lists the lanes' addresses in DRAM. Local memory interleaves all threads, word by word."""
    count = 0
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1
        address = np.int64(addresses[lane])
        if space == LOCAL_SPACE:
            word = (address - LOCAL_WINDOW) // _BANK_BYTES * machine.threads + warp.first_thread
            address = _LOCAL_BASE + (word + lane) * _BANK_BYTES + address % _BANK_BYTES
        machine.scratch[count] = address
        count += 1
    return count


@inlined
def _add_with_bytes(machine: Record, access: Record, kind: int, count: int, size: int) -> None:
    """Atomics on one address cannot share a packet, so a sector may need several."""
    sector = previous = -1
    written = repeats = packets = 0
    for place in range(count - 1, -1, -1):
        address = machine.scratch[place]
        repeats = repeats + 1 if address == previous and kind == ATOMIC else 1
        previous = address
        if address >> _SECTOR_BITS != sector:
            sector, written, packets = address >> _SECTOR_BITS, 0, 0
        if repeats > packets:
            _add_sector(machine, access, kind, sector)
            packets += 1
        written |= ((1 << size) - 1) << (address & _BYTE_IN_SECTOR)
        as_packet(access.sectors.tail).bytes = written


@internal
def coalesce(
    machine: Record, access: Record, warp: Record, instruction: Record, addresses: Array, lanes: int
) -> None:
    """Sectors go highest first. As in GPGPU-Sim, a vector counts as its first element."""
    space = access.space = _space(instruction, addresses, lanes)
    if space == SHARED_SPACE:
        access.shared_cycles = bank_conflicts(addresses, lanes, _BANK_BYTES)
    elif space == CONSTANT_SPACE:
        return
    elif space == GLOBAL_SPACE and instruction.kind != WRITE and instruction.kind != ATOMIC:
        count = sectors_of(addresses, lanes, machine.scratch)
        _sort(machine.scratch, count)
        for place in range(count - 1, -1, -1):
            _add_sector(machine, access, instruction.kind, machine.scratch[place])
    else:
        count = _gather(machine, warp, space, addresses, lanes)
        _sort(machine.scratch, count)
        size = min(instruction.word_bytes, _BANK_BYTES if space == LOCAL_SPACE else 16)
        _add_with_bytes(machine, access, instruction.kind, count, size)
