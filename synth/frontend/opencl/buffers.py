"""Buffers, and the pieces in which their contents cross to and from the host."""

from synth.errors import AddressError
from synth.frontend.opencl.calls import (
    Answers,
    CInt,
    answers,
    counts_references,
    creates,
    serves,
    uint,
    ulongs,
)
from synth.frontend.opencl.objects import Buffer, Context
from synth.frontend.opencl.platform import BASE_ALIGNMENT
from synth.frontend.opencl.runtime import Runtime
from synth.frontend.opencl.status import Failure, Status
from synth.frontend.recording import PIECE_BYTES

_ACCESS, _USE_HOST_POINTER, _COPY_HOST_POINTER = 0b111, 1 << 3, 1 << 5
_HOST_POINTER_FLAGS = 0b111 << 3
_REGION = 0x1220

counts_references("MemObject", Buffer)


def upload(runtime: Runtime, address: int, host: int, size: int) -> None:
    for offset in range(0, size, PIECE_BYTES):
        piece = runtime.host.read(host + offset, min(PIECE_BYTES, size - offset))
        runtime.device.write(address + offset, piece)


def download(runtime: Runtime, address: int, host: int, size: int) -> None:
    for offset in range(0, size, PIECE_BYTES):
        piece = runtime.device.read(address + offset, min(PIECE_BYTES, size - offset))
        runtime.host.write(host + offset, piece)


def within(buffer: Buffer, offset: int, size: int) -> int:
    """The device address of a range, which must lie in the buffer."""
    if offset + size > buffer.size:
        raise Failure(
            Status.INVALID_VALUE,
            f"{size:,} bytes at offset {offset:,} overrun a buffer of {buffer.size:,}",
        )
    return buffer.address + offset


@creates("clCreateBuffer")
def _create(runtime: Runtime, context: Context, flags: int, size: int, host: int) -> Buffer:
    if not size:
        raise Failure(Status.INVALID_BUFFER_SIZE, "its size is 0")
    if bool(host) != bool(flags & (_USE_HOST_POINTER | _COPY_HOST_POINTER)):
        raise Failure(Status.INVALID_HOST_PTR, "its flags and its host pointer disagree")
    try:
        address = runtime.device.allocate(size)
    except AddressError as error:
        raise Failure(Status.MEM_OBJECT_ALLOCATION_FAILURE, str(error)) from None
    if host:
        upload(runtime, address, host, size)
    used = host if flags & _USE_HOST_POINTER else 0
    buffer = runtime.add(Buffer(context, flags, address, size, used, shadow=used), context)
    buffer.destructors.append(lambda: _destroy(runtime, buffer))
    return buffer


def _destroy(runtime: Runtime, buffer: Buffer) -> None:
    runtime.device.free(buffer.address)
    # Real programs go on using a mapping of a buffer that they have released.
    if buffer.shadow and not buffer.host_pointer and not buffer.mappings:
        runtime.host.release(buffer.shadow)


@creates("clCreateSubBuffer")
def _create_part(runtime: Runtime, parent: Buffer, flags: int, kind: CInt, region: int) -> Buffer:
    if parent.parent:
        raise Failure(Status.INVALID_MEM_OBJECT, "it is a sub-buffer itself")
    if kind != _REGION or not region:
        raise Failure(Status.INVALID_VALUE)
    offset, size = runtime.words(region, 2)
    if not size:
        raise Failure(Status.INVALID_BUFFER_SIZE, "its size is 0")
    address = within(parent, offset, size)
    if offset % BASE_ALIGNMENT:
        raise Failure(Status.MISALIGNED_SUB_BUFFER_OFFSET, f"{offset} is not a multiple of 128")
    flags |= parent.flags & (_HOST_POINTER_FLAGS | (0 if flags & _ACCESS else _ACCESS))
    host = parent.host_pointer and parent.host_pointer + offset
    return runtime.add(Buffer(parent.context, flags, address, size, host, parent), parent)


@serves("clSetMemObjectDestructorCallback")
def _on_destruction(runtime: Runtime, buffer: Buffer, function: int, data: int) -> None:
    buffer.destructors.append(lambda: runtime.call_back(function, buffer.handle, data))


@answers("clGetMemObjectInfo")
def _info(_runtime: Runtime, buffer: Buffer) -> Answers:
    parent = buffer.parent
    return {
        0x1100: uint(0x10F0),  # TYPE
        0x1101: ulongs(buffer.flags),  # FLAGS
        0x1102: ulongs(buffer.size),  # SIZE
        0x1103: ulongs(buffer.host_pointer),  # HOST_PTR
        0x1104: uint(len(buffer.mappings)),  # MAP_COUNT
        0x1105: uint(buffer.references),  # REFERENCE_COUNT
        0x1106: ulongs(buffer.context.handle),  # CONTEXT
        0x1107: ulongs(parent.handle if parent else 0),  # ASSOCIATED_MEMOBJECT
        0x1108: ulongs(buffer.address - (parent or buffer).address),  # OFFSET
    }
