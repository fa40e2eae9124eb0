"""The options that describe L1 and L2, most of which are packed into two strings."""

from dataclasses import dataclass, replace
from typing import Any

from synth.gpus.config.draft import Draft
from synth.gpus.config.syntax import Option
from synth.gpus.granules import LINE_BYTES, SECTOR_BYTES

_KIB = 1024
_MAX_L1_BANKS = LINE_BYTES // SECTOR_BYTES
_FORM = "a cache like S:64:128:16,L:B:m:L:P,A:192:4,32:0,32"
_NUMBER = r"([1-9]\d{0,9})"
_PATTERN = (
    rf"([NS]):{_NUMBER}:{_NUMBER}:{_NUMBER},([LF]):([RBTEL]):([mfs]):([NWFL]):([HPCLX]),"
    rf"[FTAS]:{_NUMBER}:{_NUMBER},{_NUMBER}(?::\d+(?:,(\d{{1,10}}))?)?"
)
_REPLACEMENTS = {"L": "lru", "F": "fifo"}
_SET_INDICES = {"L": "linear", "X": "xor", "P": "ipoly"}
_SLICE_INDICES = {0: "linear", 1: "xor", 2: "ipoly", 3: None, 4: None, 5: None}
# With no L1, global accesses go around a cache that only local memory uses.
_LEAST_L1 = "S:1:128:64,L:T:m:L:L,A:256:8,16:0,32"


@dataclass(frozen=True)
class _Cache:
    kind: str
    sets: int
    line_bytes: int
    ways: int
    replacement: str
    writes: str
    allocation: str
    write_allocation: str
    set_index: str
    outstanding_misses: int
    merged_misses: int
    miss_queue: int
    port_bytes: int | None

    @property
    def size(self) -> int:
        return self.sets * self.line_bytes * self.ways


def add_l1(draft: Draft) -> None:
    options = draft.options
    option, skip = options["-gpgpu_cache:dl1"], options["-gpgpu_gmem_skip_L1D"]
    if absent := option.value == "none":
        draft.differs(option, "global accesses go around L1, but local ones have 8 KiB of it")
    cache = _add_cache(draft, "l1", option, _LEAST_L1 if absent else option.value)
    draft.put("l1.sets", cache.sets, option)
    draft.put("l1.miss_queue", cache.miss_queue, option)
    draft.put("l1.caches_global", not (skip.flag() or absent), skip)
    draft.put("l1.global_writes", _global_writes(cache), option)
    draft.put_latency("l1.latency", "-gpgpu_l1_latency")
    draft.put_integer("l1.dirty_percent", "-gpgpu_l1_cache_write_ratio")
    if cache.writes in "RB":
        draft.differs(option, "L1 writes through")
    elif cache.writes == "L":
        draft.differs(option, "local stores are written through")
    if cache.writes not in "EL" and cache.write_allocation in "WF":
        draft.differs(option, "a write that misses in L1 fetches nothing")
    if cache.set_index != "L":
        draft.differs(option, "L1's sets are not hashed")

    banks = options["-gpgpu_l1_banks"]
    draft.put("l1.banks", min(banks.integer(), _MAX_L1_BANKS), banks)
    if banks.integer() > _MAX_L1_BANKS:
        draft.differs(banks, f"L1 has {_MAX_L1_BANKS} banks")

    if options["-gpgpu_adaptive_cache_config"].flag() and not absent:
        unified, carveouts = options["-gpgpu_unified_l1d_size"], options["-gpgpu_shmem_option"]
        sizes = carveouts.integers(",", range(1, 65), "sizes in KiB, with commas between")
        draft.put("l1.unified_bytes", unified.integer() * _KIB, unified, carveouts)
        draft.put("l1.shared_carveouts", tuple(sorted(each * _KIB for each in sizes)), carveouts)
    else:
        shared = options["-gpgpu_shmem_sizeDefault"]
        draft.put("l1.unified_bytes", cache.size + shared.integer(), option, shared)
        draft.put("l1.shared_carveouts", (shared.integer(),), shared)


def add_l2(draft: Draft) -> None:
    options = draft.options
    option = options["-gpgpu_cache:dl2"]
    cache = _add_cache(draft, "l2", option, option.value)
    draft.put_integer("l2.slices_per_channel", "-gpgpu_n_sub_partition_per_mchannel")
    slices = draft.values["dram.channels"] * draft.values["l2.slices_per_channel"]
    draft.put("l2.size", cache.size * slices, option)
    draft.put("l2.ways", cache.ways, option)
    draft.put("l2.set_index", _SET_INDICES.get(cache.set_index, "ipoly"), option)
    draft.put_latency("l2.latency", "-gpgpu_l2_rop_latency")
    copies = options["-gpgpu_perf_sim_memcpy"]
    draft.put("l2.filled_by_copies", copies.flag(), copies)
    if cache.set_index not in _SET_INDICES:
        draft.differs(option, "L2's sets are hashed with a polynomial")
    if (cache.writes, cache.write_allocation) != ("B", "L"):
        draft.differs(option, "L2 writes back, and a write that misses takes a line with no fetch")
    if cache.port_bytes != SECTOR_BYTES:
        draft.differs(option, "a slice moves one sector a cycle")

    indexing = options["-gpgpu_memory_partition_indexing"]
    slice_index = indexing.choice(_SLICE_INDICES)
    draft.put("l2.slice_index", slice_index or "ipoly", indexing)
    if slice_index is None:
        draft.differs(indexing, "slices are hashed with a polynomial")

    queues = options["-gpgpu_dram_partition_queues"]
    lengths = queues.integers(":", range(4, 5), "four lengths like 64:64:64:64")
    draft.put("l2.queue", lengths[0], queues)
    if len(set(lengths)) > 1:
        draft.differs(queues, "all four queues are as long as the first")


def _add_cache(draft: Draft, level: str, option: Option, text: str) -> _Cache:
    fields = replace(option, value=text).fields(_PATTERN, _FORM).groups()
    values: list[Any] = [int(each) if each and each.isdigit() else each for each in fields]
    cache = _Cache(*values)
    draft.put(f"{level}.replacement", _REPLACEMENTS[cache.replacement], option)
    draft.put(f"{level}.outstanding_misses", cache.outstanding_misses, option)
    draft.put(f"{level}.merged_misses", cache.merged_misses, option)
    if (cache.kind, cache.line_bytes) != ("S", LINE_BYTES):
        draft.differs(option, f"a line is four sectors of {SECTOR_BYTES} bytes")
    if cache.allocation != "m":
        draft.differs(option, "a line is taken at the miss, not at the fill")
    return cache


def _global_writes(cache: _Cache) -> str:
    if cache.writes in "EL":
        return "evict"
    return "no_allocate" if cache.write_allocation == "N" else "allocate"
