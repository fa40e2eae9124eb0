"""Ties each access to the allocation that its pointer came from.

Allocations touch, so nothing else shows an overrun into the next one.
"""

import struct

import numpy as np

from synth.emulator.memory import VARIABLES_START, Memory
from synth.jit import Array
from synth.ptx.kernel import Kernel
from synth.ptx.pointers import pointer_origins

_NO_LIMIT = np.iinfo(np.int64).max
_POINTER = struct.Struct("<q")


class Limits:
    def __init__(self, kernel: Kernel, ops: Array) -> None:
        self.strays: Array = ops["stray"]
        self._spans, self._limits = ops["span"], ops["limit"]
        accesses: dict[frozenset[int], list[int]] = {}
        for pc, origins in pointer_origins(kernel).items():
            accesses.setdefault(origins, []).append(pc)
        self._accesses = {origins: np.array(pcs) for origins, pcs in accesses.items()}
        self._offsets = frozenset().union(*accesses)
        self._ends: dict[int, int] | None = None

    def set(self, params: bytes, memory: Memory) -> None:
        """Prepares the ops for a launch with these parameters."""
        self._spans.fill(0)
        self.strays.fill(0)
        ends = {}
        for offset in self._offsets:
            (value,) = _POINTER.unpack_from(params, offset)
            if value >= VARIABLES_START:
                # A pointer that is not an allocation's start may be biased, as `a - 1` is.
                ends[offset] = memory.ends.get(value, _NO_LIMIT)
        if ends != self._ends:
            self._ends = ends
            self._limits.fill(_NO_LIMIT)
            for origins, pcs in self._accesses.items():
                if len(pointers := origins & ends.keys()) == 1:
                    self._limits[pcs] = ends[min(pointers)]
