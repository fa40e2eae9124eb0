"""Addresses of records. The machine is a graph of records, which compiled code walks by address."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numba.np.arrayobj import make_array, populate_array

from synth.jit import Array, Record

NULL = 0

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


def record_table(dtype: np.dtype[Any]) -> Callable[[int, int], Record]:
    """Makes a function, for compiled code, that indexes the array of records at an address."""
    record = numba.from_dtype(dtype)

    def typer(_context: Any, base: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            offset = builder.mul(arguments[1], _INT64(dtype.itemsize))
            address = builder.add(arguments[0], offset)
            return builder.inttoptr(address, context.get_value_type(record))

        return record(numba.int64, numba.int64), generate

    return cast(Callable[[int, int], Record], intrinsic(typer))


def record_array(dtype: np.dtype[Any]) -> Callable[[int, int], Array]:
    """Makes a function, for compiled code, that views so many records at an address as an array."""
    array_type = numba.types.Array(numba.from_dtype(dtype), 1, "C")

    def typer(_context: Any, base: Any, count: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            array, size = make_array(array_type)(context, builder), _INT64(dtype.itemsize)
            data = builder.inttoptr(arguments[0], array.data.type)
            populate_array(array, data, [arguments[1]], [size], size, meminfo=None)
            return array._getvalue()

        return array_type(numba.int64, numba.int64), generate

    return cast(Callable[[int, int], Array], intrinsic(typer))


def _address_of(_context: Any, record: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], _INT64)

    return numba.int64(record), generate


def _prefetch(_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
        for_writing, keep_nearest, data_cache = _INT32(1), _INT32(3), _INT32(1)
        builder.call(function, [pointer, for_writing, keep_nearest, data_cache])
        return context.get_dummy_value()

    return numba.void(numba.int64), generate


def _rarely(_context: Any, condition: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        bit = ir.IntType(1)
        signature = ir.FunctionType(bit, [bit, bit])
        function = builder.module.declare_intrinsic("llvm.expect.i1", fnty=signature)
        return builder.call(function, [arguments[0], bit(0)])

    return numba.boolean(numba.boolean), generate


rarely = cast(Callable[[bool], bool], intrinsic(_rarely))
"""Keeps a choice as a branch, so that the host can guess it and run on."""
address_of = cast(Callable[[Record], int], intrinsic(_address_of))
prefetch = cast(Callable[[int], None], intrinsic(_prefetch))
