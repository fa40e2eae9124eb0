"""Numba decorators with a safe disk cache, and the few intrinsics that compiled code shares."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from synth.jit.caching import DiskCache
from synth.jit.linking import LinkOnlyCompiler

type Record = Any
"""One element of a structured array. Compiled code passes it as a pointer."""

type Array = np.ndarray[Any, np.dtype[Any]]


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compiles an entry point that Python calls, and caches it on disk. It cannot allocate."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = DiskCache(function)
    return cast(F, dispatcher)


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
