"""Managed memory, and pinned host memory that kernels reach."""

import mmap
import struct

from synth.errors import CaptureError
from synth.frontend.cudart.calls import CInt, Failure, accept, serves
from synth.frontend.cudart.mirrors import Mirror
from synth.frontend.cudart.modules import Variable
from synth.frontend.cudart.runtime import Runtime, Status

accept("cudaMemPrefetchAsync", "cudaMemAdvise", "cudaStreamAttachMemAsync")


@serves("__synthRegisterMapper")
def _register_mapper(runtime: Runtime, function: int) -> None:
    runtime.mapper = function


@serves("cudaMallocManaged")
def _allocate_managed(runtime: Runtime, result: int, size: int) -> None:
    if not result:
        raise Failure(Status.cudaErrorInvalidValue)
    address = 0
    if size:
        address = runtime.allocate(size)
        # Addresses only rise, and the last allocation may have mapped this one's first page.
        start = max(runtime.mapped_end, _page_start(address))
        end = runtime.mapped_end = _page_end(address + size)
        if start < end and not runtime.host.run(runtime.mapper, start, end - start, True):
            raise CaptureError(f"the host has no room at {address:#x} for managed memory")
        runtime.mirrors.add(Mirror(address, address, size))
    runtime.host.store(result, "<Q", address)


def forget_mirror(runtime: Runtime, host_address: int) -> None:
    """For memory that is being freed: frees its copy on the other side, if it has one."""
    mirror = runtime.mirrors.by_host_address.pop(host_address, None)
    if mirror is None:
        return
    start, end = _page_end(mirror.host), _page_start(mirror.host + mirror.size)
    if mirror.device != mirror.host:
        runtime.device.free(mirror.device)
    elif start < end:
        runtime.host.run(runtime.mapper, start, end - start, False)


def _page_start(address: int) -> int:
    return address - address % mmap.PAGESIZE


def _page_end(address: int) -> int:
    return _page_start(address + mmap.PAGESIZE - 1)


@serves("__cudaRegisterManagedVar")
def _register_managed(
    runtime: Runtime, unit: int, pointer: int, _device: int, name: int, _extern: CInt, size: int
) -> None:
    variable = Variable(runtime.units[unit], runtime.host.string(name), size)
    variable.unit.has_managed_variables = True
    mirror = Mirror(runtime.host.allocate(size), variable.address(runtime.device), size)
    runtime.host.write(mirror.host, runtime.device.memory.view(mirror.device, size).data)
    runtime.host.store(pointer, "<Q", mirror.host)
    runtime.mirrors.add(mirror)
    runtime.variables[mirror.host] = variable


@serves("__cudaInitModule")
def _initialise_module(_runtime: Runtime) -> int:
    return True


@serves("cudaHostGetDevicePointer")
def _device_pointer(runtime: Runtime, result: int, address: int) -> None:
    mapped = device_address(runtime, address)
    if mapped is None:
        raise Failure(Status.cudaErrorInvalidValue)
    runtime.host.store(result, "<Q", mapped)


def device_address(runtime: Runtime, address: int) -> int | None:
    """Where kernels find this byte of the host's, or this end of a range.

    Most pinned memory only stages copies, so it has no mirror until this is asked.
    """
    mirrors = runtime.mirrors.by_host_address
    sizes = runtime.pinned | runtime.registered | {start: m.size for start, m in mirrors.items()}
    start = max((start for start, size in sizes.items() if 0 <= address - start <= size), default=0)
    if not start:
        return None
    if start not in mirrors:
        runtime.mirrors.add(Mirror(start, runtime.device.allocate(sizes[start]), sizes[start]))
    return mirrors[start].device + address - start


def map_pointers(runtime: Runtime, params: bytearray) -> None:
    """Turns each argument, or member of one, that points into pinned memory into the device's."""
    if not (runtime.pinned or runtime.registered or runtime.mirrors.by_host_address):
        return
    for offset in range(0, len(params) - 7, 8):
        (word,) = struct.unpack_from("<Q", params, offset)
        if mapped := device_address(runtime, word):
            struct.pack_into("<Q", params, offset, mapped)
