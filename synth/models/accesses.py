"""What a stratum's memory instructions do on any machine, as a column for each trait."""

import math

import numpy as np

from synth.gpus.granules import LINE_BYTES, SECTOR_BYTES, WARP_SIZE
from synth.jit import Array
from synth.models.remembering import remembered
from synth.profile.schema import REUSE_BUCKETS, Access, KernelProfile, Stratum
from synth.ptx.opcodes import Effect, effect
from synth.ptx.syntax import Instruction

SECTORS_PER_LINE = LINE_BYTES // SECTOR_BYTES
REUSE_LIMITS = 1024.0 * 2 ** np.arange(REUSE_BUCKETS)
"""The distance, in bytes, at which each bucket of reuse ends."""

_WORD_BYTES = 4
_SAMPLED_BYTES = REUSE_LIMITS[0]
"""What one sampled sector stands for."""


class Accesses:
    """Counts are of one launch. The columns have a row for each instruction that leaves the SM."""

    def __init__(self, kernel: KernelProfile, stratum: Stratum) -> None:
        body, launches = kernel.code.body, stratum.launches
        self.executions = np.zeros(len(body))
        """By pc."""
        for node in stratum.nodes:
            self.executions[node.pc : node.pc + node.instructions] = node.warps / launches
        self.bank_passes = np.ones(len(body))
        """By pc, for one execution."""
        for each in stratum.accesses:
            if each.bank_passes and self.executions[each.pc]:
                passes = each.bank_passes / launches / self.executions[each.pc]
                self.bank_passes[each.pc] = max(passes, 1)

        self.overlap = _overlap(stratum)
        """The share of the resident warps that are still at work when one of them is."""

        rows = [each for each in stratum.accesses if _leaves_the_sm(each, body[each.pc])]
        code = [body[each.pc] for each in rows]
        self.pcs = np.array([each.pc for each in rows], np.int64)
        self.is_store = np.array([effect(at) is Effect.STORE for at in code], bool)
        self.is_atomic = np.array([effect(at) is Effect.ATOMIC for at in code], bool)
        self.skips_l1 = np.array(["cg" in at.modifiers for at in code], bool) | self.is_atomic
        self.is_local = np.array([not each.sectors for each in rows], bool)
        self.requests = np.array([each.requests for each in rows], float) / launches
        self.low = np.array([each.low for each in rows], np.int64)
        self.extent = np.array([max(each.high - each.low, 1) for each in rows], float)
        self.lane_stride, self.trip_stride, self.block_stride = np.abs(
            np.array(
                [(each.lane_stride, each.trip_stride, each.block_stride) for each in rows], float
            ).reshape(-1, 3)
        ).T
        """In bytes, or NaN where there is no usual one."""
        threads = np.array([each.threads for each in rows], float) / launches
        self.sectors = np.array(list(map(_sectors, rows, code, strict=True)), float) / launches
        self.per_request = self.sectors / self.requests

        self.is_strided = (self.lane_stride >= LINE_BYTES) & ~self.is_local
        """Each lane has a line of its own, at a regular distance."""
        by_stride = LINE_BYTES / np.clip(self.lane_stride, SECTOR_BYTES, LINE_BYTES)
        by_density = np.clip(threads / self.sectors, 1, SECTORS_PER_LINE)
        per_line = np.where(np.isnan(by_stride) | self.is_local, by_density, by_stride)
        self.per_line = np.clip(per_line, 1, np.maximum(self.per_request, 1))
        """The sectors that a request takes from one line."""

        counts = np.array([each.reuse or (0,) * REUSE_BUCKETS for each in rows], float)
        counts = counts.reshape(-1, REUSE_BUCKETS)
        samples = counts.sum(axis=1)
        firsts = np.array([each.footprint_bytes for each in rows]) / _SAMPLED_BYTES
        # If none of its sectors was sampled, it has few. Each is new once, then soon reused.
        self.distinct = np.minimum(np.ceil(self.extent / SECTOR_BYTES), self.sectors)
        """The most sectors that it can touch."""
        unsampled = samples == 0
        few = self.distinct * (unsampled & ~self.is_local)
        # Instructions that touch the same few, as in an unrolled loop, are not all the first.
        few *= min(_sectors_covered(self.low[few > 0], self.extent[few > 0]) / max(few.sum(), 1), 1)
        new = np.where(unsampled, few / self.sectors, firsts / np.maximum(samples, 1))
        self.fresh = np.minimum(new, 1) * self.sectors * ~self.is_local
        """Sectors that it is the first in the launch to touch."""
        counts[unsampled, 0], counts[unsampled, -1] = 1 - new[unsampled], new[unsampled]
        self.reuse = counts / counts.sum(axis=1, keepdims=True)
        """The share of its sectors in each bucket of reuse distance."""
        self.span = sum(each.high - each.low for each in stratum.samples[0].touched) or np.inf
        """The bytes within which all of the launch's global accesses lie."""
        self.line_bytes = min(float((self.fresh / self.per_line).sum()) * LINE_BYTES, self.span)
        """The room that the launch's data take in a cache."""


def _overlap(stratum: Stratum) -> float:
    """From the trips of the busiest loop: a warp's trip has beside it those that get as far."""
    histograms = (np.array(each.by_warp, float) for each in stratum.loops if each.by_warp)
    counts, totals = max(histograms, key=lambda each: each[:, 1].sum(), default=np.ones((1, 2))).T
    trips = totals / counts
    return float(
        counts @ np.minimum.outer(trips, trips) @ counts / counts.sum() / max(totals.sum(), 1)
    )


def _sectors_covered(lows: Array, extents: Array) -> float:
    order = lows.argsort()
    firsts, ends = lows[order] // SECTOR_BYTES, np.ceil((lows + extents)[order] / SECTOR_BYTES)
    earlier = np.maximum.accumulate(np.append(0, ends))[:-1]
    return float(np.maximum(ends - np.maximum(firsts, earlier), 0).sum())


def _leaves_the_sm(access: Access, at: Instruction) -> bool:
    """A generic access that counts neither sectors nor bank passes is to local memory."""
    if at.space in ("const", "param", "shared"):
        return False
    return access.threads > 0 and (access.sectors > 0 or not access.bank_passes)


def _sectors(access: Access, at: Instruction) -> float:
    """The packets that it makes. Atomics on one address cannot share one."""
    lanes = access.threads / access.requests
    if not access.sectors:
        # Local memory interleaves a warp's threads word by word, so only lanes that use the same
        # index share a sector.
        indices = min(max((access.high - access.low) / _WORD_BYTES, 1), WARP_SIZE)
        places = 1 if access.lane_stride == 0 else indices
        groups = math.ceil(lanes * _WORD_BYTES / SECTOR_BYTES)
        return access.requests * groups * places * (1 - math.pow(1 - 1 / places, lanes / groups))
    if effect(at) is not Effect.ATOMIC:
        return access.sectors
    if access.lane_stride == 0:
        return access.threads
    words = max((access.high - access.low) / at.access_bytes, 1)
    return access.sectors * (1 if access.lane_stride else max(lanes / words, 1))


@remembered
def accesses_of(stratum: Stratum, kernel: KernelProfile) -> Accesses:
    return Accesses(kernel, stratum)
