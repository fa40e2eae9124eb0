"""Registering and asking about kernels."""

from synth.errors import UnsupportedError
from synth.frontend.channel import Channel
from synth.frontend.cudart.calls import CInt, Failure, accept, serves
from synth.frontend.cudart.modules import TEXTURE_SPACE, Kernel, Unit, Variable
from synth.frontend.cudart.properties import DEFAULT_SHARED_BYTES, MAX_BLOCK_THREADS
from synth.frontend.cudart.runtime import Runtime, Status
from synth.gpus import blocks_per_sm
from synth.gpus.machine import WARP_SIZE

_LINKED_WRAPPER = 2
_FATBIN_HEADER = "<IHHQ"
_MAX_DYNAMIC_SHARED, _SHARED_CARVEOUT = 8, 9

accept("__cudaRegisterFatBinaryEnd", "__cudaUnregisterFatBinary")
# A program may declare these and never use them; the calls that bind them are refused.
accept("__cudaRegisterTexture", "__cudaRegisterSurface")
accept("cudaFuncSetCacheConfig", "cudaFuncSetSharedMemConfig")


@serves("__cudaRegisterFatBinary")
def _register_unit(runtime: Runtime, wrapper: int) -> int:
    _magic, version, fatbin, parts = runtime.host.load(wrapper, "<IIQQ")
    # Linked device code is SASS. The PTX is in the parts that it was linked from.
    addresses = _null_terminated(runtime.host, parts) if version == _LINKED_WRAPPER else [fatbin]
    handle = runtime.new_handle()
    runtime.units[handle] = Unit([_read_fatbin(runtime.host, each) for each in addresses])
    return handle


def _null_terminated(host: Channel, array: int) -> list[int]:
    pointers: list[int] = []
    while pointer := host.load(array + 8 * len(pointers), "<Q")[0]:
        pointers.append(pointer)
    return pointers


def _read_fatbin(host: Channel, address: int) -> bytes:
    _magic, _version, header_bytes, body_bytes = host.load(address, _FATBIN_HEADER)
    return host.read(address, header_bytes + body_bytes)


@serves("__cudaRegisterFunction")
def _register_kernel(runtime: Runtime, unit: int, function: int, _stub: int, name: int) -> None:
    # Units that instantiate the same template share one host function.
    runtime.kernels.setdefault(function, Kernel(runtime.units[unit], runtime.host.string(name)))


@serves("__cudaRegisterVar")
def _register_variable(
    runtime: Runtime,
    unit: int,
    shadow: int,
    _device: int,
    name: int,
    _extern: CInt,
    size: int,
    space: CInt,
) -> None:
    if space == TEXTURE_SPACE:
        runtime.units[unit].textures[runtime.host.string(name)] = shadow
    else:
        runtime.variables[shadow] = Variable(runtime.units[unit], runtime.host.string(name), size)


@serves("__cudaGetKernel", "cudaGetKernel")
def _kernel_handle(runtime: Runtime, result: int, function: int) -> None:
    runtime.host.store(result, "<Q", function)


def _kernel(runtime: Runtime, function: int) -> Kernel:
    if function not in runtime.kernels:
        raise Failure(Status.cudaErrorInvalidDeviceFunction)
    return runtime.kernels[function]


@serves("cudaFuncGetAttributes")
def _attributes(runtime: Runtime, result: int, function: int) -> None:
    kernel, gpu = _kernel(runtime, function), runtime.device.gpu
    code = kernel.module(runtime.device).program(kernel.name).kernel
    registers = kernel.registers(runtime.toolkit)
    sizes = range(WARP_SIZE, MAX_BLOCK_THREADS + 1, WARP_SIZE)
    max_threads = max((size for size in sizes if blocks_per_sm(gpu, size, registers, 0)), default=0)
    max_dynamic = kernel.max_dynamic_shared_bytes
    major, minor = gpu.compute_capability
    runtime.host.store(
        result,
        "<3Q7i4x" if runtime.cuda_major == 11 else "<3Q7i92x",
        *(code.shared_bytes, 0, code.local_bytes),
        *(min(max_threads, kernel.launch_bound or max_threads), registers),
        *(kernel.ptx.target, 10 * major + minor, 0),
        DEFAULT_SHARED_BYTES - code.shared_bytes if max_dynamic is None else max_dynamic,
        kernel.shared_carveout_percent,
    )


@serves("cudaFuncSetAttribute")
def _set_attribute(runtime: Runtime, function: int, attribute: CInt, value: CInt) -> None:
    kernel = _kernel(runtime, function)
    if attribute == _MAX_DYNAMIC_SHARED:
        if value > runtime.device.gpu.sm.shared_bytes_per_block:
            raise Failure(Status.cudaErrorInvalidValue)
        kernel.max_dynamic_shared_bytes = value
    elif attribute == _SHARED_CARVEOUT:
        kernel.shared_carveout_percent = value if value <= 100 else -1
    else:
        raise UnsupportedError(f"cudaFuncSetAttribute of attribute {attribute} is not supported")


@serves(
    "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
    "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
)
def _occupancy(runtime: Runtime, result: int, function: int, threads: CInt, dynamic: int) -> None:
    kernel = _kernel(runtime, function)
    static = kernel.module(runtime.device).program(kernel.name).kernel.shared_bytes
    registers = kernel.registers(runtime.toolkit)
    blocks = blocks_per_sm(runtime.device.gpu, threads, registers, static + dynamic)
    runtime.host.store(result, "<i", blocks)
