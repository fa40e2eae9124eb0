"""The names of element types, in C, OpenCL C and NumPy."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

type DType = np.dtype[Any]

_C_NAMES = {
    **{"bool": "bool", "char": "int8", "signed char": "int8", "short": "int16", "int": "int32"},
    **{"long": "int64", "long long": "int64", "unsigned": "uint32", "size_t": "uint64"},
    **{"longlong": "int64"},
    **{"half": "float16", "__half": "float16", "float": "float32", "double": "float64"},
}
_NUMPY_NAME = re.compile(r"u?int(8|16|32|64)|float(16|32|64)")
_VECTOR = re.compile(r"(\w+?)(?: __attribute__\(\(ext_vector_type\()?(16|[1-48])(?:\){3}|_\d+a)?")


def scalar_type(name: str) -> DType | None:
    """NumPy alone would take `float` and `int` for 64 bits."""
    if _NUMPY_NAME.fullmatch(name):
        return np.dtype(name)
    if name in _C_NAMES:
        return np.dtype(_C_NAMES[name])
    signed = _C_NAMES.get(re.sub(r"^(unsigned |u)", "", name), "")
    return np.dtype(f"u{signed}") if signed.startswith("int") else None


def vector_type(name: str) -> tuple[DType, int] | None:
    """The element and the length of a `float4`, in CUDA's spelling or in clang's."""
    found = None if scalar_type(name) is not None else _VECTOR.fullmatch(name)
    element = scalar_type(found[1]) if found else None
    return (element, int(found[2])) if found and element is not None else None


def converted(numbers: float | Sequence[float], element: DType) -> np.ndarray[Any, Any]:
    """Raises a ValueError for a number that the type cannot hold. Floats are rounded."""
    if element.kind == "f":
        try:
            with np.errstate(over="raise"):
                return np.array(numbers, element)
        except ArithmeticError:
            largest = max(numbers, key=abs) if isinstance(numbers, Sequence) else numbers
            raise ValueError(f"{largest} does not fit {element}") from None
    low, high = (0, 1) if element.kind == "b" else (np.iinfo(element).min, np.iinfo(element).max)
    for each in numbers if isinstance(numbers, Sequence) else [numbers]:
        if each % 1 or not low <= each <= high:
            raise ValueError(f"{each} does not fit {element}: whole numbers from {low} to {high}")
    return np.array(numbers, element)
