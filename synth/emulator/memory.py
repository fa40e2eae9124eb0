"""Device memory: one sparse mapping, in which a device address is an offset."""

import bisect
import contextlib
import hashlib
import mmap
from dataclasses import dataclass

import numpy as np

from synth.emulator.capacity import MAX_LIVE_BYTES
from synth.emulator.state import EXTENT
from synth.errors import AddressError
from synth.jit import Array

VARIABLES_START = 0x1000_0000
HEAP_START = 0xC000_0000
ALIGNMENT = 256
_ADDRESS_SPACE = 1 << 39
_HUGE_PAGE = 1 << 21
_NULL_BYTES = 1 << 24
"""An address below this is taken for an offset from a null pointer."""


@dataclass(frozen=True, slots=True)
class Allocation:
    address: int
    size: int
    symbol: str | None = None
    """The variable that lives here, unless this is on the heap."""

    @property
    def end(self) -> int:
        return self.address + self.size


class Memory:
    """Allocations are consecutive, aligned and never reused, as in GPGPU-Sim."""

    def __init__(self) -> None:
        flags = mmap.MAP_PRIVATE | mmap.MAP_NORESERVE
        self._mapping = mmap.mmap(-1, _ADDRESS_SPACE, flags=flags)
        self.bytes: Array = np.frombuffer(self._mapping, np.uint8)
        self.host_address: int = self.bytes.ctypes.data
        self.allocations: list[Allocation] = []
        self.ends: dict[int, int] = {}
        """Each allocation's end, by its start."""
        self.live_bytes = 0
        self._next = {VARIABLES_START: VARIABLES_START, HEAP_START: HEAP_START}
        self._extents: Array | None = None

    def allocate(self, size: int, symbol: str | None = None) -> Allocation:
        area, limit = (VARIABLES_START, HEAP_START) if symbol else (HEAP_START, _ADDRESS_SPACE)
        allocation = Allocation(self._next[area], size, symbol)
        if allocation.end > limit or self.live_bytes + size > MAX_LIVE_BYTES:
            raise AddressError(f"the device has no room for {size:,} more bytes")
        self._next[area] += _round_up(max(size, 1), ALIGNMENT)
        bisect.insort(self.allocations, allocation, key=lambda each: each.address)
        self.ends[allocation.address] = allocation.end
        self.live_bytes += size
        self._extents = None
        with contextlib.suppress(OSError):  # the host may have no huge pages
            self._advise(mmap.MADV_HUGEPAGE, allocation, _HUGE_PAGE)
        return allocation

    def free(self, address: int) -> None:
        index = self._index(address)
        if index < 0 or self.allocations[index].address != address or address < HEAP_START:
            raise AddressError(f"cannot free {address:#x}: no allocation starts there")
        allocation = self.allocations.pop(index)
        del self.ends[address]
        self.live_bytes -= allocation.size
        self._extents = None
        self._advise(mmap.MADV_DONTNEED, allocation, mmap.PAGESIZE)

    def _advise(self, advice: int, allocation: Allocation, page: int) -> None:
        start, end = _round_up(allocation.address, page), allocation.end // page * page
        if start < end:
            self._mapping.madvise(advice, start, end - start)

    def _index(self, address: int) -> int:
        return bisect.bisect_right(self.allocations, address, key=lambda each: each.address) - 1

    def find(self, address: int) -> Allocation | None:
        index = self._index(address)
        inside = index >= 0 and address < self.allocations[index].end
        return self.allocations[index] if inside else None

    def view(self, address: int, size: int) -> Array:
        allocation = self.find(address)
        if size and (allocation is None or address + size > allocation.end):
            place = self.locate(address, address)
            raise AddressError(f"{size:,} bytes at {place} are out of bounds")
        return self.bytes[address : address + size]

    def fill(self, address: int, byte: int, size: int) -> None:
        view, start = self.view(address, size), _round_up(address, _HUGE_PAGE) - address
        end = (address + size) // _HUGE_PAGE * _HUGE_PAGE - address
        if byte or start >= end:
            view[:] = byte
        else:
            # Pages that are given back read as zeros, and take no memory until they are used.
            view[:start] = view[end:] = 0
            self._advise(mmap.MADV_DONTNEED, Allocation(address, size), _HUGE_PAGE)

    def locate(self, address: int, near_to: int) -> str:
        """For a message, where an address lies from the allocation nearest to `near_to`."""
        if 0 <= address < _NULL_BYTES:
            return f"{address:#x} (a null pointer{f', plus {address:,}' * bool(address)})"
        if not self.allocations:
            return f"{address:#x}"
        near = min(self.allocations, key=lambda a: max(a.address - near_to, near_to - a.end + 1))
        name = near.symbol or "an allocation"
        return f"{address:#x} (offset {address - near.address:,} in {name} of {near.size:,} bytes)"

    @property
    def extents(self) -> Array:
        """The allocations in order, for compiled code."""
        if self._extents is None:
            pairs = [(each.address, each.end) for each in self.allocations]
            self._extents = np.array(pairs, EXTENT)
        return self._extents

    def digest(self) -> bytes:
        digest = hashlib.sha256()
        for allocation in self.allocations:
            digest.update(self.bytes[allocation.address : allocation.end].data)
        return digest.digest()


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
