"""Turns Python's values into a kernel's parameters, and arrays into device buffers."""

import numbers
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from synth.errors import LaunchError
from synth.frontend.bare.description import LocalMemory
from synth.frontend.bare.elements import DType, converted, scalar_type, vector_type
from synth.frontend.recording import PIECE_BYTES, Recorder

type Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Parameter:
    size: int
    is_float: bool | None
    """None where the PTX says only how many bits it has."""
    type: str = ""
    """As the source has it, if that is known."""
    is_local: bool = False

    @property
    def is_pointer(self) -> bool | None:
        """None where it has a pointer's size, and a type that is unknown or the user's own."""
        if self.type.endswith("*"):
            return True
        is_known = scalar_type(self.type) is not None or vector_type(self.type)
        return False if self.size != 8 or self.is_float or is_known else None

    @property
    def pointee(self) -> DType | None:
        """The element type that an array must have. A pointer to bytes takes any."""
        if not (pointer := re.fullmatch(r"([^*]+?)(?: const| volatile)* ?\*", self.type)):
            return None
        vector = vector_type(pointer[1])
        element = vector[0] if vector else scalar_type(pointer[1])
        return element if element is not None and element.itemsize > 1 else None


def is_buffer(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def buffers_in(value: Any, parameter: Parameter | None = None) -> Iterator[Array]:
    """The arrays of an argument, or of a struct, that the device must hold."""
    if isinstance(value, tuple):
        for field in value:
            yield from buffers_in(field, parameter)
    elif is_buffer(value) and not (parameter and vector_type(parameter.type)):
        yield value


class Buffers:
    """The device's copies of arrays. Views that overlap on the host overlap on the device too."""

    def __init__(self, device: Recorder, arrays: Iterable[Array]) -> None:
        self._device = device
        self._arrays = list({id(each): each for each in arrays}.values())
        self._addresses: dict[int, int] = {}
        for array in self._arrays:
            check_plain(array)
            if id(array) not in self._addresses:
                self._place(self._overlapping(array))

    def _overlapping(self, first: Array) -> list[Array]:
        group = [first]
        for member in group:
            known = {id(each) for each in group}
            others = (each for each in self._arrays if id(each) not in known)
            group += [each for each in others if np.shares_memory(each, member)]
        return group

    def _place(self, group: list[Array]) -> None:
        if len(group) > 1 and not all(each.flags.c_contiguous for each in group):
            raise LaunchError("arrays that overlap must each be contiguous, in C's order")
        bounds = [byte_bounds(each) for each in group] if len(group) > 1 else [(0, group[0].nbytes)]
        low = min(start for start, _ in bounds)
        address = self._device.allocate(max(end for _, end in bounds) - low)
        for array, (start, _) in zip(group, bounds, strict=True):
            self._addresses[id(array)] = address + start - low
            upload(self._device, address + start - low, array)

    def address(self, array: Array) -> int:
        return self._addresses[id(array)]

    def fetch(self) -> None:
        for array in self._arrays:
            download(self._device, self.address(array), array)


def check_plain(array: Array) -> None:
    if array.dtype.hasobject or array.dtype.kind in "SUT":
        raise LaunchError(f"an array of {array.dtype} holds no numbers that a kernel could read")
    if not array.dtype.isnative:
        raise LaunchError(f"an array of {array.dtype} is big-endian, and a GPU is not")


def upload(device: Recorder, address: int, array: Array) -> None:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    for offset in range(0, len(data), PIECE_BYTES):
        device.write(address + offset, data[offset : offset + PIECE_BYTES])


def download(device: Recorder, address: int, array: Array) -> None:
    if array.flags.writeable and array.size:
        data = device.read(address, array.nbytes)
        array[...] = np.frombuffer(data, array.dtype).reshape(array.shape)


def packed(value: object, parameter: Parameter, buffers: Buffers) -> bytes:
    """Raises a ValueError that says what the parameter takes."""
    if parameter.is_local and not isinstance(value, LocalMemory):
        raise ValueError("it is a __local pointer, so it takes `LocalMemory` or `local_bytes`")
    if isinstance(value, LocalMemory):
        if not parameter.is_local:
            raise ValueError("it is not a __local pointer")
        return int(value.bytes).to_bytes(8, "little")
    if vector := vector_type(parameter.type):
        return _vector(value, *vector, parameter.size)
    if isinstance(value, np.ndarray) and is_buffer(value):
        _check_pointer(value, parameter)
        return buffers.address(value).to_bytes(8, "little")
    if value is None and parameter.is_pointer is not False:
        return bytes(8)
    if parameter.is_pointer and not (isinstance(value, numbers.Integral) and value == 0):
        raise ValueError(f"it is a {parameter.type}, which takes an array")
    if isinstance(value, np.ndarray | np.generic):
        # Where the PTX gives no type, a scalar's own is the only one there is.
        is_exact = parameter.is_float is None and value.nbytes == parameter.size
        value = value.item() if value.dtype.kind in "biuf" and not is_exact else value
    if isinstance(value, int | float):
        return _number(value, parameter)
    if scalar_type(parameter.type) is not None and not isinstance(value, bytes):
        raise ValueError(f"it takes a number, not a {type(value).__name__}")
    if isinstance(value, np.ndarray | np.generic | bytes | tuple):
        return _sized(
            value if isinstance(value, bytes) else laid_out(value, buffers)[0], parameter.size
        )
    raise ValueError(f"it takes a number, a struct or a NumPy array, not a {type(value).__name__}")


def _sized(data: bytes, size: int) -> bytes:
    if len(data) != size:
        raise ValueError(f"it has {size} bytes, not {len(data)}")
    return data


def laid_out(value: object, buffers: Buffers) -> tuple[bytes, int]:
    """A struct or a field of one, as C lays it out, and its alignment."""
    if isinstance(value, np.ndarray) and is_buffer(value):
        return buffers.address(value).to_bytes(8, "little"), 8
    if isinstance(value, np.ndarray | np.generic):
        return value.tobytes(), value.dtype.alignment
    if not isinstance(value, tuple):
        raise ValueError(f"a struct's field needs a type, and {value} has none")
    data, widest = b"", 1
    for field, alignment in (laid_out(each, buffers) for each in value):
        data += bytes(-len(data) % alignment) + field
        widest = max(widest, alignment)
    return data + bytes(-len(data) % widest), widest


def _vector(value: object, element: DType, length: int, size: int) -> bytes:
    if isinstance(value, bytes):
        return _sized(value, size)
    items = np.array(value, object).ravel().tolist()
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        items = np.hstack(np.ravel(value)[0].item()).tolist()
    # OpenCL's vectors of three have the size of four.
    if len(items) not in (length, size // element.itemsize) or not all(
        isinstance(each, numbers.Real) for each in items
    ):
        raise ValueError(f"it is a vector, and takes {length} numbers")
    return converted(items, element).tobytes().ljust(size, b"\0")


def _check_pointer(array: Array, parameter: Parameter) -> None:
    if parameter.is_pointer is False:
        raise ValueError("it is not a pointer, so it takes no array")
    wanted = parameter.pointee
    given = array.real.dtype if array.dtype.kind == "c" else array.dtype
    if wanted is not None and given.kind in "biuf":
        same_kind = (wanted.kind == "f") == (given.kind == "f")
        if not same_kind or wanted.itemsize != given.itemsize:
            raise ValueError(f"it points to {wanted}, and the array holds {array.dtype}")


def _number(value: float, parameter: Parameter) -> bytes:
    size, element = parameter.size, scalar_type(parameter.type)
    if size not in (1, 2, 4, 8):
        raise ValueError(f"it is a struct or a vector of {size} bytes, not a number")
    if element is None or element.itemsize != size:
        is_float = isinstance(value, float) if parameter.is_float is None else parameter.is_float
        element = np.dtype(f"{'f' if is_float and size > 1 else 'i' if value < 0 else 'u'}{size}")
    return converted(value, element).tobytes()
