"""Copies and fills. A bad one ends the capture, since the kernels would run on wrong data."""

import enum
import functools

from synth.errors import AddressError
from synth.frontend.cudart.calls import CInt, serves
from synth.frontend.cudart.runtime import Runtime
from synth.frontend.recording import PIECE_BYTES


class _Kind(enum.IntFlag):
    """cudaMemcpyKind, whose values happen to be one bit for each side."""

    TO_DEVICE = 1
    FROM_DEVICE = 2
    DEFAULT = 4


@serves("cudaMemcpy", "cudaMemcpyAsync")
def _copy(runtime: Runtime, destination: int, source: int, size: int, kind: CInt) -> None:
    copy_rows(runtime, destination, size, source, size, size, 1, kind)


@serves("cudaMemcpyPeer", "cudaMemcpyPeerAsync")
def _copy_between_devices(
    runtime: Runtime, destination: int, _to: CInt, source: int, _from: CInt, size: int
) -> None:
    _copy(runtime, destination, source, size, _Kind.TO_DEVICE | _Kind.FROM_DEVICE)


@serves("cudaMemcpy2D", "cudaMemcpy2DAsync")
def copy_rows(
    runtime: Runtime,
    destination: int,
    destination_pitch: int,
    source: int,
    source_pitch: int,
    width: int,
    height: int,
    kind: CInt,
) -> None:
    if kind > _Kind.DEFAULT:
        raise AddressError(f"{kind} is not a cudaMemcpyKind")
    if not width or not height:
        return
    _check_pitch(min(destination_pitch, source_pitch), width)
    to_device = from_device = None
    if kind != _Kind.DEFAULT:
        to_device, from_device = bool(kind & _Kind.TO_DEVICE), bool(kind & _Kind.FROM_DEVICE)
    destination, to_device = _locate(
        runtime, "destination", destination, destination_pitch * (height - 1) + width, to_device
    )
    source, from_device = _locate(
        runtime, "source", source, source_pitch * (height - 1) + width, from_device
    )
    if destination_pitch == source_pitch == width:
        width, height = width * height, 1
    for row in range(height):
        start = destination + row * destination_pitch, source + row * source_pitch
        _move(runtime, *start, width, to_device, from_device)
    runtime.tick()


def _locate(
    runtime: Runtime, side: str, address: int, size: int, on_device: bool | None
) -> tuple[int, bool]:
    """Where these bytes are, and whether that is on the device, as the call may have said."""
    in_device_memory = runtime.device.memory.find(address) is not None
    mirrored = runtime.mirrors.host_address(address)
    if in_device_memory and on_device is False and not mirrored:
        raise AddressError(f"the {side} {address:#x} is device memory, but its kind says host")
    if in_device_memory or (on_device and not mirrored and not runtime.is_pinned(address)):
        _check_device_range(runtime, side, address, size)
    return mirrored or address, in_device_memory and not mirrored


def _move(
    runtime: Runtime, destination: int, source: int, size: int, to_device: bool, from_device: bool
) -> None:
    if to_device and from_device:
        runtime.device.copy(destination, source, size)
        return
    write = runtime.device.write if to_device else runtime.host.write
    staging = memoryview(bytearray(0 if from_device else min(size, PIECE_BYTES)))
    for offset in range(0, size, PIECE_BYTES):
        length = min(PIECE_BYTES, size - offset)
        if from_device:
            piece = runtime.device.read(source + offset, length)
        else:
            piece = staging[:length]
            runtime.host.read_into(source + offset, piece)
        write(destination + offset, piece)


@serves("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")
def _copy_to_symbol(
    runtime: Runtime, symbol: int, source: int, size: int, offset: int, kind: CInt
) -> None:
    _copy(runtime, _within_symbol(runtime, symbol, offset, size), source, size, kind)


@serves("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
def _copy_from_symbol(
    runtime: Runtime, destination: int, symbol: int, size: int, offset: int, kind: CInt
) -> None:
    _copy(runtime, destination, _within_symbol(runtime, symbol, offset, size), size, kind)


def _within_symbol(runtime: Runtime, symbol: int, offset: int, size: int) -> int:
    variable = runtime.variable(symbol)
    if variable is None:
        raise AddressError(
            f"{symbol:#x} is not a __device__ or __constant__ variable; "
            "pass the variable itself, not its address"
        )
    if offset + size > variable.size:
        raise AddressError(
            f"{size} bytes at offset {offset} overrun {variable.name}, which has {variable.size}"
        )
    return variable.address(runtime.device) + offset


@serves("cudaMemset", "cudaMemsetAsync")
def _fill(runtime: Runtime, address: int, value: CInt, size: int) -> None:
    _fill_rows(runtime, address, size, value, size, 1)


@serves("cudaMemset2D", "cudaMemset2DAsync")
def _fill_rows(
    runtime: Runtime, address: int, pitch: int, value: CInt, width: int, height: int
) -> None:
    if not width or not height:
        return
    _check_pitch(pitch, width)
    size = pitch * (height - 1) + width
    address, on_device = _locate(runtime, "destination", address, size, True)
    fill = runtime.device.fill if on_device else functools.partial(_fill_host, runtime)
    if pitch == width:
        width, height = width * height, 1
    for row in range(height):
        fill(address + row * pitch, value % 256, width)
    runtime.tick()


# Its two structures are passed on the stack, after the six words that registers hold.
@serves("cudaMemset3D", "cudaMemset3DAsync")
def _fill_3d(runtime: Runtime, value: CInt, *words: int) -> None:
    address, pitch, _width, rows, width, height, depth = words[5:12]
    for plane in range(depth):
        _fill_rows(runtime, address + plane * rows * pitch, pitch, value, width, height)


def _fill_host(runtime: Runtime, address: int, byte: int, size: int) -> None:
    for offset in range(0, size, PIECE_BYTES):
        runtime.host.write(address + offset, bytes([byte]) * min(PIECE_BYTES, size - offset))


def _check_pitch(pitch: int, width: int) -> None:
    if width > pitch:
        raise AddressError(f"rows of {width} bytes do not fit a pitch of {pitch}")


def _check_device_range(runtime: Runtime, side: str, address: int, size: int) -> None:
    """Checks the whole range, since its pieces could each lie in some allocation."""
    allocation = runtime.device.memory.find(address)
    if allocation is None:
        raise AddressError(f"the {side} {address:#x} is not allocated device memory")
    if address + size > allocation.address + allocation.size:
        raise AddressError(
            f"{size} bytes at the {side} {address:#x} overrun its allocation "
            f"of {allocation.size} bytes at {allocation.address:#x}"
        )
