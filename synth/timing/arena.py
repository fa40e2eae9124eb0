"""Memory for the machine's records: packed together, aligned, and in huge pages where it can be."""

import contextlib
import math
import mmap
from typing import Any

import numpy as np

from synth.jit import Array

_HUGE_PAGE_BYTES = 1 << 21
_ALIGNMENT = 256


class Arena:
    """The system supplies pages as they are first touched, so room that is never used is free."""

    def __init__(self) -> None:
        self._regions: list[Array] = []
        self._left = np.zeros(0, np.uint8)

    def zeros(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
        if size > len(self._left):
            self._left = self._map(size + 4 * _HUGE_PAGE_BYTES)
        taken, self._left = self._left[:size], self._left[size + -size % _ALIGNMENT :]
        return np.ndarray(shape, dtype, taken)

    def _map(self, size: int) -> Array:
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_NORESERVE
        mapping = mmap.mmap(-1, size, flags)
        with contextlib.suppress(OSError):
            mapping.madvise(mmap.MADV_HUGEPAGE)
        region = np.frombuffer(mapping, np.uint8)
        self._regions.append(region)
        return region[-region.ctypes.data % _HUGE_PAGE_BYTES :]


def assign(record: Any, **fields: Any) -> None:
    for name, value in fields.items():
        record[name] = value
