"""Turns changes of a machine's parameters into the options that make them on GPGPU-Sim."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from synth.errors import MachineError
from synth.external.run_folder import config_text
from synth.gpus import Gpu, load_description
from synth.gpus.config import CONFIG_NAME
from synth.gpus.config.options import Options
from synth.gpus.granules import LINE_BYTES, SECTOR_BYTES, WARP_SIZE
from synth.gpus.values import as_text
from synth.leftovers import scratch_folder

type Settings = dict[str, object]
type Writer = Callable[[Gpu, Options], Settings]

_KIB = 1024
_HASHES = {"linear": 0, "xor": 1, "ipoly": 2}
_IPOLY_SETS = (16, 32, 64)
_UNITS = {"integer": "int", "fp32": "fp", "fp64": "dp"}
_DIRECT = {
    "launch_latency_cycles": "-gpgpu_kernel_launch_latency",
    "sm.max_blocks": "-gpgpu_shader_cta",
    "sm.registers": "-gpgpu_shader_registers",
    "sm.register_banks": "-gpgpu_num_reg_banks",
    "sm.shared_bytes": "-gpgpu_shmem_size -gpgpu_shmem_sizeDefault",
    "sm.shared_bytes_per_block": "-gpgpu_shmem_per_block",
    "sm.shared_latency": "-gpgpu_smem_latency",
    "sm.scheduler": "-gpgpu_scheduler",
    "units.sfu.latency": "-ptx_opcode_latency_sfu",
    "units.sfu.interval": "-ptx_opcode_initiation_sfu",
    "units.tensor.latency": "-ptx_opcode_latency_tesnor",
    "units.tensor.interval": "-ptx_opcode_initiation_tensor",
    "l1.banks": "-gpgpu_l1_banks",
    "l1.latency": "-gpgpu_l1_latency",
    "l1.dirty_percent": "-gpgpu_l1_cache_write_ratio",
    "interconnect.buffer_packets": "-icnt_in_buffer_limit -icnt_out_buffer_limit",
    "l2.slices_per_channel": "-gpgpu_n_sub_partition_per_mchannel",
    "l2.latency": "-gpgpu_l2_rop_latency",
    "dram.channels": "-gpgpu_n_mem",
    "dram.latency": "-dram_latency",
    "dram.transfers_per_clock": "-dram_data_command_freq_ratio",
    "dram.queue": "-gpgpu_frfcfs_dram_sched_queue_size",
    "dram.return_queue": "-gpgpu_dram_return_queue_size",
}
_CHOICES: dict[str, tuple[str, dict[Any, int]]] = {
    "l1.caches_global": ("-gpgpu_gmem_skip_L1D", {True: 0, False: 1}),
    "l2.filled_by_copies": ("-gpgpu_perf_sim_memcpy", {False: 0, True: 1}),
    "l2.slice_index": ("-gpgpu_memory_partition_indexing", _HASHES),
    "dram.bank_index": ("-dram_bnk_indexing_policy", _HASHES),
    "dram.bank_group_bits": ("-dram_bnkgrp_indexing_policy", {"high": 0, "low": 1}),
    "dram.scheduler": ("-gpgpu_dram_scheduler", {"fifo": 0, "frfcfs": 1}),
}


def overrides_for(config: Path, wanted: Gpu, keys: Collection[str]) -> dict[str, str]:
    """`wanted` is the config's machine with new values under `keys`. None is ever dropped."""
    options, parameters = Options(config), wanted.parameters()
    settings: Settings = {}
    for key in keys:
        if key in _DIRECT:
            settings |= dict.fromkeys(_DIRECT[key].split(), parameters[key])
        if key in _CHOICES and parameters[key] in _CHOICES[key][1]:
            settings[_CHOICES[key][0]] = _CHOICES[key][1][parameters[key]]
        for pattern, writer in _PACKED.items():
            if re.fullmatch(pattern, key):
                settings |= writer(wanted, options)
    overrides = {name: str(value) for name, value in settings.items()}
    if lost := list(_lost(config, overrides, wanted)):
        raise MachineError(
            f"{', '.join(lost)}: no option of GPGPU-Sim gives just this; "
            "write the machine as a gpgpusim.config, and give that"
        )
    return overrides


def _lost(config: Path, overrides: dict[str, str], wanted: Gpu) -> Iterator[str]:
    """Reads the changed config back, and names the parameters that did not arrive."""
    with scratch_folder() as scratch:
        changed = scratch / CONFIG_NAME
        changed.write_text(config_text(config, overrides))
        arrived = _effective(load_description(changed).gpu)
    for key, value in _effective(wanted).items():
        if arrived[key] != value:
            yield f"{key}={as_text(key, wanted.parameters()[key])}"


def _effective(gpu: Gpu) -> dict[str, object]:
    return gpu.parameters() | {
        "name": None,
        "l1.shared_carveouts": sorted(gpu.l1.shared_carveouts),
        "l2.size": gpu.l2_sets,
        "l2.clock_mhz": gpu.l2.clock_mhz or gpu.sm.clock_mhz,
        "interconnect.clock_mhz": gpu.interconnect.clock_mhz or gpu.sm.clock_mhz,
        "dram.address_map": gpu.dram.address_map.replace(".", ""),
    }


def _capability(gpu: Gpu, _: Options) -> Settings:
    major, minor = gpu.compute_capability
    return {
        "-gpgpu_compute_capability_major": major,
        "-gpgpu_compute_capability_minor": minor,
        "-gpgpu_ptx_force_max_capability": 10 * major + minor,
        "-gpgpu_occupancy_sm_number": 10 * major + minor,
    }


def _clusters(gpu: Gpu, options: Options) -> Settings:
    cores = options["-gpgpu_n_cores_per_cluster"].integer()
    return {"-gpgpu_n_clusters": max(gpu.sm.count // cores, 1)}


def _clocks(gpu: Gpu, _: Options) -> Settings:
    clocks = (gpu.sm, gpu.interconnect, gpu.l2, gpu.dram)
    megahertz = (as_text("", each.clock_mhz or gpu.sm.clock_mhz) for each in clocks)
    return {"-gpgpu_clock_domains": ":".join(megahertz)}


def _units(gpu: Gpu, _: Options) -> Settings:
    settings: Settings = {}
    for unit, suffix in _UNITS.items():
        operations = [each for _, each in getattr(gpu.units, unit)]
        operations += [gpu.units.shuffle] if unit == "integer" else []
        for figure, word in (("latency", "latency"), ("interval", "initiation")):
            cycles = (str(getattr(each, figure)) for each in operations)
            settings[f"-ptx_opcode_{word}_{suffix}"] = ",".join(cycles)
    return settings


def _cache_fields(options: Options, name: str) -> list[list[str]]:
    """Shape, policies, outstanding misses, queue, port."""
    fields = [part.split(":") for part in options[name].value.replace(" ", "").split(",")]
    if len(fields) < 4:
        raise MachineError(f"{options[name]}: there is no such cache to change")
    return fields


def _l1(gpu: Gpu, options: Options) -> Settings:
    l1, fields = gpu.l1, _cache_fields(options, "-gpgpu_cache:dl1")
    shape, policies, misses, queue = fields[:4]
    settings: Settings = {}
    if options["-gpgpu_adaptive_cache_config"].flag():
        # GPGPU-Sim resizes the cache at each launch, but its size here must divide the whole.
        size = math.gcd(l1.unified_bytes, math.prod(map(int, shape[1:])))
        settings["-gpgpu_unified_l1d_size"] = l1.unified_bytes // _KIB
        carveouts = (str(each // _KIB) for each in sorted(l1.shared_carveouts))
        settings["-gpgpu_shmem_option"] = ",".join(carveouts)
    else:
        size = l1.unified_bytes - gpu.sm.shared_bytes
    shape[1], shape[3] = str(l1.sets), str(max(size // (l1.sets * int(shape[2])), 1))
    policies[0] = l1.replacement[0].upper()
    writes = "evict" if policies[1] in "EL" else "no_allocate" if policies[3] == "N" else "allocate"
    if writes != l1.global_writes:
        letters = {"allocate": "TL", "no_allocate": "TN", "evict": "LN"}[l1.global_writes]
        policies[1], policies[3] = letters[0], letters[1]
    misses[1:] = str(l1.outstanding_misses), str(l1.merged_misses)
    queue[0] = str(l1.miss_queue)
    return settings | {"-gpgpu_cache:dl1": ",".join(map(":".join, fields))}


def _l2(gpu: Gpu, options: Options) -> Settings:
    l2, fields = gpu.l2, _cache_fields(options, "-gpgpu_cache:dl2")
    shape, policies, misses = fields[:3]
    if gpu.l2_sets.bit_count() != 1 or (l2.set_index == "ipoly" and gpu.l2_sets not in _IPOLY_SETS):
        sizes = (as_text("size", n * gpu.l2_slices * l2.ways * LINE_BYTES) for n in _IPOLY_SETS)
        allowed = "16, 32 or 64 with `ipoly`" if l2.set_index == "ipoly" else "a power of two"
        raise MachineError(
            f"l2.size={as_text('size', l2.size)} gives each of {gpu.l2_slices} slices "
            f"{gpu.l2_sets} sets of {l2.ways} ways, and GPGPU-Sim needs {allowed}. Change l2.ways "
            f"too, or take {' or '.join(sizes)}"
        )
    shape[1], shape[3] = str(gpu.l2_sets), str(l2.ways)
    policies[0] = l2.replacement[0].upper()
    if {"L": "linear", "X": "xor"}.get(policies[4], "ipoly") != l2.set_index:
        policies[4] = "LXP"[_HASHES[l2.set_index]]
    misses[1:] = str(l2.outstanding_misses), str(l2.merged_misses)
    return {"-gpgpu_cache:dl2": ",".join(map(":".join, fields))}


def _bus(gpu: Gpu, _: Options) -> Settings:
    if SECTOR_BYTES % gpu.dram.bus_bytes:
        return {}
    return {
        "-gpgpu_n_mem_per_ctrlr": 1,
        "-gpgpu_dram_buswidth": gpu.dram.bus_bytes,
        "-gpgpu_dram_burst_length": SECTOR_BYTES // gpu.dram.bus_bytes,
    }


def _address_map(gpu: Gpu, _: Options) -> Settings:
    letters = gpu.dram.address_map.replace(".", "").rjust(64, "0")
    channel_bit = gpu.dram.interleave_bytes.bit_length() - 1
    octets = ".".join(re.findall(".{8}", letters))
    return {"-gpgpu_mem_addr_mapping": f"dramid@{channel_bit};{octets}"}


def _dram_timing(gpu: Gpu, _: Options) -> Settings:
    timing = {name.upper(): cycles for name, cycles in gpu.dram.timing}
    pairs = {"nbk": gpu.dram.banks, "nbkgrp": gpu.dram.bank_groups} | timing
    return {"-gpgpu_dram_timing_opt": ":".join(f"{name}={n}" for name, n in pairs.items())}


_PACKED: dict[str, Writer] = {
    r"compute_capability": _capability,
    r"sm\.count": _clusters,
    r"sm\.max_threads": lambda gpu, _: {
        "-gpgpu_shader_core_pipeline": f"{gpu.sm.max_threads}:{WARP_SIZE}"
    },
    r"\w+\.clock_mhz": _clocks,
    r"units\.(?!sfu|tensor).*": _units,
    r"l1\.(?!banks|latency|dirty_percent|caches_global).*": _l1,
    r"l2\.(size|slices_per_channel|ways|set_index|replacement|\w+_misses)|dram\.channels": _l2,
    r"l2\.queue": lambda gpu, _: {
        "-gpgpu_dram_partition_queues": ":".join([str(gpu.l2.queue)] * 4)
    },
    r"dram\.bus_bytes": _bus,
    r"dram\.(address_map|interleave_bytes)": _address_map,
    r"dram\.(address_map|bank_groups|timing\.\w+)": _dram_timing,
}
