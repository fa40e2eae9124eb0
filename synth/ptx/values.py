"""The small language that opcodes' meanings are written in.

The emulator evaluates it into vector code and the OpenCL printer into C, so that each meaning
is written once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from synth.ptx.types import PRED, Type


class Backend(Protocol):
    """Primitive operations on each thread's values. Operands of one operation share a type."""

    def constant(self, type_: Type, number: float) -> Value: ...

    def binary(self, operation: str, left: Value, right: Value) -> Value:
        """add, sub, mul, div, rem, and, or, xor, shl or shr. Integers wrap.

        The caller keeps shifts below the width, and integer division defined.
        """
        ...

    def compare(self, relation: str, left: Value, right: Value) -> Value:
        """==, !=, <, <=, > or >=, each false if an operand is NaN."""
        ...

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value: ...

    def convert(self, value: Value, type_: Type) -> Value:
        """A float becomes an integer by truncating and saturating, with NaN as zero."""
        ...

    def reinterpret(self, value: Value, type_: Type) -> Value: ...

    def call(self, function: str, *arguments: Value) -> Value:
        """fma, sqrt, fabs, floor, ceil, trunc, rint, sin, cos, exp2, log2, tanh, min, max,
        mul_hi, popcount or clz, as OpenCL C defines them; min and max ignore a NaN."""
        ...

    def rounded(self, mode: str, operation: Callable[..., Value], *arguments: Value) -> Value:
        """Applies one primitive with the rounding `rz`, `rm` or `rp`."""
        ...

    def lane(self) -> Value:
        """The thread's place in its warp, as u32."""
        ...

    def ballot(self, predicate: Value) -> Value:
        """As u32, a bit for each executing lane in which the predicate holds."""
        ...

    def permute(self, value: Value, lane: Value) -> Value:
        """The value that another lane of the warp holds."""
        ...

    def rearrange(self, value: Value, lanes: Sequence[int]) -> Value:
        """`permute`, where each lane's source is known beforehand."""
        ...


def _binary(operation: str) -> Callable[[Value, Value | float], Value]:
    return lambda self, other: self.backend.binary(operation, self, self.like(other))


def _comparison(relation: str) -> Callable[[Value, Value | float], Value]:
    return lambda self, other: self.backend.compare(relation, self, self.like(other))


@dataclass(frozen=True, eq=False)
class Value:
    backend: Backend
    type: Type
    handle: Any

    __add__, __sub__, __mul__ = _binary("add"), _binary("sub"), _binary("mul")
    __truediv__, __mod__ = _binary("div"), _binary("rem")
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lshift__, __rshift__ = _binary("shl"), _binary("shr")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    eq, ne = _comparison("=="), _comparison("!=")

    def __invert__(self) -> Value:
        return self ^ (1 if self.type == PRED else -1)

    def like(self, other: Value | float) -> Value:
        """A number, or another value, in this value's type."""
        if isinstance(other, Value):
            return other.to(self.type)
        return self.backend.constant(self.type, other)

    def to(self, type_: Type) -> Value:
        return self if type_ == self.type else self.backend.convert(self, type_)

    def bits_as(self, type_: Type) -> Value:
        return self if type_ == self.type else self.backend.reinterpret(self, type_)

    @property
    def bits(self) -> Value:
        return self.bits_as(self.type.unsigned)

    def where(self, condition: Value, otherwise: Value | float) -> Value:
        return self.backend.select(condition, self, self.like(otherwise))

    def unless(self, condition: Value, instead: Value | float) -> Value:
        return self.backend.select(condition, self.like(instead), self)

    def call(self, function: str, *others: Value | float) -> Value:
        return self.backend.call(function, self, *map(self.like, others))


@dataclass(frozen=True)
class Form:
    """What a meaning may know about the instruction."""

    backend: Backend
    modifiers: tuple[str, ...]
    types: tuple[Type, ...]
    destinations: int

    def __contains__(self, modifier: str) -> bool:
        return modifier in self.modifiers

    def pick(self, *choices: str) -> str | None:
        return next((each for each in self.modifiers if each in choices), None)

    def constant(self, type_: Type, number: float) -> Value:
        return self.backend.constant(type_, number)
