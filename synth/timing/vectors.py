"""Searches of short arrays, in the host's vector registers.

A loop would do, but its branches cannot be predicted, and they would set the simulator's speed.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

WORDS = 16
"""The 32-bit words in a group."""
SEATS = 8
"""The 64-bit words in a group."""
GROUP_BYTES = 64

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_WORDS, _SEATS = ir.VectorType(_INT32, WORDS), ir.VectorType(_INT64, SEATS)


def _of_integers(generate: Callable[..., Any]) -> Callable[..., int]:
    """Lets compiled code call `generate`, with its integer arguments in a tuple."""

    def typer(_context: Any, values: Any) -> Any:
        def unpack(context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, packed[0]), values, strict=True)
            integers = (context.cast(builder, value, kind, numba.int64) for value, kind in given)
            return generate(builder, *integers)

        return numba.int64(values), unpack

    return cast(Callable[..., int], intrinsic(typer))


def _load(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.inttoptr(address, vector.as_pointer()), align=4)


def _spread(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), builder.trunc(value, vector.element), _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector.count)(None))


def _lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_unsigned("<", first, second), first, second)


def _greater(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_unsigned(">", first, second), first, second)


def _least(builder: Any, values: Any) -> Any:
    vector = values.type
    name = f"llvm.vector.reduce.umin.v{vector.count}{vector.element}"
    signature = ir.FunctionType(vector.element, [vector])
    reduce = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.zext(builder.call(reduce, [values]), _INT64)


@_of_integers
def equal_words(builder: Any, address: Any, mask: Any, value: Any) -> Any:
    """A bit for each word of a group that, under the mask, has this value."""
    words = builder.and_(_load(builder, address, _WORDS), _spread(builder, mask, _WORDS))
    equal = builder.icmp_unsigned("==", words, _spread(builder, value, _WORDS))
    return builder.zext(builder.bitcast(equal, ir.IntType(WORDS)), _INT64)


@_of_integers
def least_word(builder: Any, address: Any, groups: Any, mask: Any) -> Any:
    """The least word of so many groups, under the mask."""
    masks = _spread(builder, mask, _WORDS)
    least = cgutils.alloca_once_value(builder, masks)
    with cgutils.for_range(builder, groups) as loop:
        group = builder.add(address, builder.mul(loop.index, _INT64(GROUP_BYTES)))
        words = builder.and_(_load(builder, group, _WORDS), masks)
        builder.store(_lesser(builder, builder.load(least), words), least)
    return _least(builder, builder.load(least))


@_of_integers
def raise_where(builder: Any, address: Any, kinds: Any, kind: Any, floor: Any) -> Any:
    """Raises to the floor those words of a group whose entry in `kinds` is this kind."""
    values = _load(builder, address, _SEATS)
    raised = _greater(builder, values, _spread(builder, floor, _SEATS))
    same = builder.icmp_unsigned(
        "==", _load(builder, kinds, _SEATS), _spread(builder, kind, _SEATS)
    )
    pointer = builder.inttoptr(address, _SEATS.as_pointer())
    builder.store(builder.select(same, raised, values), pointer, align=8)
    return _INT64(0)


@_of_integers
def least_key(
    builder: Any, address: Any, floor: Any, ranks: Any, offset: Any, mask: Any, without: Any
) -> Any:
    """The least key of a group, but for the word at the place `without`.

    A key is a word raised to the floor, with the bits of the mask replaced by its rank plus offset.
    """
    masks = _spread(builder, mask, _SEATS)
    values = _greater(builder, _load(builder, address, _SEATS), _spread(builder, floor, _SEATS))
    low = builder.add(_load(builder, ranks, _SEATS), _spread(builder, offset, _SEATS))
    keys = builder.or_(builder.and_(values, builder.not_(masks)), builder.and_(low, masks))
    places = _SEATS(list(range(SEATS)))
    is_left_out = builder.icmp_unsigned("==", places, _spread(builder, without, _SEATS))
    return _least(builder, builder.select(is_left_out, _SEATS([2**63 - 1] * SEATS), keys))
