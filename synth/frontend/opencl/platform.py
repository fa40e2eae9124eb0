"""The one platform, its one device, and contexts."""

from synth.frontend.clang.kernels import MAX_GROUP_ITEMS, MAX_GROUP_SHAPE
from synth.frontend.clang.stages import EXTENSIONS
from synth.frontend.cudart.properties import DEFAULT_SHARED_BYTES, MEMORY_BYTES
from synth.frontend.opencl.calls import (
    Answers,
    CInt,
    accept,
    answers,
    counts_references,
    creates,
    serves,
    text,
    uint,
    ulongs,
)
from synth.frontend.opencl.objects import Context, Device, Platform
from synth.frontend.opencl.runtime import Runtime
from synth.frontend.opencl.status import Failure, Status
from synth.gpus.machine import WARP_SIZE

BASE_ALIGNMENT = 128
"""In bytes, of a sub-buffer's start."""

_NAME = "kernel-synth"
# Programs look for their GPU's vendor by name, and tune their kernels to it.
_VENDOR, _VENDOR_ID = "NVIDIA Corporation", 0x10DE
_DEFAULT_TYPE, _GPU_TYPE, _EVERY_TYPE = 1, 4, 31
_IEEE_ARITHMETIC = 0x3F

accept("clRetainDevice", "clReleaseDevice", "clUnloadCompiler", "clUnloadPlatformCompiler")
accept("clGetExtensionFunctionAddress", "clGetExtensionFunctionAddressForPlatform")
counts_references("Context", Context)


def _give_one(runtime: Runtime, handle: int, room: int, result: int, count: int) -> None:
    if (result and not room) or not (result or count):
        raise Failure(Status.INVALID_VALUE, "there is no room for a result")
    runtime.give(result, "<Q", handle)
    runtime.give(count, "<I", 1)


@serves("clGetPlatformIDs")
def _platforms(runtime: Runtime, room: CInt, result: int, count: int) -> None:
    _give_one(runtime, runtime.platform.handle, room, result, count)


@answers("clGetPlatformInfo")
def _platform_info(runtime: Runtime, platform: int) -> Answers:
    runtime.get(platform or runtime.platform.handle, Platform)
    return {
        0x0900: text("FULL_PROFILE"),  # PROFILE
        0x0901: text(f"OpenCL 1.2 {_NAME}"),  # VERSION
        0x0902: text(f"NVIDIA CUDA, emulated by {_NAME}"),  # NAME
        0x0903: text(_VENDOR),  # VENDOR
        0x0904: text(" ".join(EXTENSIONS)),  # EXTENSIONS
    }


def _check_type(types: int) -> None:
    if not types & _EVERY_TYPE:
        raise Failure(Status.INVALID_DEVICE_TYPE)
    if not types & (_DEFAULT_TYPE | _GPU_TYPE):
        raise Failure(Status.DEVICE_NOT_FOUND, "the one device is a GPU, which was not asked for")


@serves("clGetDeviceIDs")
def _devices(
    runtime: Runtime, platform: int, types: int, room: CInt, result: int, count: int
) -> None:
    runtime.get(platform or runtime.platform.handle, Platform)
    runtime.give(count, "<I", 0)
    _check_type(types)
    _give_one(runtime, runtime.gpu.handle, room, result, count)


@serves("clCreateSubDevices")
def _partition(_runtime: Runtime, _device: Device) -> None:
    raise Failure(Status.INVALID_VALUE, "the device cannot be partitioned")


@answers("clGetDeviceInfo")
def _device_info(runtime: Runtime, _device: Device) -> Answers:
    gpu = runtime.device.gpu
    return {
        0x1000: ulongs(_GPU_TYPE),  # TYPE
        0x1001: uint(_VENDOR_ID),  # VENDOR_ID
        0x1002: uint(gpu.sm.count),  # MAX_COMPUTE_UNITS
        0x1003: uint(3),  # MAX_WORK_ITEM_DIMENSIONS
        0x1004: ulongs(min(MAX_GROUP_ITEMS, gpu.sm.max_threads)),  # MAX_WORK_GROUP_SIZE
        0x1005: ulongs(*MAX_GROUP_SHAPE),  # MAX_WORK_ITEM_SIZES
        **dict.fromkeys(range(0x1006, 0x100C), uint(1)),  # PREFERRED_VECTOR_WIDTH_*
        0x100C: uint(round(gpu.sm.clock_mhz)),  # MAX_CLOCK_FREQUENCY
        0x100D: uint(64),  # ADDRESS_BITS
        0x1010: ulongs(MEMORY_BYTES // 4),  # MAX_MEM_ALLOC_SIZE
        **dict.fromkeys((0x100E, 0x100F, 0x1016, 0x1018), uint(0)),  # images and samplers
        **dict.fromkeys((*range(0x1011, 0x1016), 0x1040, 0x1041), ulongs(0)),  # images' sizes
        0x1017: ulongs(4096 - 16),  # MAX_PARAMETER_SIZE, less the launch's own
        0x1019: uint(8 * BASE_ALIGNMENT),  # MEM_BASE_ADDR_ALIGN
        0x101A: uint(BASE_ALIGNMENT),  # MIN_DATA_TYPE_ALIGN_SIZE
        0x101B: ulongs(_IEEE_ARITHMETIC | 0x80),  # SINGLE_FP_CONFIG, with exact division
        0x101C: uint(2),  # GLOBAL_MEM_CACHE_TYPE
        0x101D: uint(128),  # GLOBAL_MEM_CACHELINE_SIZE
        0x101E: ulongs(gpu.l2.size),  # GLOBAL_MEM_CACHE_SIZE
        0x101F: ulongs(MEMORY_BYTES),  # GLOBAL_MEM_SIZE
        0x1020: ulongs(64 << 10),  # MAX_CONSTANT_BUFFER_SIZE
        0x1021: uint(9),  # MAX_CONSTANT_ARGS
        0x1022: uint(1),  # LOCAL_MEM_TYPE
        0x1023: ulongs(min(DEFAULT_SHARED_BYTES, gpu.sm.shared_bytes_per_block)),  # LOCAL_MEM_SIZE
        0x1024: uint(0),  # ERROR_CORRECTION_SUPPORT
        0x1025: ulongs(1000),  # PROFILING_TIMER_RESOLUTION
        0x1026: uint(1),  # ENDIAN_LITTLE
        0x1027: uint(1),  # AVAILABLE
        0x1028: uint(1),  # COMPILER_AVAILABLE
        0x1029: ulongs(1),  # EXECUTION_CAPABILITIES
        0x102A: ulongs(3),  # QUEUE_PROPERTIES
        0x102B: text(gpu.name),  # NAME
        0x102C: text(_VENDOR),  # VENDOR
        0x102D: text("1.2"),  # DRIVER_VERSION
        0x102E: text("FULL_PROFILE"),  # PROFILE
        0x102F: text(f"OpenCL 1.2 {_NAME}"),  # VERSION
        0x1030: text(" ".join((*EXTENSIONS, "cl_nv_device_attribute_query"))),  # EXTENSIONS
        0x1031: ulongs(runtime.platform.handle),  # PLATFORM
        0x1032: ulongs(_IEEE_ARITHMETIC),  # DOUBLE_FP_CONFIG
        0x1033: ulongs(0),  # HALF_FP_CONFIG
        **dict.fromkeys((0x1034, 0x103C), uint(0)),  # *_VECTOR_WIDTH_HALF
        0x1035: uint(0),  # HOST_UNIFIED_MEMORY
        **dict.fromkeys(range(0x1036, 0x103C), uint(1)),  # NATIVE_VECTOR_WIDTH_*
        0x103D: text("OpenCL C 1.2 "),  # OPENCL_C_VERSION
        0x103E: uint(1),  # LINKER_AVAILABLE
        0x103F: text(""),  # BUILT_IN_KERNELS
        0x1042: ulongs(0),  # PARENT_DEVICE
        0x1043: uint(0),  # PARTITION_MAX_SUB_DEVICES
        **dict.fromkeys(range(0x1044, 0x1047), ulongs(0)),  # PARTITION_*
        0x1047: uint(1),  # REFERENCE_COUNT
        0x1048: uint(0),  # PREFERRED_INTEROP_USER_SYNC
        0x1049: ulongs(1 << 20),  # PRINTF_BUFFER_SIZE
        0x4000: uint(gpu.compute_capability[0]),  # COMPUTE_CAPABILITY_MAJOR_NV
        0x4001: uint(gpu.compute_capability[1]),  # COMPUTE_CAPABILITY_MINOR_NV
        0x4002: uint(gpu.sm.registers),  # REGISTERS_PER_BLOCK_NV
        0x4003: uint(WARP_SIZE),  # WARP_SIZE_NV
        **dict.fromkeys(range(0x4004, 0x4007), uint(0)),  # overlap, timeout, integrated memory
    }


def properties(runtime: Runtime, array: int) -> tuple[int, ...]:
    """Keys and values in turn, with the zero that ends them."""
    found: list[int] = []
    while array and runtime.words(array + 8 * len(found), 1) != (0,):
        found += runtime.words(array + 8 * len(found), 2)
    return (*found, 0) if array else ()


@creates("clCreateContext")
def _create_context(
    runtime: Runtime, array: int, count: CInt, devices: int, _notify: int, _data: int
) -> Context:
    if not count or not devices:
        raise Failure(Status.INVALID_VALUE, "it was given no device")
    runtime.listed(count, devices, Device)
    return runtime.add(Context(properties(runtime, array)))


@creates("clCreateContextFromType")
def _create_typed_context(
    runtime: Runtime, array: int, types: int, _notify: int, _data: int
) -> Context:
    _check_type(types)
    return runtime.add(Context(properties(runtime, array)))


@answers("clGetContextInfo")
def _context_info(runtime: Runtime, context: Context) -> Answers:
    return {
        0x1080: uint(context.references),  # REFERENCE_COUNT
        0x1081: ulongs(runtime.gpu.handle),  # DEVICES
        0x1082: ulongs(*context.properties),  # PROPERTIES
        0x1083: uint(1),  # NUM_DEVICES
    }


@serves("clGetSupportedImageFormats")
def _no_formats(
    runtime: Runtime, _context: Context, _flags: int, _type: int, _room: int, _to: int, count: int
) -> None:
    runtime.give(count, "<I", 0)
