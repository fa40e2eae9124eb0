"""Turns Python's values into a kernel's parameters, and arrays into device buffers."""

import numbers
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from synth.errors import LaunchError
from synth.frontend.bare.description import LocalMemory
from synth.frontend.bare.elements import DType, scalar_type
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
    def pointee(self) -> DType | None:
        """The element type that an array must have. A pointer to bytes takes any."""
        pointer = re.fullmatch(r"([\w ]+?)(?: const| volatile)* ?\*", self.type)
        element = scalar_type(pointer[1]) if pointer else None
        return element if element is not None and element.itemsize > 1 else None


def is_buffer(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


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
    if array.dtype.hasobject or array.dtype.kind in "SUT" or not array.dtype.isnative:
        raise LaunchError(f"an array of {array.dtype} holds no numbers that a kernel could read")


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
    if parameter.is_local != isinstance(value, LocalMemory):
        raise ValueError(f"it is {'a' if parameter.is_local else 'not a'} __local pointer")
    if isinstance(value, LocalMemory):
        if not 0 < value.bytes < 2**32:
            raise ValueError(f"local memory cannot have {value.bytes} bytes")
        return int(value.bytes).to_bytes(8, "little")
    if isinstance(value, np.ndarray) and is_buffer(value):
        _check_pointer(value, parameter)
        return buffers.address(value).to_bytes(8, "little")
    if value is None and parameter.size == 8:
        return bytes(8)
    if parameter.type.endswith("*") and not (isinstance(value, numbers.Integral) and value == 0):
        raise ValueError(f"it is a {parameter.type}, which takes an array")
    if isinstance(value, np.ndarray | np.generic):
        # Where the PTX gives no type, a scalar's own is the only one there is.
        is_exact = parameter.is_float is None and value.nbytes == parameter.size
        value = value.item() if value.dtype.kind in "biuf" and not is_exact else value
    if isinstance(value, np.ndarray | np.generic | bytes):
        data = value if isinstance(value, bytes) else value.tobytes()
        if len(data) != parameter.size:
            raise ValueError(f"it has {parameter.size} bytes, not {len(data)}")
        return data
    if isinstance(value, int | float):
        return _number(value, parameter)
    raise ValueError(f"it takes a number, bytes or a NumPy array, not a {type(value).__name__}")


def _check_pointer(array: Array, parameter: Parameter) -> None:
    if parameter.size != 8 or parameter.is_float or scalar_type(parameter.type) is not None:
        raise ValueError("it is not a pointer, so it takes no array")
    wanted, given = parameter.pointee, array.dtype
    if wanted is not None and given.kind in "biuf":
        same_kind = (wanted.kind == "f") == (given.kind == "f")
        if not same_kind or wanted.itemsize != given.itemsize:
            raise ValueError(f"it points to {wanted}, and the array holds {given}")


def _number(value: float, parameter: Parameter) -> bytes:
    size, bits = parameter.size, 8 * parameter.size
    if size not in (1, 2, 4, 8):
        raise ValueError(f"it is a struct or a vector of {size} bytes, not a number")
    if size > 1 and (
        isinstance(value, float) if parameter.is_float is None else parameter.is_float
    ):
        with np.errstate(over="raise"):
            try:
                return np.array(value, f"<f{size}").tobytes()
            except ArithmeticError:
                raise ValueError(f"{value} does not fit a float of {bits} bits") from None
    if value % 1:
        raise ValueError(f"it is an integer, and {value} is not")
    if not -(1 << bits - 1) <= value < 1 << bits:
        raise ValueError(f"{value} does not fit its {bits} bits")
    return (int(value) % (1 << bits)).to_bytes(size, "little")
