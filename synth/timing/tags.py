"""The memory of a group of identical caches."""

import numpy as np

from synth.emulator.state import row_addresses
from synth.gpus.machine import L1, L2
from synth.jit import Array
from synth.timing.arena import Arena
from synth.timing.cache import NEVER_EVICTED
from synth.timing.layout import SECTORS_PER_LINE
from synth.timing.vectors import WORDS


class Tags:
    def __init__(self, arena: Arena, caches: Array, sets: int, ways: int, limits: L1 | L2) -> None:
        """`ways` is the most that the caches will have."""
        shape = len(caches), sets, -(-ways // WORDS) * WORDS
        self._caches = caches
        self._tags, self._ranks = arena.zeros(shape, np.uint32), arena.zeros(shape, np.uint32)
        caches["tags"], caches["ranks"] = row_addresses(self._tags), row_addresses(self._ranks)
        caches["sectors"] = row_addresses(arena.zeros((*shape, SECTORS_PER_LINE), np.int64))
        caches["lines"], caches["stride"] = sets * shape[2], shape[2]
        caches["is_lru"] = limits.replacement == "lru"
        caches["max_fetches"] = limits.outstanding_misses
        caches["max_merged"] = min(limits.merged_misses, np.iinfo(np.uint8).max)
        self.empty(len(caches), ways)

    def empty(self, count: int, ways: int) -> None:
        """Empties the first `count` caches, and gives them so many ways."""
        self._tags[:count] = self._ranks[:count] = 0
        self._ranks[:count, :, ways:] = NEVER_EVICTED
        self._caches["groups"] = -(-ways // WORDS)
        self._caches["dirty_lines"] = 0
