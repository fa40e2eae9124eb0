"""What L2 passes on to DRAM, from reuse distances and from what a launch inherits."""

import numpy as np

from synth.gpus.granules import SECTOR_BYTES
from synth.jit import Array
from synth.models.accesses import REUSE_LIMITS, Accesses
from synth.models.remembering import remembered
from synth.profile.schema import Stratum

_PROGRESS = (np.arange(32) + 0.5) / 32


class Inheritance:
    """What earlier launches and copies left, by the bytes that have been touched since."""

    def __init__(self, stratum: Stratum, accesses: Accesses) -> None:
        points = accesses.low[:, None] + accesses.extent[:, None] * _PROGRESS
        self.depths = np.full(points.shape, np.inf)
        """For evenly spaced addresses of each access."""
        depths, written = [0.0], [0.0]
        for event in reversed(stratum.samples[0].inherited):
            size = sum(each.high - each.low for each in event)
            for each in event:
                # An event's ranges were swept together, upwards.
                age = depths[-1] + size * (each.high - points) / max(each.high - each.low, 1)
                inside = (each.low <= points) & (points < each.high)
                np.minimum(self.depths, age, out=self.depths, where=inside)
            depths.append(depths[-1] + size)
            written.append(written[-1] + sum(e.high - e.low for e in event if e.written))
        self.size = depths[-1]
        self._dirt = depths, written

    def dirty_bytes(self, depth: float) -> float:
        return float(np.interp(depth, *self._dirt))


@remembered
def inheritance_of(stratum: Stratum, accesses: Accesses) -> Inheritance:
    return Inheritance(stratum, accesses)


def dram_sectors(
    accesses: Accesses, inherited: Inheritance, waves: float, capacity: float, room: float
) -> tuple[Array, Array]:
    """For each instruction, the sectors that a launch reads from DRAM, and that it evicts to it.

    Of what the launch inherits, the last `room` bytes are still in L2 when it starts.
    """
    fresh_bytes = accesses.fresh.sum() * SECTOR_BYTES
    lost = np.clip(np.log2(REUSE_LIMITS / capacity), 0, 1)
    lost[-1] = 1
    far = accesses.sectors * (accesses.reuse @ lost) * ~accesses.is_local

    # The distances know nothing of copies. A sweep of more than L2 holds evicts what it has yet to
    # reach, so each of its waves misses as much again.
    absent = accesses.fresh @ (inherited.depths >= room).mean(axis=1) * SECTOR_BYTES
    is_cascade = ~np.isnan(accesses.lane_stride[:, None]) & (fresh_bytes > capacity)
    brought = np.where(is_cascade, min(absent * waves, fresh_bytes), absent) * _PROGRESS
    found = (inherited.depths + brought < room).mean(axis=1)
    missing = far - np.minimum(far, accesses.fresh) * found

    # What is allocated pushes out the inheritance first, and then the launch's own lines.
    allocated = missing.sum() * SECTOR_BYTES
    is_written = accesses.is_store | accesses.is_atomic
    stored = accesses.distinct[is_written & ~accesses.is_local].sum()
    own_share = min(stored / max(accesses.fresh.sum(), 1), 1)
    evicted = inherited.dirty_bytes(capacity) - inherited.dirty_bytes(capacity - allocated)
    evicted += own_share * max(allocated - capacity, 0)
    return missing * ~accesses.is_store, missing * evicted / max(allocated, 1)
