"""Hands a piece of work to whichever of two threads claims it first."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

from synth.jit import Record, inlined
from synth.timing.pointers import address_of

_DONE, _OFFERED, _CLAIMED = range(3)
_POINTER = ir.IntType(64).as_pointer()


def _load_typer(_context: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(builder.inttoptr(arguments[0], _POINTER), "acquire", 8)

    return numba.int64(numba.int64), generate


def _swap_typer(_context: Any, address: Any, old: Any, new: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], _POINTER)
        outcome = builder.cmpxchg(pointer, *arguments[1:], "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return numba.boolean(numba.int64, numba.int64, numba.int64), generate


_load = cast(Callable[[int], int], intrinsic(_load_typer))
_swap = cast(Callable[[int, int, int], bool], intrinsic(_swap_typer))

give_way = cast(Callable[[], int], numba.types.ExternalFunction("sched_yield", numba.int32()))


@inlined
def offer(turn: Record) -> None:
    _swap(address_of(turn.state), _DONE, _OFFERED)


@inlined
def claim(turn: Record) -> bool:
    state = address_of(turn.state)
    return _load(state) == _OFFERED and _swap(state, _OFFERED, _CLAIMED)


@inlined
def complete(turn: Record) -> None:
    _swap(address_of(turn.state), _CLAIMED, _DONE)


@inlined
def wait(turn: Record) -> None:
    while _load(address_of(turn.state)) != _DONE:
        give_way()


@inlined
def is_wanted(turn: Record) -> bool:
    return _load(address_of(turn.wants_help)) != 0
