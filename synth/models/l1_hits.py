"""L1's hit rates, from reuse distances that were measured with one block running at a time."""

import numpy as np

from synth.gpus import Gpu
from synth.gpus.granules import LINE_BYTES, SECTOR_BYTES, WARP_SIZE
from synth.jit import Array
from synth.models.accesses import REUSE_LIMITS, SECTORS_PER_LINE, Accesses
from synth.models.shape import Shape

_NEAR_BUCKETS = 4
"""The profiler runs a warp for some accesses on end, so reuse under 8 KiB is mostly its own."""

_BLURRED_BUCKETS = 3

# A distance is a count of sampled sectors, each of which stands for 1 KiB.
_DISTANCES = np.maximum(0.75 * REUSE_LIMITS - 512, 0)
_DISTANCES[0] = 0


def lines_within_reach(accesses: Accesses, shape: Shape, gpu: Gpu) -> Array:
    """A stride that is a multiple of the line uses only some of the sets."""
    sets = np.gcd(_whole(accesses.lane_stride, LINE_BYTES), gpu.l1.sets)
    return np.asarray(shape.l1_bytes / LINE_BYTES / sets)


def bank_cycles(accesses: Accesses, gpu: Gpu) -> Array:
    """Cycles for a request to enter L1, each of whose banks takes a sector a cycle."""
    sectors, banks = accesses.per_request, gpu.l1.banks
    regular = sectors * np.gcd(_whole(accesses.lane_stride, SECTOR_BYTES), banks) / banks
    # Sectors enter in order, so a cycle ends at the first that finds its bank taken.
    in_a_cycle = sum(np.prod(1 - np.arange(count) / banks) for count in range(1, banks + 1))
    is_scattered = np.isnan(accesses.lane_stride) & (accesses.per_line < 2)
    cycles = np.where(is_scattered, sectors / in_a_cycle, regular)
    return np.asarray(np.maximum(np.where(accesses.skips_l1, sectors, cycles), 1))


def l1_hit_rates(accesses: Accesses, shape: Shape, gpu: Gpu, local_bytes: int) -> Array:
    """The share of each instruction's sectors that need not go on to L2. L1 is write-through."""
    own = np.arange(len(REUSE_LIMITS)) < _buckets_within_a_block(accesses, shape)[:, None]
    capacity = lines_within_reach(accesses, shape, gpu) * LINE_BYTES
    # Lines are allocated whole, and the other resident blocks bring in as many.
    swelling = np.where(accesses.per_request > 2, SECTORS_PER_LINE / accesses.per_line, 1)
    kept = _fits(_DISTANCES * (swelling * shape.resident)[:, None], capacity[:, None])

    near = accesses.reuse[:, :_NEAR_BUCKETS]
    distance = near @ _DISTANCES[:_NEAR_BUCKETS] / np.maximum(near.sum(axis=1), 1e-9)
    distance = np.where(accesses.is_strided, accesses.per_request * SECTOR_BYTES, distance)
    # Where each lane has its own line, every warp's lines must last until its next request.
    rows = np.fmin(
        accesses.block_stride / np.fmax(accesses.lane_stride, 1), shape.warps * WARP_SIZE
    )
    warps = np.where(accesses.is_strided & (rows >= 1), np.ceil(rows / WARP_SIZE), shape.warps)
    private = _fits(distance * swelling * warps * shape.resident * accesses.overlap, capacity)
    kept[:, :_NEAR_BUCKETS] = np.where(swelling > 2, private, 1)[:, None]

    within = (accesses.reuse * np.maximum(kept, accesses.span <= capacity[:, None]) * own).sum(
        axis=1
    )
    between = (accesses.reuse * ~own).sum(axis=1)
    rates = within + between * _shared_on_an_sm(accesses, shape, between, capacity)
    rates = np.minimum(rates, 1 - accesses.fresh / accesses.sectors)
    is_cached = gpu.l1.caches_global & ~(accesses.skips_l1 | accesses.is_store | accesses.is_local)
    # If all that the launch touches fits, an SM fetches each sector at most once.
    fits = is_cached & (accesses.span <= capacity)
    misses, most = accesses.sectors @ ((1 - rates) * fits), accesses.span / SECTOR_BYTES * shape.sms
    if misses > most:
        rates = np.where(fits, 1 - (1 - rates) * most / misses, rates)
    stacks = local_bytes * WARP_SIZE * shape.warps * shape.resident
    local = min(shape.l1_bytes / max(stacks, 1), 1) * (accesses.is_local & ~accesses.is_store)
    return np.asarray(rates * is_cached + local)


def _whole(strides: Array, unit: int) -> Array:
    """Each stride in these units, or 1 if it is no whole number of them."""
    known = np.nan_to_num(strides).astype(np.int64)
    return np.where((known > 0) & (known % unit == 0), known // unit, 1)


def _fits(distance: Array, capacity: Array) -> Array:
    """The chance that a line lasts. A bucket's distances span a factor of two about their mean."""
    return np.asarray(np.clip(0.5 + np.log2(capacity / np.maximum(distance, 1)), 0, 1))


def _buckets_within_a_block(accesses: Accesses, shape: Shape) -> Array:
    """Reuse over a longer distance than a block's own footprint is of another block's data."""
    sectors = (accesses.sectors * ~accesses.is_local) @ accesses.reuse
    footprints = (sectors.sum() - sectors.cumsum()) * SECTOR_BYTES / shape.blocks
    buckets = max(int((footprints >= REUSE_LIMITS).sum()), 1)
    # Sampling blurs short distances, but blocks whose data lie apart can reuse only their own.
    is_apart = shape.is_row & (accesses.block_stride >= accesses.lane_stride * shape.block[0])
    is_apart &= accesses.lane_stride > 0
    return np.where(is_apart, buckets + _BLURRED_BUCKETS, buckets)


def _shared_on_an_sm(accesses: Accesses, shape: Shape, share: Array, capacity: Array) -> Array:
    """The chance that another block has left in this SM's L1 a sector that is new to this one."""
    distinct = np.where(accesses.fresh > 0, accesses.fresh, accesses.distinct)
    users = np.clip(accesses.sectors * share / distinct, 1, shape.blocks)
    sms = shape.sms * (1 - (1 - 1 / shape.sms) ** users)
    spread_evenly = np.minimum(users, shape.sms)
    sms = np.where(shape.turns == 1, spread_evenly, sms)
    return np.asarray((1 - sms / users) * np.minimum(capacity / accesses.extent, 1))
