"""What each memory instruction asks of L1, L2 and DRAM, and the latency and gap of each level."""

import numpy as np

from synth.gpus import Gpu
from synth.gpus.granules import LINE_BYTES, SECTOR_BYTES, WARP_SIZE
from synth.jit import Array
from synth.models.accesses import Accesses
from synth.models.camping import MOST_ROWS, reached
from synth.models.halos import put_in_step, stencils_of
from synth.models.l1_hits import bank_cycles, l1_hit_rates, lines_within_reach
from synth.models.l2_hits import dram_sectors, inheritance_of
from synth.models.neighbours import ALONE, Neighbours
from synth.models.shape import Shape
from synth.profile.schema import KernelProfile, Stratum

# Times are in SM cycles. Gaps are for a sector, and are one busy SM's share of the level.
SITE = np.dtype(
    [
        (name, "f8")
        for name in (
            "l1_gap",  # for a whole request
            "misses",  # the sectors that one execution sends to L2
            "granule",  # so many miss together
            "is_private",  # a warp reuses only what it fetched itself
            "side",  # -1 or 1 if only the warps at that edge of a block miss
            "miss_slots",
            "l2_latency",
            "l2_gap",
            "port_gap",  # with no other SM running
            "dram_share",  # of the misses
            "dram_latency",
            "dram_gap",
            "bus_share",  # of that gap, for which the bus is busy
            "row_share",  # and for which no other row can be opened
            "eviction_gap",  # DRAM's time for the write-backs that a sector causes
            "backlog",  # how far the crossbar can fall behind before it holds up L1
        )
    ]
)


def l2_bytes(gpu: Gpu) -> int:
    return gpu.l2_slices * gpu.l2_sets * gpu.l2.ways * LINE_BYTES


def traffic(
    kernel: KernelProfile,
    stratum: Stratum,
    accesses: Accesses,
    shape: Shape,
    gpu: Gpu,
    neighbours: Neighbours = ALONE,
) -> Array:
    """A SITE for each row of `accesses`."""
    sites = np.zeros(len(accesses.pcs), SITE)
    if not len(sites):
        return sites
    executions = np.maximum(accesses.executions[accesses.pcs], accesses.requests)
    hit_rates = l1_hit_rates(accesses, shape, gpu, kernel.local_bytes)
    reads, writes = dram_sectors(
        accesses,
        inheritance_of(stratum, accesses, gpu),
        shape.turns / shape.resident,
        accesses.sectors @ (1 - hit_rates) * SECTOR_BYTES,
        l2_bytes(gpu),
        neighbours,
    )
    misses = np.maximum(accesses.sectors * (1 - hit_rates), np.maximum(reads, 1e-9))
    halos = put_in_step(stencils_of(stratum, accesses), accesses, misses, reads, writes)
    sites["l1_gap"] = np.maximum(bank_cycles(accesses, gpu) * accesses.requests / executions, 1)
    sites["misses"] = misses / executions
    is_regular = accesses.is_strided | (accesses.per_line >= 2)
    sites["granule"] = np.where(is_regular & ~halos.is_column, accesses.per_request, 1)
    one_each = accesses.lane_stride * shape.warps * WARP_SIZE
    is_dealt_out = (accesses.block_stride >= one_each) & (one_each > 0)
    sites["is_private"] = (accesses.trip_stride < SECTOR_BYTES) | ~is_regular | is_dealt_out
    sites["is_private"][halos.is_column | (halos.side != 0)] = True
    sites["side"] = halos.side
    lines = lines_within_reach(accesses, shape, gpu)
    sites["miss_slots"] = np.minimum(gpu.l1.outstanding_misses, lines * accesses.per_line)
    sites["dram_share"] = reads / misses

    slices, channels, banks = _reached(accesses, shape, gpu)
    _add_l2(sites, accesses, shape, gpu, slices, neighbours)
    _add_dram(sites, accesses, gpu, channels, banks, writes.sum() / max((reads + writes).sum(), 1))
    sites["dram_gap"] *= shape.busy_sms
    sites["eviction_gap"] = sites["dram_gap"] * writes / misses
    sites["dram_latency"] += neighbours.dram_delay
    return sites


def _reached(accesses: Accesses, shape: Shape, gpu: Gpu) -> Array:
    """The slices, channels and banks over which each instruction's sectors are spread."""
    everywhere = gpu.l2_slices, gpu.dram.channels, gpu.dram.channels * gpu.dram.banks
    lines = np.where(accesses.is_local, np.inf, np.ceil(accesses.extent / LINE_BYTES))
    spread = np.minimum(np.array(everywhere)[:, None], lines)
    rows = np.minimum(np.ceil(accesses.extent / np.fmax(accesses.lane_stride, 1)), MOST_ROWS)
    strided = np.flatnonzero(accesses.is_strided)
    patterns = zip(accesses.lane_stride[strided].tolist(), rows[strided].tolist(), strict=True)
    found: dict[tuple[float, float], tuple[float, float, float]] = {}
    for index, pattern in zip(strided, patterns, strict=True):
        if pattern not in found:
            found[pattern] = reached(gpu, *map(int, pattern))
        spread[:, index] = found[pattern]
    # Lanes that walk along their rows move on to other places, and SMs drift apart as they do.
    trips = accesses.requests / (shape.blocks * shape.warps)
    drift = np.clip(np.nan_to_num(accesses.trip_stride) * trips / LINE_BYTES, 1, shape.sms)
    spread[:, strided] *= drift[strided]
    return np.asarray(np.minimum(np.array(everywhere)[:, None], spread))


def _period(gpu: Gpu, clock_mhz: float | None) -> float:
    return gpu.sm.clock_mhz / (clock_mhz or gpu.sm.clock_mhz)


def _switched(inputs: Array, outputs: Array) -> Array:
    return np.asarray(inputs + outputs - np.sqrt(inputs**2 + outputs**2 - 1))


def _add_l2(
    sites: Array, accesses: Accesses, shape: Shape, gpu: Gpu, slices: Array, neighbours: Neighbours
) -> None:
    """An SM's queue waits while the slice that its first packet wants serves another."""
    port, lookup = _period(gpu, gpu.interconnect.clock_mhz), _period(gpu, gpu.l2.clock_mhz)
    sms, slices = np.array(shape.busy_sms), np.maximum(slices * (1 - neighbours.l2_load), 1)
    # Single packets are Karol's input-queued switch, here with SMs and slices unequal in number.
    # The sectors of a line go to one slice, which takes turns among SMs: a closed network of
    # processor-sharing servers.
    # An SM whose packet is taken tries again in that cycle if the next is for a later slice.
    tries = sms / (1 - _switched(sms, slices) / sms / 2)
    singly = np.minimum(_switched(tries, slices), sms)
    in_runs = sms * slices / (sms + slices - 1)
    rate = np.minimum(np.where(accesses.per_line >= 2, in_runs, singly) / port, slices / lookup)
    sites["l2_gap"], sites["port_gap"] = sms / rate, port
    sites["backlog"] = (gpu.interconnect.buffer_packets + gpu.l1.miss_queue) * sites["l2_gap"]
    # Each way has a cycle in the crossbar and one at its port; and the slice takes three.
    sites["l2_latency"] = gpu.l2.latency + 2 * port + 3 * lookup + 4 + neighbours.l2_delay


def _add_dram(
    sites: Array, accesses: Accesses, gpu: Gpu, channels: Array, banks: Array, written: float
) -> None:
    """The bus, or else opening a row for each run of sectors, limits a channel."""
    dram, timing, period = gpu.dram, gpu.dram.timing, _period(gpu, gpu.dram.clock_mhz)
    burst = -(-SECTOR_BYTES // (dram.bus_bytes * dram.transfers_per_clock))
    column = max(timing.ccd, burst, timing.ccdl / dram.bank_groups)
    # The bus turns round and back about once for each queueful of mixed reads and writes.
    turns = 4 * written * (1 - written) * (timing.cl + timing.cdlr + 2) / dram.queue
    is_stream = accesses.per_line >= 2
    run = np.where(is_stream, accesses.per_line * dram.interleave_bytes / LINE_BYTES, 1)
    bus = (column + turns) / channels
    rows = np.maximum(timing.rrd / channels, timing.rc / banks) / run
    gap = np.maximum(bus, rows)
    sites["dram_gap"], sites["bus_share"], sites["row_share"] = period * gap, bus / gap, rows / gap
    opening = (timing.rp + timing.rcd) / run
    sites["dram_latency"] = dram.latency + 3 + period * (timing.cl + 1 + opening)
