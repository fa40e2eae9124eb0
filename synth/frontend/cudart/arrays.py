"""CUDA arrays and 3-D copies. An array's handle is the address of its rows, which are unpadded."""

import struct

from synth.errors import AddressError, UnsupportedError
from synth.frontend.cudart.calls import CInt, Failure, serves
from synth.frontend.cudart.copies import copy_rows
from synth.frontend.cudart.memory import allocate_rows, free
from synth.frontend.cudart.runtime import Array, Runtime, Status

# Of cudaMemcpy3DParms: an array, a position, and a pointer with its pitch, width and height.
_SIDE = "<8Q"


@serves("cudaMallocArray")
def _allocate_array(runtime: Runtime, result: int, format: int, width: int, height: int) -> None:
    _allocate(runtime, result, Array(runtime.host.load(format, "<5i"), (width, height, 0)))


# A cudaExtent is passed on the stack, after the six words that registers hold.
@serves("cudaMalloc3DArray")
def _allocate_3d_array(runtime: Runtime, result: int, format: int, *words: int) -> None:
    width, height, depth = words[4:7]
    _allocate(runtime, result, Array(runtime.host.load(format, "<5i"), (width, height, depth)))


@serves("cudaMalloc3D")
def _allocate_3d(runtime: Runtime, result: int, *words: int) -> None:
    width, height, depth = words[5:8]
    allocate_rows(runtime, result, result + 8, width, height * depth)
    runtime.host.store(result + 16, "<2Q", width, height)


def _allocate(runtime: Runtime, result: int, array: Array) -> None:
    if not array.row_bytes:
        raise Failure(Status.cudaErrorInvalidValue)
    address = runtime.allocate(array.row_bytes * array.rows * max(array.extent[2], 1))
    runtime.arrays[address] = array
    runtime.host.store(result, "<Q", address)


@serves("cudaFreeArray")
def _free_array(runtime: Runtime, handle: int) -> None:
    runtime.arrays.pop(handle, None)
    free(runtime, handle)


@serves("cudaArrayGetInfo")
def _describe(runtime: Runtime, format: int, extent: int, flags: int, handle: int) -> None:
    array = _array(runtime, handle)
    for result, layout, values in (
        (format, "<5i", array.format),
        (extent, "<3Q", array.extent),
        (flags, "<I", (0,)),
    ):
        if result:
            runtime.host.store(result, layout, *values)


@serves("cudaGetChannelDesc")
def _format(runtime: Runtime, format: int, handle: int) -> None:
    _describe(runtime, format, 0, 0, handle)


def _array(runtime: Runtime, handle: int) -> Array:
    if handle not in runtime.arrays:
        raise AddressError(f"{handle:#x} is not a CUDA array")
    return runtime.arrays[handle]


def _rows_at(runtime: Runtime, handle: int, x_bytes: int, y: int) -> tuple[int, int]:
    """An address and a pitch."""
    pitch = _array(runtime, handle).row_bytes
    return handle + y * pitch + x_bytes, pitch


@serves("cudaMemcpy2DToArray", "cudaMemcpy2DToArrayAsync")
def _rows_to_array(
    runtime: Runtime,
    handle: int,
    x_bytes: int,
    y: int,
    source: int,
    pitch: int,
    width: int,
    height: int,
    kind: CInt,
) -> None:
    copy_rows(runtime, *_rows_at(runtime, handle, x_bytes, y), source, pitch, width, height, kind)


@serves("cudaMemcpy2DFromArray", "cudaMemcpy2DFromArrayAsync")
def _rows_from_array(
    runtime: Runtime,
    destination: int,
    pitch: int,
    handle: int,
    x_bytes: int,
    y: int,
    width: int,
    height: int,
    kind: CInt,
) -> None:
    source = _rows_at(runtime, handle, x_bytes, y)
    copy_rows(runtime, destination, pitch, *source, width, height, kind)


@serves("cudaMemcpyToArray", "cudaMemcpyToArrayAsync")
def _to_array(
    runtime: Runtime, handle: int, x_bytes: int, y: int, source: int, size: int, kind: CInt
) -> None:
    destination, _ = _rows_at(runtime, handle, x_bytes, y)
    copy_rows(runtime, destination, size, source, size, size, 1, kind)


@serves("cudaMemcpyFromArray", "cudaMemcpyFromArrayAsync")
def _from_array(
    runtime: Runtime, destination: int, handle: int, x_bytes: int, y: int, size: int, kind: CInt
) -> None:
    source, _ = _rows_at(runtime, handle, x_bytes, y)
    copy_rows(runtime, destination, size, source, size, size, 1, kind)


@serves("cudaMemcpy3D", "cudaMemcpy3DAsync")
def _copy_3d(runtime: Runtime, parameters: int) -> None:
    side_bytes = struct.calcsize(_SIDE)
    sides = [runtime.host.load(parameters + offset, _SIDE) for offset in (side_bytes, 0)]
    width, height, depth, kind = runtime.host.load(parameters + 2 * side_bytes, "<3QI")
    # The width is in texels if either side is an array, and else in bytes.
    width *= next((_array(runtime, side[0]).texel_bytes for side in sides if side[0]), 1)
    for plane in range(depth):
        destination, source = (_plane(runtime, side, plane) for side in sides)
        copy_rows(runtime, *destination, *source, width, height, kind)


def _plane(runtime: Runtime, side: tuple[int, ...], plane: int) -> tuple[int, int]:
    handle, x, y, z, pointer, pitch, _width, rows = side
    if handle:
        array = _array(runtime, handle)
        pointer, pitch, rows, x = handle, array.row_bytes, array.rows, x * array.texel_bytes
    return pointer + ((z + plane) * rows + y) * pitch + x, pitch


@serves("cudaBindTexture", "cudaBindTexture2D", "cudaBindTextureToArray")
def _refuse_real_texture(_runtime: Runtime) -> None:
    raise UnsupportedError(
        "the texture references of CUDA 11 are not supported; build the program with `synth cc` "
        "and its default nvcc, which makes them loads"
    )
