"""The device as a host sees it: cudaDeviceProp in each release's layout, and cudaDeviceAttr."""

import struct
from typing import NamedTuple

from synth.gpus import Gpu
from synth.gpus.machine import WARP_SIZE

MEMORY_BYTES = 6 << 30
"""Reported to the host, and not enforced: a machine description has no memory size."""
MAX_BLOCK_THREADS = 1024
DEFAULT_SHARED_BYTES = 48 << 10
PITCH_ALIGNMENT = 512

_STRUCT_BYTES = {11: 728, 12: 1032, 13: 1008}
_LAST_ATTRIBUTE = 160


class _Property(NamedTuple):
    name: str
    layout: str
    """As the struct module writes it."""
    attributes: tuple[int, ...] = ()
    """The cudaDeviceAttr of each element."""
    releases: tuple[int, ...] = (11, 12, 13)


_DROPPED, _SINCE_12 = (11, 12), (12, 13)

# In the order of cudaDeviceProp. What has no value in `_values` is zero: a feature that we lack.
_PROPERTIES = (
    _Property("name", "256s"),
    _Property("identifiers", "7i"),
    _Property("totalGlobalMem", "Q"),
    _Property("sharedMemPerBlock", "Q", (8,)),
    _Property("regsPerBlock", "i", (12,)),
    _Property("warpSize", "i", (10,)),
    _Property("memPitch", "Q", (11,)),
    _Property("maxThreadsPerBlock", "i", (1,)),
    _Property("maxThreadsDim", "3i", (2, 3, 4)),
    _Property("maxGridSize", "3i", (5, 6, 7)),
    _Property("clockRate", "i", (13,), _DROPPED),
    _Property("totalConstMem", "Q", (9,)),
    _Property("major", "i", (75,)),
    _Property("minor", "i", (76,)),
    _Property("textureAlignment", "Q", (14,)),
    _Property("texturePitchAlignment", "Q", (51,)),
    _Property("deviceOverlap", "i", (15,), _DROPPED),
    _Property("multiProcessorCount", "i", (16,)),
    _Property("kernelExecTimeoutEnabled", "i", (17,), _DROPPED),
    _Property("integrated", "i", (18,)),
    _Property("canMapHostMemory", "i", (19,)),
    _Property("computeMode", "i", (20,), _DROPPED),
    _Property("textureLimits1D", "2i"),
    _Property("maxTexture1DLinear", "i", (69,), _DROPPED),
    _Property("textureLimits", "23i"),
    _Property("surfaceLimits", "14i"),
    _Property("surfaceAlignment", "Q", (30,)),
    _Property("concurrentKernels", "i", (31,)),
    _Property("ECCEnabled", "i", (32,)),
    _Property("pciAddress", "3i", (33, 34, 50)),
    _Property("tccDriver", "i", (35,)),
    _Property("asyncEngineCount", "i", (40,)),
    _Property("unifiedAddressing", "i", (41,)),
    _Property("memoryClockRate", "i", (36,), _DROPPED),
    _Property("memoryBusWidth", "i", (37,)),
    _Property("l2CacheSize", "i", (38,)),
    _Property("persistingL2CacheMaxSize", "i", (108,)),
    _Property("maxThreadsPerMultiProcessor", "i", (39,)),
    _Property("streamPrioritiesSupported", "i", (78,)),
    _Property("globalL1CacheSupported", "i", (79,)),
    _Property("localL1CacheSupported", "i", (80,)),
    _Property("sharedMemPerMultiprocessor", "Q", (81,)),
    _Property("regsPerMultiprocessor", "i", (82,)),
    _Property("managedMemory", "i", (83,)),
    _Property("isMultiGpuBoard", "i", (84,)),
    _Property("multiGpuBoardGroupID", "i", (85,)),
    _Property("hostNativeAtomicSupported", "i", (86,)),
    _Property("singleToDoublePrecisionPerfRatio", "i", (87,), _DROPPED),
    _Property("pageableMemoryAccess", "i", (88,)),
    _Property("concurrentManagedAccess", "i", (89,)),
    _Property("computePreemptionSupported", "i", (90,)),
    _Property("canUseHostPointerForRegisteredMem", "i", (91,)),
    _Property("cooperativeLaunch", "i", (95,)),
    _Property("cooperativeMultiDeviceLaunch", "i", (96,), _DROPPED),
    _Property("sharedMemPerBlockOptin", "Q", (97,)),
    _Property("pageableMemoryAccessUsesHostPageTables", "i", (100,)),
    _Property("directManagedMemAccessFromHost", "i", (101,)),
    _Property("maxBlocksPerMultiProcessor", "i", (106,)),
    _Property("accessPolicyMaxWindowSize", "i", (109,)),
    _Property("reservedSharedMemPerBlock", "Q", (111,)),
    _Property("hostRegisterSupported", "i", (99,), _SINCE_12),
    _Property("interoperation", "3i", (), _SINCE_12),
    _Property("memoryPoolsSupported", "i", (115,), _SINCE_12),
    _Property("featuresSince12", "8i", (), _SINCE_12),
    _Property("featuresSince13", "7i", (), (13,)),
)

LAST_PROPERTY_13 = "hostNumaMultinodeIpcSupported"
_RESTORED = tuple(each for each in _PROPERTIES if each.releases == _DROPPED)
DROPPED_PROPERTIES = tuple(each.name for each in _RESTORED)
"""Our header declares these after CUDA 13's last property, in the space that it reserves."""


def device_properties(gpu: Gpu, cuda_major: int) -> bytes:
    fields = [each for each in _PROPERTIES if cuda_major in each.releases]
    if cuda_major == 13:
        fields += _RESTORED
    values = _values(gpu)
    data = b""
    for field in fields:
        data += bytes(-len(data) % struct.calcsize(field.layout[-1]))
        if field.name == "name":
            data += struct.pack(field.layout, gpu.name.encode()[:255])
        elif field.name in values:
            data += struct.pack(field.layout, *values[field.name])
        else:
            data += bytes(struct.calcsize(field.layout))
    return data.ljust(_STRUCT_BYTES[cuda_major], b"\0")


def device_attribute(gpu: Gpu, attribute: int) -> int | None:
    """None for a number that no release we know has given a meaning."""
    values = _values(gpu)
    for field in _PROPERTIES:
        if attribute in field.attributes and field.name in values:
            return values[field.name][field.attributes.index(attribute)]
    return 0 if 1 <= attribute <= _LAST_ATTRIBUTE else None


def _values(gpu: Gpu) -> dict[str, tuple[int, ...]]:
    sm, dram = gpu.sm, gpu.dram
    single = {
        "totalGlobalMem": MEMORY_BYTES,
        "sharedMemPerBlock": min(DEFAULT_SHARED_BYTES, sm.shared_bytes_per_block),
        "regsPerBlock": sm.registers,
        "warpSize": WARP_SIZE,
        "memPitch": 2**31 - 1,
        "maxThreadsPerBlock": min(MAX_BLOCK_THREADS, sm.max_threads),
        "clockRate": round(sm.clock_mhz * 1000),
        "totalConstMem": 64 << 10,
        "major": gpu.compute_capability[0],
        "minor": gpu.compute_capability[1],
        "textureAlignment": PITCH_ALIGNMENT,
        "texturePitchAlignment": 32,
        "deviceOverlap": 1,
        "multiProcessorCount": sm.count,
        "surfaceAlignment": PITCH_ALIGNMENT,
        "concurrentKernels": 1,
        "asyncEngineCount": 1,
        "unifiedAddressing": 1,
        # Programs work out bandwidth with two transfers a clock.
        "memoryClockRate": round(dram.clock_mhz * 1000 * dram.transfers_per_clock / 2),
        "memoryBusWidth": 8 * dram.bus_bytes * dram.channels,
        "l2CacheSize": gpu.l2.size,
        "maxThreadsPerMultiProcessor": sm.max_threads,
        "globalL1CacheSupported": 1,
        "localL1CacheSupported": 1,
        "sharedMemPerMultiprocessor": sm.shared_bytes,
        "regsPerMultiprocessor": sm.registers,
        "singleToDoublePrecisionPerfRatio": max(
            1, gpu.units.fp64.mad.interval // gpu.units.fp32.mad.interval
        ),
        "sharedMemPerBlockOptin": sm.shared_bytes_per_block,
        "maxBlocksPerMultiProcessor": sm.max_blocks,
        "hostRegisterSupported": 1,
        "canMapHostMemory": 1,
        "managedMemory": 1,
        "concurrentManagedAccess": 1,
        "cooperativeLaunch": 1,
        "memoryPoolsSupported": 1,
        "maxTexture1DLinear": 1 << 28,
    }
    return {name: (value,) for name, value in single.items()} | {
        "maxThreadsDim": (MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, 64),
        "maxGridSize": (2**31 - 1, 65535, 65535),
    }
