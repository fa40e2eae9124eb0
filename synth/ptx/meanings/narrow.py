"""Halves, bfloat16, tf32, 8-bit floats, and pairs that share a register.

They are held as bits, computed on as wider floats, and rounded once by integer arithmetic, so no
backend needs to know them.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from synth.ptx.meanings import arithmetic, comparison
from synth.ptx.types import F32, F64, NARROW_TYPES, TYPES, U32, U64, Type
from synth.ptx.values import Form, Value


class Format(NamedTuple):
    exponent_bits: int
    mantissa_bits: int
    has_infinity: bool = True

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def sign(self) -> int:
        return 1 << self.exponent_bits + self.mantissa_bits

    @property
    def largest(self) -> int:
        """The bits of the largest finite number."""
        return self.sign - (1 << self.mantissa_bits if self.has_infinity else 1) - 1


FORMATS = {
    "f16": Format(5, 10),
    "bf16": Format(8, 7),
    "tf32": Format(8, 10),
    "e4m3": Format(4, 3, has_infinity=False),
    "e5m2": Format(5, 2),
}
_WIDE = {F32: Format(8, 23), F64: Format(11, 52)}
_TF32_PADDING = 13
_WIDTHS = {"f16": 16, "bf16": 16, "tf32": 32, "e4m3": 8, "e5m2": 8, "s16": 16, "u16": 16}


def _decoded(bits: Value, name: str) -> Value:
    """From a u32 whose low bits hold the number."""
    format_ = FORMATS[name]
    if name == "tf32":
        return (bits & -1 << _TF32_PADDING).bits_as(F32)
    if name == "bf16":
        return (bits << 16).bits_as(F32)
    size, mantissa = bits & format_.sign - 1, format_.mantissa_bits
    moved = size << 23 - mantissa
    subnormal = size.to(TYPES["s32"]).to(F32) * 2.0 ** (1 - format_.bias - mantissa)
    result = (moved + (127 - format_.bias << 23)).unless(size < 1 << mantissa, subnormal.bits)
    result = result.unless(size > format_.largest, moved | 0x7F80_0000)
    return (result | (bits & format_.sign) << 32 - _WIDTHS[name]).bits_as(F32)


def _encoded(form: Form, value: Value, name: str) -> Value:
    """As a u32. A NaN takes the bits that a GPU gives it."""
    wanted, given, bits = FORMATS[name], _WIDE[value.type], value.bits
    negative, size = bits >= given.sign, bits & given.sign - 1
    exponent = (size >> given.mantissa_bits).call("max", 1)
    significand = size - (exponent - 1 << given.mantissa_bits)
    least = given.bias - wanted.bias + 1
    kept = exponent.call("max", least)
    dropped = kept - exponent + (given.mantissa_bits - wanted.mantissa_bits)
    dropped = dropped.call("min", given.mantissa_bits + 2)
    below = (bits.like(1) << dropped) - 1
    limit = bits.like(wanted.largest + ("satfinite" not in form))
    if mode := form.pick("rz", "rm", "rp"):
        away = {"rz": size > given.sign, "rm": negative, "rp": ~negative}[mode]
        increment = below.where(away, 0)
        limit = limit.where(away | (size > given.largest), wanted.largest)
    else:
        increment = (below >> 1) + (1 if "rna" in form else significand >> dropped & 1)
    result = (kept - least << wanted.mantissa_bits) + (significand + increment >> dropped)
    result = result.call("min", limit)
    result = result.unless(negative, result | wanted.sign).where(value.eq(value), wanted.sign - 1)
    return result.to(U32) << _TF32_PADDING * (name == "tf32")


def unpack(word: Value, name: str, flush: bool = False) -> list[Value]:
    """The numbers of this type that fill the word, the lowest first."""
    name = name.removesuffix("x2")
    parts = [word.to(U32) >> shift for shift in range(0, word.type.bits, _WIDTHS[name])]
    if name not in FORMATS:
        return [each.to(TYPES[name]) for each in parts]
    return [_decoded(_flushed(each, name) if flush else each, name) for each in parts]


def _flushed(bits: Value, name: str) -> Value:
    format_ = FORMATS[name]
    return bits.unless(bits & format_.sign - 1 < 1 << format_.mantissa_bits, bits & format_.sign)


def pack(form: Form, numbers: Sequence[Value], name: str, flush: bool = False) -> Value:
    """Rounds and clamps as the instruction says."""
    element, parts = name.removesuffix("x2"), []
    for number in numbers:
        if "sat" in form or "relu" in form:
            floor = number.where(number > 0, 0)
            number = (
                floor.call("min", 1) if "sat" in form else floor.where(number.eq(number), number)
            )
        bits = _encoded(form, number, element) if element in FORMATS else number.bits.to(U32)
        parts.append(_flushed(bits, element) if flush else bits)
    return _joined(parts, NARROW_TYPES[name])


def _joined(parts: Sequence[Value], type_: Type) -> Value:
    shifted = (each << n * type_.bits // len(parts) for n, each in enumerate(parts))
    return functools.reduce(operator.or_, shifted).to(type_)


def _names(form: Form) -> list[str]:
    return [each for each in form.modifiers if each in TYPES or each in NARROW_TYPES]


def _without(form: Form, *dropped: str) -> Form:
    return replace(form, modifiers=tuple(each for each in form.modifiers if each not in dropped))


def elementwise(meaning: Callable[..., object]) -> Callable[..., Value]:
    """Rounding twice is harmless here, as an f32 has over twice the bits of any narrow float."""

    def narrowed(form: Form, *sources: Value) -> Value:
        (name,), flush, wide = _names(form), "ftz" in form, _without(form, "sat", "relu")
        columns = zip(*(unpack(each, name, flush) for each in sources), strict=True)
        results = [meaning(wide, *each) for each in columns]
        return pack(form, [each for each in results if isinstance(each, Value)], name, flush)

    return narrowed


def multiply_add(form: Form, a: Value, b: Value, c: Value) -> Value:
    """The product is exact. The sum is rounded to odd, which a second rounding can't spoil."""
    type_ = F32 if form.pick("f16", "f16x2") else F64
    product, addend = a.to(type_) * b, c.to(type_)
    total = product + addend
    taken = total - product
    error = product - (total - taken) + (addend - taken)
    toward_zero = total.bits - ((error < 0) ^ (total < 0))
    return total.unless(error.ne(0), (toward_zero | 1).bits_as(type_))


def _comparisons(form: Form, a: Value, b: Value, *combined: Value) -> list[Value]:
    name, pairs = _names(form)[-1], [(a, b)]
    if name in NARROW_TYPES:
        pairs = list(zip(*(unpack(each, name, "ftz" in form) for each in (a, b)), strict=True))
    return [comparison.set_predicate(form, *each, *combined)[0] for each in pairs]


def set_predicate(form: Form, *sources: Value) -> tuple[Value, ...]:
    return tuple(_comparisons(form, *sources))


def set_value(form: Form, *sources: Value) -> Value:
    holds, format_ = _comparisons(form, *sources), FORMATS.get(_names(form)[0].removesuffix("x2"))
    all_ones = (1 << form.types[0].bits // len(holds)) - 1
    true = form.constant(U32, format_.bias << format_.mantissa_bits if format_ else all_ones)
    return _joined([true.where(each, 0) for each in holds], form.types[0])


def _exactly_enough(a: Value) -> Value:
    """An integer as a double. One that is too long keeps a sticky bit for those that it loses."""
    if a.type.bits < 64:
        return a.to(F64)
    is_long = (a.bits + (1 << 53) * a.type.is_signed >> 53 + a.type.is_signed).ne(0)
    return a.unless(is_long & (a.to(U64) & 0x7FF).ne(0), a & ~0x7FF | 0x800).to(F64)


def convert(form: Form, *sources: Value) -> Value:
    """Of two sources, the first makes the upper half."""
    wanted, given = _names(form)
    if given in NARROW_TYPES:
        numbers = [number for each in sources for number in unpack(each, given)]
    elif sources[0].type.is_float:
        numbers = [arithmetic.flushed(form, each) for each in reversed(sources)]
    else:
        numbers = list(map(_exactly_enough, sources))
    if len(numbers) != 1 + wanted.endswith("x2"):
        raise TypeError
    if wanted in TYPES:
        return arithmetic.convert(form, numbers[0])
    if whole := form.pick(*arithmetic.TO_INTEGER):
        numbers = [each.call(arithmetic.TO_INTEGER[whole]) for each in numbers]
    return pack(form, numbers, wanted)
