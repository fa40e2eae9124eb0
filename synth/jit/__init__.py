"""Numba decorators with a safe disk cache, and the few intrinsics that compiled code shares."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from synth.cache import cache_folder
from synth.jit.linking import LinkOnlyCompiler

type Record = Any
"""One element of a structured array. Compiled code passes it as a pointer."""

type Array = np.ndarray[Any, np.dtype[Any]]

_PACKAGE = Path(__file__).parents[1]
_COMPILED_FROM = (
    *(f"{folder}/**/*.py" for folder in ("jit", "emulator", "profile", "timing")),
    "ptx/meanings/addresses.py",
    "gpus/granules.py",
)


@functools.cache
def _sources_digest() -> str:
    """Numba misses a change to a callee or a constant in another file, so all of them count."""
    digest = hashlib.sha256()
    for pattern in _COMPILED_FROM:
        for path in sorted(_PACKAGE.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compiles an entry point that Python calls, and caches it on disk. It cannot allocate."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / f"numba-{_sources_digest()}")
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def internal[F: Callable[..., Any]](function: F) -> F:
    """Compiles a function that only compiled code calls."""
    # Unless it is told otherwise, a function inherits `forceinline` from its first caller.
    return cast(F, numba.njit(forceinline=False, **_OPTIONS, **_LINKED)(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `internal`, and always inlined."""
    return cast(F, numba.njit(forceinline=True, **_OPTIONS, **_LINKED)(function))


# Without the runtime there is no reference counting, which would dominate the inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_LINKED = {"pipeline_class": LinkOnlyCompiler, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def record_pointer(dtype: np.dtype[Any]) -> Callable[[int], Record]:
    """Makes a function, for compiled code, that views an address as a record of this type."""
    record = numba.from_dtype(dtype)

    def typer(_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(record))

        return record(numba.int64), generate

    return cast(Callable[[int], Record], intrinsic(typer))


def _bit_counter(count: Callable[[Any, Any], Any]) -> Callable[[int], int]:
    def typer(_context: Any, bits: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return count(builder, arguments[0])

        return numba.int64(numba.int64), generate

    return cast(Callable[[int], int], intrinsic(typer))


_DEFINED_AT_ZERO = ir.Constant(ir.IntType(1), 0)
popcount = _bit_counter(lambda builder, bits: builder.ctpop(bits))
trailing_zeros = _bit_counter(lambda builder, bits: builder.cttz(bits, _DEFINED_AT_ZERO))
leading_zeros = _bit_counter(lambda builder, bits: builder.ctlz(bits, _DEFINED_AT_ZERO))
