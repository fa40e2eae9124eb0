"""What L2 passes on to DRAM, from reuse distances and from what a launch inherits."""

from collections.abc import Sequence

import numpy as np

from synth.gpus import Gpu
from synth.gpus.granules import SECTOR_BYTES
from synth.jit import Array
from synth.models.accesses import REUSE_LIMITS, Accesses
from synth.models.neighbours import Neighbours
from synth.models.remembering import remembered
from synth.profile.history import in_buffers
from synth.profile.schema import Range, Stratum

_PROGRESS = (np.arange(32) + 0.5) / 32


class Inheritance:
    """What earlier launches and copies left, by the bytes that have been touched since."""

    def __init__(self, events: Sequence[Sequence[Range]], accesses: Accesses) -> None:
        points = accesses.low[:, None] + accesses.extent[:, None] * _PROGRESS
        self.depths = np.full(points.shape, np.inf)
        """For evenly spaced addresses of each access."""
        depths, written = [0.0], [0.0]
        for event in reversed(events):
            size = sum(each.high - each.low for each in event)
            for each in event:
                # An event's ranges were swept together, upwards.
                age = depths[-1] + size * (each.high - points) / max(each.high - each.low, 1)
                inside = (each.low <= points) & (points < each.high)
                np.minimum(self.depths, age, out=self.depths, where=inside)
            depths.append(depths[-1] + size)
            written.append(written[-1] + sum(e.high - e.low for e in event if e.written))
        self.overtaken = _overtaken(self.depths, accesses.fresh * SECTOR_BYTES / len(_PROGRESS))
        self.size = depths[-1]
        self._dirt = depths, written

    def dirty_bytes(self, depth: float) -> float:
        return float(np.interp(depth, *self._dirt))


def _overtaken(depths: Array, weights: Array) -> Array:
    """For each address, the older bytes that the launch's sweeps touch before they reach it."""
    order = np.argsort(-depths, axis=None, kind="stable")
    rows, columns = np.unravel_index(order, depths.shape)
    earlier = weights[rows, None] * (columns[:, None] < np.arange(len(_PROGRESS)))
    overtaken = np.empty(depths.shape)
    overtaken[rows, columns] = earlier.cumsum(axis=0)[np.arange(len(order)), columns]
    return overtaken


def inheritance_of(stratum: Stratum, accesses: Accesses, gpu: Gpu) -> Inheritance:
    return (_with_copies if gpu.l2.filled_by_copies else _without_copies)(stratum, accesses)


@remembered
def _with_copies(stratum: Stratum, accesses: Accesses) -> Inheritance:
    return Inheritance(in_buffers(stratum.samples[0].inherited), accesses)


@remembered
def _without_copies(stratum: Stratum, accesses: Accesses) -> Inheritance:
    """A copy is one range that is not written, and none came after the launch's predecessors."""
    sample = stratum.samples[0]
    inherited = in_buffers(sample.inherited)
    older, events = len(inherited) - len(sample.predecessors), enumerate(inherited)
    launches = [
        each for n, each in events if n >= older or any(e.written for e in each) or each[1:]
    ]
    return Inheritance(launches, accesses)


def dram_sectors(
    accesses: Accesses,
    inherited: Inheritance,
    waves: float,
    traffic: float,
    capacity: float,
    neighbours: Neighbours,
) -> tuple[Array, Array]:
    """For each instruction, the sectors that a launch reads from DRAM, and that it evicts to it.

    `traffic` is the bytes that the launch asks of L2.
    """
    fresh_bytes = max(accesses.fresh.sum() * SECTOR_BYTES, 1)

    def intruding(launches: Array) -> Array:
        return capacity * np.minimum(neighbours.inflow * launches, neighbours.footprint)

    def lost(pace: float) -> Array:
        """Neighbours lengthen a distance by what they touch in the time that it takes."""
        distances = REUSE_LIMITS + intruding(REUSE_LIMITS / pace)
        return np.append(np.clip(np.log2(distances[:-1] / capacity), 0, 1), 1)

    # An access's longest distances are those of its first touches, which span whole launches.
    longer = accesses.reuse[:, ::-1].cumsum(axis=1)[:, ::-1] - accesses.reuse
    first = np.clip((accesses.fresh / accesses.sectors)[:, None] - longer, 0, accesses.reuse)
    far = first @ lost(fresh_bytes) + (accesses.reuse - first) @ lost(max(traffic, fresh_bytes))
    far *= accesses.sectors * ~accesses.is_local

    # The distances know nothing of copies. A gather that comes back to its data finds them early.
    room = capacity * (1 - neighbours.displaced)
    is_sweep = ~np.isnan(accesses.lane_stride)
    lateness = np.where(is_sweep, 1, np.minimum(2 * accesses.fresh / accesses.sectors, 1))
    depths = inherited.depths + intruding(lateness[:, None] * _PROGRESS)
    absent = accesses.fresh @ (inherited.depths >= room).mean(axis=1) * SECTOR_BYTES
    is_found = depths + absent * _PROGRESS < room
    # A sweep evicts what it has yet to reach, but a wave runs at once and misses only the excess.
    excess = np.where(is_found, depths + inherited.overtaken - room, 0)
    doomed = (excess > 0).mean(axis=1) * is_sweep
    again = excess.max() * waves / SECTOR_BYTES
    found = is_found.mean(axis=1) - doomed * min(again / max(accesses.fresh @ doomed, 1), 1)
    missing = far - np.minimum(far, accesses.fresh) * found

    # What is allocated pushes out the inheritance first, and then the launch's own lines.
    allocated = missing.sum() * SECTOR_BYTES
    is_written = accesses.is_store | accesses.is_atomic
    stored = accesses.distinct[is_written & ~accesses.is_local].sum()
    own_share = min(stored / max(accesses.fresh.sum(), 1), 1)
    evicted = inherited.dirty_bytes(capacity) - inherited.dirty_bytes(capacity - allocated)
    evicted += own_share * max(allocated - capacity, 0)
    return missing * ~accesses.is_store, missing * evicted / max(allocated, 1)
