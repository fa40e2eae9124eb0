"""The frame of a generated handler: its operands, its trace step and its jump to the next.

A handler runs one shape of instruction for a whole warp. Handlers tail-call one another, so a
chunk runs without returning to the driver.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from llvmlite import ir

from synth.emulator.state import (
    CHUNK_STEPS,
    CONTEXT,
    LANES,
    OP,
    OP_BYTES,
    OP_OPERANDS,
    WARP,
    Stop,
    field_offset,
)
from synth.emulator.vector import I8, I32, I64, POINTER, Vectors, element
from synth.ptx.opcodes import source_types
from synth.ptx.syntax import Instruction
from synth.ptx.types import PRED, U64, Type
from synth.ptx.values import Value

SIGNATURE = ir.FunctionType(I32, [POINTER, POINTER, POINTER, I32, I64, POINTER])
"""The op, the warp, its registers, the active lanes, the step number, and the op to stop at."""


@dataclass(frozen=True, slots=True)
class Slot:
    kind: Literal["register", "negated", "immediate", "clock"]
    bits: int = 0


@dataclass(frozen=True, slots=True)
class Shape:
    """All that a handler's code depends on. The rest of an instruction is data in its op."""

    template: Instruction
    slots: tuple[Slot, ...]
    """The destinations, the sources, and then the base of the address."""
    polls: bool


class Handler:
    def __init__(self, module: Any, name: str, shape: Shape) -> None:
        self.shape = shape
        self.at = shape.template
        function = ir.Function(module, SIGNATURE, name)
        function.attributes.add("nounwind")
        self.op, self.warp, self.registers, self.active, self.step, self.last = function.args
        self.builder = builder = ir.IRBuilder(function.append_basic_block())
        guard = builder.load(self.offset(self.registers, self.op_field("guard")), typ=I32)
        self.executed = builder.and_(self.active, builder.xor(guard, self.op_field("guard_flip")))
        self.vectors = Vectors(builder, LANES, self.executed)

    def offset(self, pointer: Any, size: Any) -> Any:
        size = I64(size) if isinstance(size, int) else size
        return self.builder.gep(pointer, [size], source_etype=I8)

    def _field(self, record: Any, layout: np.dtype[Any], name: str, index: int) -> tuple[Any, Any]:
        size = layout[name].base.itemsize
        return self.offset(record, field_offset(layout, name) + index * size), ir.IntType(8 * size)

    def op_field(self, name: str, index: int = 0) -> Any:
        pointer, type_ = self._field(self.op, OP, name, index)
        return self.builder.load(pointer, typ=type_)

    def operand(self, index: int) -> Any:
        last = OP_OPERANDS - 1
        if index < last or len(self.shape.slots) <= OP_OPERANDS:
            return self.op_field("operands", index)
        rest = self.builder.inttoptr(self.op_field("operands", last), POINTER)
        return self.builder.load(self.offset(rest, 8 * (index - last)), typ=I64)

    def context_field(self, name: str, type_: Any = I64) -> Any:
        context = self.builder.inttoptr(self.warp_field("context"), POINTER)
        return self.builder.load(self.offset(context, field_offset(CONTEXT, name)), typ=type_)

    def warp_pointer(self, name: str) -> Any:
        return self._field(self.warp, WARP, name, 0)[0]

    def warp_field(self, name: str) -> Any:
        pointer, type_ = self._field(self.warp, WARP, name, 0)
        return self.builder.load(pointer, typ=type_)

    def set_warp_field(self, name: str, value: Any) -> None:
        self.builder.store(value, self.warp_pointer(name))

    def uniform(self, scalar: Any, type_: Type) -> Value:
        """The low bits of a scalar, in every lane."""
        bits = self.builder.trunc(scalar, ir.IntType(type_.bits))
        return self.vectors.value(
            type_, self.vectors.broadcast(self.builder.bitcast(bits, element(type_)))
        )

    def read(self, index: int, type_: Type) -> Value:
        slot = self.shape.slots[index]
        if slot.kind == "clock":
            return self.uniform(self.builder.add(self.warp_field("clock"), self.step), type_)
        if slot.kind == "immediate":
            return self.uniform(self.operand(index), type_)
        value = self._load(index)
        if slot.kind == "negated":
            return ~value
        return value if value.type == type_ else value.to(type_.unsigned).bits_as(type_)

    def sources(self) -> list[Value]:
        first = len(self.at.destinations)
        return [self.read(first + n, type_) for n, type_ in enumerate(source_types(self.at))]

    def execute_only(self, condition: Value) -> None:
        """From here on, the other lanes are as if their guard were false."""
        self.executed = self.vectors.executed = self.vectors.mask(condition)

    def _place(self, index: int) -> Any:
        return self.offset(self.registers, self.operand(index))

    def _load(self, index: int) -> Value:
        bits = self.shape.slots[index].bits
        if bits == 1:
            return self.vectors.predicate(self.builder.load(self._place(index), typ=I32))
        type_ = Type("u", bits)
        loaded = self.builder.load(self._place(index), typ=self.vectors.vector(type_), align=1)
        return self.vectors.value(type_, loaded)

    def write(self, index: int, value: Value) -> None:
        """Sets a destination in the executing lanes. A wider register gets it extended."""
        builder, bits = self.builder, self.shape.slots[index].bits
        if bits == 1:
            old = builder.load(self._place(index), typ=I32)
            kept = builder.and_(old, builder.not_(self.executed))
            builder.store(builder.or_(kept, self.vectors.mask(value.to(PRED))), self._place(index))
            return
        new = (value.bits if value.type.is_float else value).to(Type("u", bits))
        is_partial = self.is_set(builder.not_(self.executed))
        with builder.if_else(is_partial, likely=False) as (some, every):
            with some:
                merged = new.where(self.vectors.predicate(self.executed), self._load(index))
                builder.store(merged.handle, self._place(index), align=1)
            with every:
                builder.store(new.handle, self._place(index), align=1)

    def lowest_lane(self) -> Any:
        """The lowest that executes, or the last lane if none does."""
        lanes = self.builder.or_(self.executed, I32(1 << LANES - 1))
        return self.builder.cttz(lanes, ir.IntType(1)(1))

    def first_lane(self, value: Value) -> Any:
        return self.builder.extract_element(value.handle, self.lowest_lane())

    def wide(self, scalar: Any) -> Value:
        return self.uniform(scalar, U64)

    def is_set(self, scalar: Any) -> Any:
        return self.builder.icmp_unsigned("!=", scalar, scalar.type(0))

    def record_step(self) -> None:
        row = self.offset(self.warp_pointer("steps"), self.builder.mul(self.step, I64(12)))
        for column, value in enumerate((self.op_field("pc"), self.active, self.executed)):
            self.builder.store(value, self.offset(row, 4 * column))
        self.step = self.builder.add(self.step, I64(1))

    def stop(self, reason: Stop, op: Any = None) -> None:
        pointer, type_ = self._field(self.op if op is None else op, OP, "pc", 0)
        self.set_warp_field("pc", self.builder.load(pointer, typ=type_))
        self.set_warp_field("step_count", self.builder.trunc(self.step, I32))
        self.builder.ret(I32(int(reason)))

    def stop_if(self, condition: Any, reason: Stop, op: Any = None) -> None:
        with self.builder.if_then(condition, likely=False):
            self.stop(reason, op)

    def ask_driver(self, reason: Stop) -> None:
        """Stops before this instruction, unless the driver has just dealt with it."""
        self.stop_if(self.builder.not_(self.is_set(self.warp_field("cleared"))), reason)
        self.set_warp_field("cleared", I32(0))

    @property
    def following(self) -> Any:
        return self.offset(self.op, OP_BYTES)

    def jump(self, op: Any) -> None:
        builder = self.builder
        self.stop_if(builder.icmp_unsigned("==", op, self.last), Stop.PAUSED, op)
        self.stop_if(builder.icmp_unsigned("==", self.step, I64(CHUNK_STEPS)), Stop.PAUSED, op)
        handler = builder.load(op, typ=ir.PointerType(SIGNATURE))
        arguments = [op, self.warp, self.registers, self.active, self.step, self.last]
        builder.ret(builder.call(handler, arguments, tail="musttail"))
