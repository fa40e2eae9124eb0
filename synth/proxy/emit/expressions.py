"""Evaluates the opcodes' meanings into OpenCL C expressions."""

import math
import operator
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from synth.ptx.types import F32, PRED, U32, Type
from synth.ptx.values import Value

_INTEGER_NAMES = {8: "char", 16: "short", 32: "int", 64: "long"}
_OPERATORS: dict[str, tuple[str, Callable[[int, int], int] | None]] = {
    "add": ("+", operator.add),
    "sub": ("-", operator.sub),
    "mul": ("*", operator.mul),
    "div": ("/", None),
    "rem": ("%", None),
    "and": ("&", operator.and_),
    "or": ("|", operator.or_),
    "xor": ("^", operator.xor),
    "shl": ("<<", operator.lshift),
    "shr": (">>", operator.rshift),
}
_RELATIONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def c_type(type_: Type) -> str:
    if type_ == PRED:
        return "bool"
    if type_.is_float:
        return "float" if type_ == F32 else "double"
    return "u" * (not type_.is_signed) + _INTEGER_NAMES[type_.bits]


def held_type(type_: Type) -> str:
    """Signed values are held unsigned, because overflow of a signed one is undefined in C."""
    return c_type(type_.unsigned if type_.is_signed else type_)


@dataclass(frozen=True, eq=False)
class _Node:
    form: str
    """C, with `{}` for each part."""
    parts: tuple[Value, ...] = ()
    number: int | None = None
    """Its value, if it is a known integer."""
    bare: bool = True
    """Whether it can be an operand without brackets."""


class Expressions:
    """A `Backend` for one thread, which takes the other lanes of its warp to be like itself."""

    def text(self, type_: Type, form: str, *parts: Value, bare: bool = True) -> Value:
        return Value(self, type_, _Node(form, parts, bare=bare))

    def constant(self, type_: Type, number: float) -> Value:
        if type_.is_float:
            return self._float(type_, float(number))
        bits = int(number) % (1 << type_.bits)
        digits = str(bits) if bits < 1 << 16 else f"{bits:#x}"
        suffix = {32: "u", 64: "ul"}.get(type_.bits, "")
        value = bits - (1 << type_.bits) if bits > type_.highest else bits
        return Value(self, type_, _Node(digits + suffix, number=value))

    def _float(self, type_: Type, number: float) -> Value:
        if math.isfinite(number):
            literal = repr(number) + "f" * (type_ == F32)
        else:
            special = "NAN" if math.isnan(number) else "-" * (number < 0) + "INFINITY"
            literal = f"({c_type(type_)}){special}"
        return self.text(type_, literal, bare=literal[0].isdigit())

    def _typed(self, value: Value) -> Value:
        """The value as C should compare, divide or shift it."""
        if not value.type.is_signed:
            return value
        number = value.handle.number
        if number is not None and value.type.bits == 32 and number > value.type.lowest:
            return self.text(value.type, str(number), bare=number >= 0)
        return self.text(value.type, f"({c_type(value.type)}){{}}", value)

    def _held(self, value: Value) -> Value:
        return self.text(value.type, f"({held_type(value.type)}){{}}", value)

    def binary(self, operation: str, left: Value, right: Value) -> Value:
        type_, (symbol, fold) = left.type, _OPERATORS[operation]
        first, second = left.handle.number, right.handle.number
        if fold and first is not None and second is not None:
            return self.constant(type_, fold(first, second))
        if (second == 0 and operation not in ("mul", "and")) or (second, symbol) == (1, "*"):
            return left
        if first == 0 and operation in ("add", "or", "xor"):
            return right
        if 0 in (first, second) and operation == "and":
            return left.like(0)
        if type_ == PRED and (second, operation) == (1, "xor"):
            return self.text(PRED, "!{}", left)
        signed = type_.is_signed and operation in ("div", "rem", "shr")
        narrow = type_ != PRED and type_.bits < 32
        if signed:
            left, right = self._typed(left), self._typed(right)
        # C would promote narrow operands to a signed type, in which their product can overflow.
        form = f"{'(uint)' * (narrow and operation == 'mul')}{{}} {symbol} {{}}"
        result = self.text(type_, form, left, right, bare=False)
        return self._held(result) if signed or narrow else result

    def compare(self, relation: str, left: Value, right: Value) -> Value:
        if left.handle.number is not None and right.handle.number is not None:
            holds = _RELATIONS[relation](left.handle.number, right.handle.number)
            return self.constant(PRED, holds)
        if left.handle is right.handle and not left.type.is_float:
            return self.constant(PRED, _RELATIONS[relation](0, 0))
        if relation == "!=" and left.type.is_float:
            return (left < right) | (left > right)
        if relation not in ("==", "!="):
            left, right = self._typed(left), self._typed(right)
        return self.text(PRED, f"{{}} {relation} {{}}", left, right, bare=False)

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        if condition.handle.number is not None:
            return if_true if condition.handle.number else if_false
        return self.text(if_true.type, "{} ? {} : {}", condition, if_true, if_false, bare=False)

    def convert(self, value: Value, type_: Type) -> Value:
        if value.type.is_float and not type_.is_float:
            whole = self.text(type_, f"convert_{c_type(type_)}_sat({{}})", value)
            return self._held(whole).where(value.eq(value), 0)
        if not value.type.is_float and not type_.is_float:
            if value.handle.number is not None:
                return self.constant(type_, value.handle.number)
            if type_.bits == value.type.bits:
                return Value(self, type_, value.handle)
        extends = type_.is_float or type_.bits > value.type.bits
        source = self._typed(value) if extends else value
        return self.text(type_, f"({held_type(type_)}){{}}", source)

    def reinterpret(self, value: Value, type_: Type) -> Value:
        if not value.type.is_float and not type_.is_float:
            return value.to(type_)
        if (bits := value.handle.number) is not None:
            raw = (bits % (1 << type_.bits)).to_bytes(type_.bits // 8, "little")
            (number,) = struct.unpack("<f" if type_ == F32 else "<d", raw)
            if not math.isnan(number):
                return self._float(type_, number)
        return self.text(type_, f"as_{held_type(type_)}({{}})", value)

    def call(self, function: str, *arguments: Value) -> Value:
        type_, numbers = arguments[0].type, [each.handle.number for each in arguments]
        if function in ("min", "max") and None not in numbers:
            return self.constant(type_, min(numbers) if function == "min" else max(numbers))
        if function in ("min", "max") and type_.is_float:
            function = f"f{function}"
        # The cast picks the overload for narrow types, whose literals C takes for ints.
        exact = self._typed if type_.is_signed or type_.bits >= 32 else self._held
        form = f"{function}({', '.join(['{}'] * len(arguments))})"
        result = self.text(type_, form, *map(exact, arguments))
        return self._held(result) if type_.is_signed else result

    def rounded(self, mode: str, operation: Callable[..., Value], *arguments: Value) -> Value:
        """OpenCL's arithmetic only rounds to nearest."""
        return operation(*arguments)

    def lane(self) -> Value:
        return self.text(U32, "LANEID")

    def ballot(self, predicate: Value) -> Value:
        return self.constant(U32, -1).where(predicate, 0)

    def permute(self, value: Value, lane: Value) -> Value:
        return value

    def rearrange(self, value: Value, lanes: Sequence[int]) -> Value:
        return value


def print_values(
    values: Sequence[Value], at_once: bool = False, prefix: str = "t"
) -> tuple[list[str], list[str]]:
    """Declarations of the parts that are used twice, and the C of each value.

    With `at_once`, each value is declared too, so that assigning one cannot change the next.
    """
    uses: Counter[_Node] = Counter()
    declarations: list[str] = []
    names: dict[_Node, str] = {}

    def count(value: Value) -> None:
        uses[value.handle] += 1
        if uses[value.handle] == 1:
            for part in value.handle.parts:
                count(part)

    def show(value: Value, as_operand: bool = False, declare: bool = False) -> str:
        node: _Node = value.handle
        if node not in names:
            in_call = node.form.endswith(")")
            text = node.form.format(*(show(part, not in_call) for part in node.parts))
            if not declare and (uses[node] == 1 or not node.parts):
                return f"({text})" if as_operand and not node.bare else text
            names[node] = f"{prefix}{len(names)}"
            declarations.append(f"{held_type(value.type)} {names[node]} = {text};")
        return names[node]

    for value in values:
        count(value)
    return declarations, [show(value, declare=at_once) for value in values]
