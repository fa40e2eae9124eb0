"""Tells a launch's pointers from its scalars, and both from bytes that differ between runs."""

import bisect

import numpy as np

from synth.emulator.memory import HEAP_START, Allocation, Memory
from synth.ptx.kernel import Kernel

_HOST_ADDRESSES = range(0x5500_0000_0000, 0x8000_0000_0000)
"""Where Linux puts a program, its heap and its stack, at random."""

_SOME_HOST_ADDRESS = 0x7F00_0000_0000
_LEAST_BIAS = 1 << 20


class Parameters:
    """How one kernel reads its parameters."""

    def __init__(self, kernel: Kernel) -> None:
        # Padding between arguments holds whatever was on the host's stack, so it is left out.
        self._used = np.zeros(kernel.param_bytes, bool)
        self._words: set[int] = set()
        """The offsets at which a pointer may be."""
        self._whole = {each.offset for each in kernel.params if each.element in ("u64", "b64")}
        """The offsets of words that are known to be one value, and not two or one with padding."""

        packs = any(at.opcode == "mov" and len(at.sources) > 1 for at in kernel.body)
        in_halves = packs or bool(kernel.local_bytes)
        tested = {name for at in kernel.body if at.opcode in ("cvta", "setp") for name in at.reads}
        for at in kernel.body:
            if at.reads_parameter and at.address:
                variable, type_ = kernel.symbols[str(at.address.base)], at.types[-1]
                start = variable.offset + at.address.offset
                self._used[start : start + at.access_bytes] = True
                # The float -2 beside a zero has the bits of the first allocation's address.
                if not type_.is_float and (type_.bits == 64 or (in_halves and variable.size >= 8)):
                    self._words.update(range(start, start + at.access_bytes))
                if not type_.is_float and type_.bits == 64:
                    loaded = enumerate(map(str, at.destinations))
                    self._whole.update(start + 8 * n for n, name in loaded if name in tested)
            for name in (getattr(each, "name", "") for each in at.sources):
                if (named := kernel.symbols.get(name)) and named.space == "param":
                    self._used[named.offset : named.offset + named.size] = True
                    self._words.update(range(named.offset, named.offset + named.size))
        self._words &= set(range(0, kernel.param_bytes - 7, 8))

    def pointers(self, params: bytes, memory: Memory) -> dict[int, Allocation]:
        """By offset, the allocation to which each pointer belongs."""
        found = {at: _owner(memory, word(params, at)) for at in sorted(self._words)}
        return {at: each for at, each in found.items() if each}

    def scalars(self, params: bytes, pointers: dict[int, Allocation]) -> bytes:
        kept = bytearray(np.frombuffer(params, np.uint8)[: len(self._used)] * self._used)
        for at in self._whole & self._words:
            if word(params, at) in _HOST_ADDRESSES:
                kept[at : at + 8] = _SOME_HOST_ADDRESS.to_bytes(8, "little")
        for at in pointers:
            kept[at : at + 8] = bytes(8)
        return bytes(kept)


def word(params: bytes, offset: int) -> int:
    return int.from_bytes(params[offset : offset + 8], "little")


def _owner(memory: Memory, address: int) -> Allocation | None:
    """A pointer may be one past the end, or biased, as for an array that is indexed from one."""
    if inside := memory.find(address) or memory.find(address - 1):
        return inside
    index = bisect.bisect_right(memory.allocations, address, key=lambda each: each.address)
    for above in memory.allocations[index : index + 1]:
        if above.address >= HEAP_START and above.address - address <= max(above.size, _LEAST_BIAS):
            return above
    return None
