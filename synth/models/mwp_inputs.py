"""Hong and Kim's inputs, for a machine with caches and several pipelines, from a profile."""

import numpy as np

from synth.gpus import Gpu
from synth.gpus.granules import SECTOR_BYTES
from synth.jit import Array
from synth.models.accesses import SECTORS_PER_LINE, accesses_of
from synth.models.code import LOAD, STORE, SYNC, UPDATE, Code, code_of
from synth.models.latency_gap import Emulated
from synth.models.resources import ATOMIC, DRAM, L1, L2, MISS_SLOTS
from synth.profile.schema import KernelProfile, Stratum

_MEMORY = [L1, MISS_SLOTS, L2, DRAM, ATOMIC]
_LEAST = 1e-3


def derived_inputs(kernel: KernelProfile, stratum: Stratum, gpu: Gpu) -> dict[str, float]:
    """For the stratum's mean launch. A thread's instructions are those of the mean warp."""
    demand, accesses = Emulated(kernel, stratum, gpu, gpu.sm.count, 0), accesses_of(stratum, kernel)
    shape, table, sites = demand.shape, demand.kit.instructions, demand.kit.sites
    warps = shape.turns * shape.warps
    counts, requests = demand.executions / warps, demand.site_executions / warps
    memory_insts = float(requests.sum())
    is_split = accesses.per_request > 1.5 * SECTORS_PER_LINE
    uncoalesced = float(requests @ is_split)
    lines = accesses.per_request / accesses.per_line

    # A load's latency by its hit rates. Their machine waited for each, and this one overlaps some.
    # Warps that share data all wait for the one that missed it, and a block for those at its edge.
    waiting = np.where((sites["is_private"] == 1) & (sites["side"] == 0), 1, shape.warps)
    misses = sites["misses"] / sites["granule"] * waiting
    missing = np.minimum(misses, 1)
    reading = np.minimum(misses * sites["dram_share"], missing)
    latencies = table["latency"].copy()
    latencies[accesses.pcs] += missing * sites["l2_latency"] + reading * sites["dram_latency"]
    loaded = _time_alone(code_of(kernel), stratum, table, latencies, counts)
    loaded += sites["l2_latency"].max(initial=0) * accesses.is_store.any()
    latencies[accesses.pcs] = 1
    unloaded = _time_alone(code_of(kernel), stratum, table, latencies, counts)

    # A last wave that is not full lowers the mean number of blocks that an SM holds.
    active_blocks = shape.turns / -(-shape.turns // shape.resident)
    active, busy = active_blocks * shape.warps, demand.busy / warps
    issue = max(np.delete(busy, _MEMORY).max(), unloaded / active)
    # The equations count this much of a warp's own computation, and the rest of its stalls follow
    # its memory instructions.
    counted = issue * min(active, 1 + (active - 1) / max(memory_insts, _LEAST))
    stalled = loaded - min(unloaded, counted)
    leaving = np.maximum(sites["l1_gap"], sites["misses"] * sites["port_gap"]) * requests
    # All of a request's sectors count as its bytes, so what the caches serve raises the bandwidth.
    request_bytes = float(requests @ accesses.per_request) * SECTOR_BYTES
    transactions = float(requests @ (lines * is_split))
    clock_ghz = gpu.sm.clock_mhz / 1000
    return {
        "warps_per_block": shape.warps,
        "blocks": shape.turns * shape.sms,
        "active_blocks": active_blocks,
        "sms": shape.sms,
        "clock_ghz": clock_ghz,
        "bandwidth_gb_s": _ratio(request_bytes * clock_ghz * shape.sms, busy[_MEMORY].max()),
        "mem_ld": _ratio(stalled, memory_insts),
        "departure_uncoalesced": _ratio(leaving @ is_split, transactions),
        "departure_coalesced": _ratio(leaving @ ~is_split, requests @ ~is_split),
        "transactions": max(_ratio(transactions, uncoalesced), 1),
        "bytes_per_warp": _ratio(request_bytes, memory_insts),
        "issue_cycles": _ratio(issue, counts.sum()),
        "comp_insts": max(float(counts.sum()) - memory_insts, 0),
        "uncoalesced_insts": uncoalesced,
        "coalesced_insts": float(requests @ ~is_split),
        "sync_insts": _barriers_after_memory(table, counts),
    }


def _ratio(total: float, count: float) -> float:
    """An input that has nothing to apply to is 1."""
    return max(float(total / count), _LEAST) if count else 1.0


def _barriers_after_memory(table: Array, counts: Array) -> float:
    """The equations charge a barrier for the requests that leave before it, so only those with a
    memory instruction since the last barrier count."""
    total = since = 0.0
    for kind, count in zip(table["kind"].tolist(), counts.tolist(), strict=True):
        if kind == SYNC and count:
            total, since = total + min(count, since), 0
        elif kind in (LOAD, STORE, UPDATE):
            since = max(since, count)
    return total


def _time_alone(
    code: Code, stratum: Stratum, table: Array, latencies: Array, counts: Array
) -> float:
    """The mean warp's cycles if it waited only for its operands, a basic block at a time."""
    rows = table[["kind", "operands", "results", "operand_count"]].tolist()
    operands, delays, total = code.operands.tolist(), latencies.tolist(), 0.0
    for node in stratum.nodes:
        ready: dict[int, float] = {}
        now = loaded = 0.0
        for pc in range(node.pc, node.pc + node.instructions):
            kind, first, results, count = rows[pc]
            now = max([now, *(ready.get(each, 0) for each in operands[first : first + count])])
            for each in operands[first : first + results]:
                ready[each] = now + delays[pc]
                loaded = max(loaded, ready[each] * (kind > SYNC))
            now += delays[pc] if kind == UPDATE else 1
        total += counts[node.pc] * max(now + 1, loaded)
    return float(total)
