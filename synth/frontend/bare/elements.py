"""The names of element types, in C, OpenCL C and NumPy."""

import re
from typing import Any

import numpy as np

type DType = np.dtype[Any]

_C_NAMES = {
    **{"bool": "bool", "char": "int8", "signed char": "int8", "short": "int16", "int": "int32"},
    **{"long": "int64", "long long": "int64", "unsigned": "uint32", "size_t": "uint64"},
    **{"half": "float16", "__half": "float16", "float": "float32", "double": "float64"},
}
_NUMPY_NAME = re.compile(r"u?int(8|16|32|64)|float(16|32|64)")


def scalar_type(name: str) -> DType | None:
    """NumPy alone would take `float` and `int` for 64 bits."""
    if _NUMPY_NAME.fullmatch(name):
        return np.dtype(name)
    if name in _C_NAMES:
        return np.dtype(_C_NAMES[name])
    signed = _C_NAMES.get(re.sub(r"^(unsigned |u)", "", name), "")
    return np.dtype(f"u{signed}") if signed.startswith("int") else None
