"""The part of a handler that traces a warp's addresses, and finds how they lie.

An instruction's lanes nearly always lie as they did the last time, from another start. So its op
keeps that pattern, and one comparison stands for all that was worked out from it.
"""

from typing import Any

from llvmlite import ir

from synth.emulator import state
from synth.emulator.handler import Handler
from synth.emulator.state import GROUP_LANES, LANES, PATTERN, Spread, field_offset
from synth.emulator.vector import I32, I64, POINTER
from synth.ptx.types import U64, Type
from synth.ptx.values import Value


class Request:
    def __init__(self, handler: Handler, address: Value) -> None:
        self._handler, self._builder, self._vectors = handler, handler.builder, handler.vectors
        self._type = address.type
        builder = self._builder
        self._pattern = builder.inttoptr(handler.op_field("pattern"), POINTER)
        self.row = handler.warp_field("access_count")
        self._trace = self._in_row("addresses", 8 * LANES)
        builder.store(address.to(U64).handle, self._trace, align=1)
        place = builder.mul(builder.zext(handler.lowest_lane(), I64), I64(8))
        self.first = builder.load(handler.offset(self._trace, place), typ=I64)
        """The address of the lowest executing lane."""

        offsets = address - handler.uniform(self.first, self._type) & self._lanes_of("executing")
        moved = self._any(offsets ^ self._lanes_of("offsets"))
        other_lanes = builder.icmp_unsigned("!=", self._field("lanes"), handler.executed)
        with builder.if_then(builder.or_(moved, other_lanes), likely=False):
            self._learn()
        self._lowest = builder.add(self.first, self._field("lowest"))
        self._highest = builder.add(self.first, self._field("highest"))
        summary = self._in_row("requests", 8 * state.REQUEST_COLUMNS)
        builder.store(self._lowest, handler.offset(summary, 8 * state.LOWEST))
        builder.store(self._highest, handler.offset(summary, 8 * state.HIGHEST))
        builder.store(self._field("serial"), handler.offset(summary, 8 * state.SERIAL))

    def addresses(self) -> Value:
        """Read back from the trace, so that the usual path need not hold them in registers."""
        return self._load(self._trace, U64)

    def is_known_safe(self) -> Any:
        """Whether every lane is aligned, and within the range that was last checked."""
        handler, builder = self._handler, self._builder
        span, start = handler.op_field("span"), builder.sub(self._lowest, handler.op_field("low"))
        width = builder.sub(self._highest, self._lowest)
        inside = builder.and_(
            builder.icmp_unsigned("<", start, span),
            builder.icmp_unsigned("<", width, builder.sub(span, start)),
        )
        bits = builder.or_(self.first, self._field("bits"))
        misaligned = handler.is_set(builder.and_(bits, I64(handler.at.alignment - 1)))
        return builder.and_(inside, builder.not_(misaligned))

    def has_spread(self, spread: Spread) -> Any:
        return self._builder.icmp_unsigned("==", self._field("spread"), I32(int(spread)))

    def offset(self, lane: int) -> Any:
        """From `first`. A lane that does not execute has zero."""
        place = self._handler.offset(self._place("offsets"), lane * self._type.bits // 8)
        return self._builder.sext(self._builder.load(place, typ=ir.IntType(self._type.bits)), I64)

    def _learn(self) -> None:
        handler, builder, vectors = self._handler, self._builder, self._vectors
        executing = vectors.constant(self._type, -1).where(vectors.predicate(handler.executed), 0)
        offsets = (self.addresses() - handler.wide(self.first)).to(self._type) & executing
        values = {
            "offsets": offsets.handle,
            "executing": executing.handle,
            "lanes": handler.executed,
            "spread": self._spread(offsets),
            "lowest": self._reduce("smin", offsets),
            "highest": self._reduce("smax", offsets),
            "bits": self._reduce("or", offsets),
            "serial": builder.add(self._field("serial"), I64(1)),
        }
        for name, value in values.items():
            builder.store(value, self._place(name), align=1)

    def _spread(self, offsets: Value) -> Any:
        handler, builder, vectors = self._handler, self._builder, self._vectors
        leaders = [lane - lane % GROUP_LANES for lane in range(LANES)]
        in_group = offsets - vectors.rearrange(offsets, leaders)
        stride = handler.at.types[-1].bits // 8
        gaps = self._any(in_group ^ (vectors.lane() & GROUP_LANES - 1) * stride)
        broken = builder.or_(gaps, handler.is_set(builder.not_(handler.executed)))
        unlike = builder.select(broken, I32(int(Spread.SCATTERED)), I32(int(Spread.CONSECUTIVE)))
        return builder.select(self._any(in_group), unlike, I32(int(Spread.ALIKE)))

    def _reduce(self, operation: str, value: Value) -> Any:
        vector, name = value.handle.type, f"vector.reduce.{operation}"
        reduced = self._vectors.intrinsic(name, [vector], vector.element, value.handle)
        return self._builder.sext(reduced, I64)

    def _any(self, value: Value) -> Any:
        return self._handler.is_set(self._reduce("or", value))

    def _in_row(self, name: str, row_bytes: int) -> Any:
        start = self._builder.mul(self._builder.zext(self.row, I64), I64(row_bytes))
        return self._handler.offset(self._handler.warp_pointer(name), start)

    def _place(self, name: str) -> Any:
        return self._handler.offset(self._pattern, field_offset(PATTERN, name))

    def _field(self, name: str) -> Any:
        return self._builder.load(self._place(name), typ=ir.IntType(8 * PATTERN[name].itemsize))

    def _lanes_of(self, name: str) -> Value:
        return self._load(self._place(name), self._type)

    def _load(self, place: Any, type_: Type) -> Value:
        loaded = self._builder.load(place, typ=self._vectors.vector(type_), align=1)
        return self._vectors.value(type_, loaded)
