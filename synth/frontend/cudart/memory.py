"""Allocating device memory and pinned host memory."""

from synth.frontend.cudart.calls import Failure, accept, serves
from synth.frontend.cudart.modules import Variable
from synth.frontend.cudart.properties import MEMORY_BYTES, PITCH_ALIGNMENT
from synth.frontend.cudart.runtime import Runtime, Status
from synth.frontend.cudart.unified import forget_mirror

_UNREGISTERED, _HOST, _DEVICE, _MANAGED = range(4)

accept("cudaMemPoolSetAttribute", "cudaMemPoolTrimTo", "cudaMemPoolDestroy", "cudaDeviceSetMemPool")
accept("cudaMemPoolSetAccess")


@serves("cudaMalloc", "cudaMallocAsync", "cudaMallocFromPoolAsync")
def _allocate(runtime: Runtime, result: int, size: int) -> None:
    if not result:
        raise Failure(Status.cudaErrorInvalidValue)
    runtime.host.store(result, "<Q", runtime.allocate(size) if size else 0)


@serves("cudaMallocPitch")
def allocate_rows(runtime: Runtime, result: int, pitch: int, width: int, height: int) -> None:
    row_bytes = width + -width % PITCH_ALIGNMENT
    _allocate(runtime, result, row_bytes * height)
    runtime.host.store(pitch, "<Q", row_bytes)


@serves("cudaFree", "cudaFreeAsync")
def free(runtime: Runtime, address: int) -> None:
    if not address:
        return
    # Real programs free twice, or free host memory, and a GPU lets them carry on.
    if runtime.allocations.pop(address, None) is None:
        raise Failure(Status.cudaErrorInvalidValue)
    forget_mirror(runtime, address)
    runtime.device.free(address)


@serves("cudaDeviceGetDefaultMemPool", "cudaDeviceGetMemPool", "cudaMemPoolCreate")
def _pool(runtime: Runtime, result: int) -> None:
    runtime.host.store(result, "<Q", runtime.new_handle())


@serves("cudaMemGetInfo")
def _usage(runtime: Runtime, unused: int, total: int) -> None:
    runtime.host.store(unused, "<Q", max(0, MEMORY_BYTES - sum(runtime.allocations.values())))
    runtime.host.store(total, "<Q", MEMORY_BYTES)


@serves("cudaMallocHost", "cudaHostAlloc")
def _allocate_pinned(runtime: Runtime, result: int, size: int) -> None:
    address = 0
    if size:
        address = runtime.host.allocate(size)
        if not address:
            raise Failure(Status.cudaErrorMemoryAllocation)
        runtime.pinned[address] = size
    runtime.host.store(result, "<Q", address)


@serves("cudaFreeHost")
def _free_pinned(runtime: Runtime, address: int) -> None:
    if not address:
        return
    if runtime.pinned.pop(address, None) is None:
        raise Failure(Status.cudaErrorInvalidValue)
    forget_mirror(runtime, address)
    runtime.host.release(address)


@serves("cudaHostRegister")
def _register(runtime: Runtime, address: int, size: int) -> None:
    runtime.registered[address] = size


@serves("cudaHostUnregister")
def _unregister(runtime: Runtime, address: int) -> None:
    if runtime.registered.pop(address, None) is None:
        raise Failure(Status.cudaErrorInvalidValue)
    forget_mirror(runtime, address)


@serves("cudaPointerGetAttributes")
def _pointer_attributes(runtime: Runtime, result: int, address: int) -> None:
    mirrored = runtime.mirrors.host_address(address)
    if runtime.is_pinned(mirrored or address):
        runtime.host.store(result, "<iiQQ", _HOST, 0, address, mirrored or address)
    elif mirrored:
        runtime.host.store(result, "<iiQQ", _MANAGED, 0, address, mirrored)
    elif runtime.device.memory.find(address):
        runtime.host.store(result, "<iiQQ", _DEVICE, 0, address, 0)
    else:
        runtime.host.store(result, "<iiQQ", _UNREGISTERED, -2, 0, address)


def _variable(runtime: Runtime, symbol: int) -> Variable:
    variable = runtime.variable(symbol)
    if variable is None:
        raise Failure(Status.cudaErrorInvalidSymbol)
    return variable


@serves("cudaGetSymbolAddress")
def _symbol_address(runtime: Runtime, result: int, symbol: int) -> None:
    runtime.host.store(result, "<Q", _variable(runtime, symbol).address(runtime.device))


@serves("cudaGetSymbolSize")
def _symbol_size(runtime: Runtime, result: int, symbol: int) -> None:
    runtime.host.store(result, "<Q", _variable(runtime, symbol).size)
