"""Evaluates the opcodes' meanings into LLVM vector code."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from synth.ptx.types import PRED, U32, Type
from synth.ptx.values import Value

I1, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))
POINTER = ir.PointerType()

# For floats, signed and unsigned integers.
_INSTRUCTIONS = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "rem": ("frem", "srem", "urem"),
    "and": ("", "and_", "and_"),
    "or": ("", "or_", "or_"),
    "xor": ("", "xor", "xor"),
    "shl": ("", "shl", "shl"),
    "shr": ("", "ashr", "lshr"),
}
_COMPARISONS = ("fcmp_ordered", "icmp_signed", "icmp_unsigned")
_INTRINSICS = {
    "min": ("minimumnum", "smin", "umin"),
    "max": ("maximumnum", "smax", "umax"),
    "rint": ("roundeven",) * 3,
    "popcount": ("ctpop",) * 3,
}
_ROUNDING = {"rz": 0, "rn": 1, "rp": 2, "rm": 3}


def _column(type_: Type) -> int:
    return 0 if type_.is_float else 1 if type_.is_signed else 2


def element(type_: Type) -> Any:
    if type_.is_float:
        return ir.FloatType() if type_.bits == 32 else ir.DoubleType()
    return ir.IntType(type_.bits)


def _suffix(type_: Any) -> str:
    if isinstance(type_, ir.VectorType):
        return f"v{type_.count}{_suffix(type_.element)}"
    return "p0" if isinstance(type_, ir.PointerType) else str(type_.intrinsic_name)


class Vectors:
    """A `Backend` in which a value is a vector with an element for each lane."""

    def __init__(self, builder: Any, width: int, executed: Any) -> None:
        self.builder = builder
        self.width = width
        self.executed = executed

    def vector(self, type_: Type) -> Any:
        return ir.VectorType(element(type_), self.width)

    def value(self, type_: Type, handle: Any) -> Value:
        return Value(self, type_, handle)

    def intrinsic(self, name: str, overloads: list[Any], result: Any, *arguments: Any) -> Any:
        module = self.builder.module
        full = ".".join(["llvm", name, *map(_suffix, overloads)])
        signature = ir.FunctionType(result, [each.type for each in arguments])
        function = module.globals.get(full) or ir.Function(module, signature, full)
        return self.builder.call(function, arguments)

    def broadcast(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, self.width)(ir.Undefined)
        first = self.builder.insert_element(empty, scalar, I32(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(I32, self.width)(None))

    def temporary(self, type_: Any) -> Any:
        with self.builder.goto_entry_block():
            self.builder.position_at_start(self.builder.block)
            slot = self.builder.alloca(type_)
        slot.type = POINTER
        return slot

    def constant(self, type_: Type, number: float) -> Value:
        number = float(number) if type_.is_float else int(number) % (1 << type_.bits)
        return self.value(type_, self.broadcast(element(type_)(number)))

    def binary(self, operation: str, left: Value, right: Value) -> Value:
        if operation in ("div", "rem") and not left.type.is_float and left.type.bits <= 32:
            # The host has no vector integer division, but doubles divide these exactly.
            exact = Type("f", 64)
            quotient = (left.to(exact) / right.to(exact)).to(left.type)
            return quotient if operation == "div" else left - quotient * right
        build = getattr(self.builder, _INSTRUCTIONS[operation][_column(left.type)])
        return self.value(left.type, build(left.handle, right.handle))

    def compare(self, relation: str, left: Value, right: Value) -> Value:
        build = getattr(self.builder, _COMPARISONS[_column(left.type)])
        return self.value(PRED, build(relation, left.handle, right.handle))

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        chosen = self.builder.select(condition.handle, if_true.handle, if_false.handle)
        return self.value(if_true.type, chosen)

    def convert(self, value: Value, type_: Type) -> Value:
        source, wanted = value.type, self.vector(type_)
        if source.is_float and not type_.is_float:
            return self._to_integer(value, type_)
        if source.is_float:
            name = "fpext" if type_.bits > source.bits else "fptrunc"
        elif type_.is_float:
            name = "sitofp" if source.is_signed else "uitofp"
        elif type_.bits <= source.bits:
            name = "trunc"
        else:
            name = "sext" if source.is_signed else "zext"
        return self.value(type_, getattr(self.builder, name)(value.handle, wanted))

    def _to_integer(self, value: Value, type_: Type) -> Value:
        """LLVM's saturating conversion is scalar, so saturate around the vector one."""
        build = self.builder.fptosi if type_.is_signed else self.builder.fptoui
        too_high = value >= type_.highest + 1
        safe = value.where((value > type_.lowest) & ~too_high, 0)
        result = self.value(type_, build(safe.handle, self.vector(type_)))
        return result.unless(too_high, type_.highest).unless(value <= type_.lowest, type_.lowest)

    def reinterpret(self, value: Value, type_: Type) -> Value:
        return self.value(type_, self.builder.bitcast(value.handle, self.vector(type_)))

    def call(self, function: str, *arguments: Value) -> Value:
        type_, handles = arguments[0].type, [each.handle for each in arguments]
        if function == "mul_hi":
            return (arguments[0].to(type_.wide) * arguments[1] >> type_.bits).to(type_)
        name = _INTRINSICS[function][_column(type_)] if function in _INTRINSICS else function
        if function == "clz":
            name, handles = "ctlz", [*handles, I1(0)]
        vector = self.vector(type_)
        return self.value(type_, self.intrinsic(name, [vector], vector, *handles))

    def rounded(self, mode: str, operation: Callable[..., Value], *arguments: Value) -> Value:
        self.intrinsic("set.rounding", [], ir.VoidType(), I32(_ROUNDING[mode]))
        result = self._pinned(operation(*map(self._pinned, arguments)))
        self.intrinsic("set.rounding", [], ir.VoidType(), I32(_ROUNDING["rn"]))
        return result

    def _pinned(self, value: Value) -> Value:
        """Passes a value through opaque code, so that LLVM can't move work across a mode change."""
        slot = self.temporary(value.handle.type)
        self.builder.store(value.handle, slot)
        self.builder.asm(ir.FunctionType(ir.VoidType(), [POINTER]), "", "r,~{memory}", [slot], True)
        return self.value(value.type, self.builder.load(slot, typ=value.handle.type))

    def lane(self) -> Value:
        return self.value(U32, self.vector(U32)(list(range(self.width))))

    def predicate(self, mask: Any) -> Value:
        return self.value(PRED, self.builder.bitcast(mask, self.vector(PRED)))

    def mask(self, predicate: Value) -> Any:
        """The executing lanes in which the predicate holds, as one integer."""
        return self.builder.and_(self.builder.bitcast(predicate.handle, I32), self.executed)

    def ballot(self, predicate: Value) -> Value:
        return self.value(U32, self.broadcast(self.mask(predicate)))

    def permute(self, value: Value, lane: Value) -> Value:
        result = value
        for index in range(self.width):
            source = self.builder.extract_element((lane & self.width - 1).handle, I32(index))
            picked = self.builder.extract_element(value.handle, source)
            inserted = self.builder.insert_element(result.handle, picked, I32(index))
            result = self.value(value.type, inserted)
        return result

    def rearrange(self, value: Value, lanes: Sequence[int]) -> Value:
        order = self.vector(U32)(list(lanes))
        return self.value(
            value.type, self.builder.shuffle_vector(value.handle, value.handle, order)
        )
