"""Handlers for loads, stores and atomics."""

import contextlib
from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from synth.emulator.handler import Handler
from synth.emulator.state import CHUNK_ACCESSES, LANES, Stop
from synth.emulator.vector import I1, I32, I64, POINTER, Vectors
from synth.ptx.meanings.addresses import LOCAL_WINDOW, SHARED_WINDOW, WINDOW_BYTES, WINDOWS
from synth.ptx.opcodes import evaluate
from synth.ptx.types import U32, U64, Type
from synth.ptx.values import Value


class _Access:
    """A warp's addresses: traced, checked, and translated to the host's."""

    def __init__(self, handler: Handler) -> None:
        self.handler, self.builder, self.vectors = handler, handler.builder, handler.vectors
        self.type = handler.at.types[-1]
        address = self._generic_address()
        self._trace(address)
        self.lanes = self._check(address)
        self.mask = self.vectors.predicate(self.lanes)
        self.host = address + self._translation(address)

    def _generic_address(self) -> Value:
        handler = self.handler
        window = WINDOWS.get(handler.at.space or "", 0)
        type_ = U32 if window else U64
        base = handler.read(len(handler.shape.slots) - 1, type_)
        return (base + handler.uniform(handler.op_field("offset"), type_) + window).to(U64)

    def _trace(self, address: Value) -> None:
        handler = self.handler
        self.row = handler.warp_field("access_count")
        start = self.builder.mul(self.builder.zext(self.row, I64), I64(8 * LANES))
        place = handler.offset(handler.warp_pointer("addresses"), start)
        self.builder.store(address.handle, place, align=1)

    def _check(self, address: Value) -> Any:
        """The lanes that may touch memory. Outside the range last checked, the driver decides."""
        handler, builder = self.handler, self.builder
        outside = address - handler.wide(handler.op_field("low")) >= handler.wide(
            handler.op_field("span")
        )
        doubtful = self.vectors.mask(outside | (address & handler.at.access_bytes - 1).ne(0))
        quick = builder.block
        with builder.if_then(handler.is_set(doubtful), likely=False):
            handler.ask_driver(Stop.UNCHECKED_ADDRESS)
            allowed, slow = handler.warp_field("in_bounds"), builder.block
        lanes = builder.phi(I32)
        lanes.add_incoming(handler.executed, quick)
        lanes.add_incoming(allowed, slow)
        return lanes

    def _translation(self, address: Value) -> Value:
        def field(name: str) -> Value:
            return self.handler.wide(self.handler.warp_field(name))

        shared = field("shared") - SHARED_WINDOW
        local = field("local") - LOCAL_WINDOW + field("local_bytes") * self.vectors.lane()
        generic = (
            field("memory")
            .unless(address - SHARED_WINDOW < WINDOW_BYTES, shared)
            .unless(address - LOCAL_WINDOW < WINDOW_BYTES, local)
        )
        spaces = {"shared": shared, "local": local, "generic": generic}
        return spaces.get(self.handler.at.space or "", field("memory"))

    @contextlib.contextmanager
    def each_lane(self) -> Iterator[tuple[Any, Any]]:
        """A loop over the lanes that touch memory, in order. Gives the lane and its pointer.

        This beats the host's gathers and scatters, which cost as much for one lane as for all.
        """
        handler, builder = self.handler, self.builder
        hosts = _spill(self.vectors, self.host)
        before, loop = builder.block, builder.append_basic_block()
        after = builder.append_basic_block()
        builder.cbranch(handler.is_set(self.lanes), loop, after)
        builder.position_at_end(loop)
        remaining = builder.phi(I32)
        lane = builder.zext(builder.cttz(remaining, I1(1)), I64)
        yield lane, builder.load(self.of_lane(hosts, lane, U64), typ=POINTER)
        rest = builder.and_(remaining, builder.sub(remaining, I32(1)))
        remaining.add_incoming(self.lanes, before)
        remaining.add_incoming(rest, builder.block)
        builder.cbranch(handler.is_set(rest), loop, after)
        builder.position_at_end(after)

    def of_lane(self, array: Any, lane: Any, type_: Type) -> Any:
        return self.handler.offset(array, self.builder.mul(lane, I64(type_.bits // 8)))

    def copy_element(self, to: Any, source: Any) -> None:
        bits = self.builder.load(source, typ=ir.IntType(self.type.bits), align=1)
        self.builder.store(bits, to, align=1)

    def strided(self, stride: int) -> tuple[Any, Any]:
        """Whether lanes are `stride` bytes apart, and if so where lane 0 would be."""
        origins = self.host - self.vectors.lane().to(U64) * stride
        origin = self.handler.first_lane(origins)
        breaks = self.vectors.mask(origins.ne(self.handler.wide(origin)))
        regular = self.builder.not_(self.handler.is_set(breaks))
        return regular, self.builder.inttoptr(origin, POINTER)

    def masked(self, name: str, type_: Any, place: Any, *arguments: Any) -> Any:
        result = type_ if name == "load" else ir.VoidType()
        return self.vectors.intrinsic(f"masked.{name}", [type_, place.type], result, *arguments)

    def finish(self) -> None:
        handler = self.handler
        rows = self.builder.add(self.row, I32(1))
        handler.set_warp_field("access_count", rows)
        handler.record_step()
        if handler.shape.polls:
            handler.stop(Stop.POLLED, handler.following)
            return
        full = self.builder.icmp_unsigned("==", rows, I32(CHUNK_ACCESSES))
        handler.stop_if(full, Stop.PAUSED, handler.following)
        handler.jump(handler.following)


def _load_uniform(handler: Handler, pointer: Any) -> list[Value]:
    type_ = handler.at.types[-1]
    places = (handler.offset(pointer, n * type_.bits // 8) for n in range(_width(handler)))
    scalars = (handler.builder.load(each, typ=ir.IntType(type_.bits), align=1) for each in places)
    return [handler.uniform(scalar, type_) for scalar in scalars]


def _width(handler: Handler) -> int:
    return handler.at.access_bytes * 8 // handler.at.types[-1].bits


def _load_parameter(handler: Handler) -> None:
    builder = handler.builder
    base = builder.add(handler.op_field("operands", _width(handler)), handler.op_field("offset"))
    host = builder.add(handler.warp_field("memory"), builder.add(base, I64(WINDOWS["param"])))
    for index, value in enumerate(_load_uniform(handler, builder.inttoptr(host, POINTER))):
        handler.write(index, value)
    handler.record_step()
    handler.jump(handler.following)


def load(handler: Handler) -> None:
    if handler.at.reads_parameter:
        _load_parameter(handler)
        return
    access, builder = _Access(handler), handler.builder
    type_, mask = access.type, access.mask.handle
    vector = handler.vectors.vector(type_)
    fill = handler.uniform(handler.warp_field("stray_fill"), type_)
    done = builder.append_basic_block()

    def deliver(values: list[Value]) -> None:
        for index, value in enumerate(values):
            handler.write(index, value)
        builder.branch(done)

    # Most accesses are to consecutive words or to one.
    if _width(handler) == 1:
        consecutive, first = access.strided(type_.bits // 8)
        with builder.if_then(consecutive):
            loaded = access.masked("load", vector, first, first, I32(1), mask, fill.handle)
            deliver([handler.vectors.value(type_, loaded)])
    same, first = access.strided(0)
    with builder.if_then(builder.and_(same, handler.is_set(access.lanes))):
        deliver(_load_uniform(handler, first))
    arrays = [_spill(handler.vectors, fill) for _ in range(_width(handler))]
    with access.each_lane() as (lane, pointer):
        for index, array in enumerate(arrays):
            source = handler.offset(pointer, index * type_.bits // 8)
            access.copy_element(access.of_lane(array, lane, type_), source)
    deliver([handler.vectors.value(type_, builder.load(each, typ=vector)) for each in arrays])
    builder.position_at_end(done)
    access.finish()


def store(handler: Handler) -> None:
    access, builder = _Access(handler), handler.builder
    vector, mask = handler.vectors.vector(access.type), access.mask.handle
    values = [handler.read(index, access.type) for index in range(_width(handler))]
    done = builder.append_basic_block()
    if len(values) == 1:
        consecutive, first = access.strided(access.type.bits // 8)
        with builder.if_then(consecutive):
            access.masked("store", vector, first, values[0].handle, first, I32(1), mask)
            builder.branch(done)
    arrays = [_spill(handler.vectors, each) for each in values]
    with access.each_lane() as (lane, pointer):
        for index, array in enumerate(arrays):
            to = handler.offset(pointer, index * access.type.bits // 8)
            access.copy_element(to, access.of_lane(array, lane, access.type))
    builder.branch(done)
    builder.position_at_end(done)
    access.finish()


def atomic(handler: Handler) -> None:
    """Lanes take their turns in order, since they may share an address."""
    access, builder, vectors = _Access(handler), handler.builder, handler.vectors
    first = len(handler.at.destinations)
    operands = [handler.read(first + n, access.type) for n in range(len(handler.at.sources))]
    arrays = [_spill(vectors, each) for each in operands]
    one = Vectors(builder, 1, I1(1))

    def fetch(pointer: Any) -> Value:
        return one.value(access.type, builder.load(pointer, typ=one.vector(access.type), align=1))

    with access.each_lane() as (lane, target):
        old, places = fetch(target), [access.of_lane(each, lane, access.type) for each in arrays]
        (new,) = evaluate(handler.at, one, [old, *map(fetch, places)])
        builder.store(new.handle, target, align=1)
        builder.store(old.handle, places[0], align=1)
    if first:
        olds = builder.load(arrays[0], typ=vectors.vector(access.type))
        handler.write(0, vectors.value(access.type, olds))
    access.finish()


def _spill(vectors: Vectors, value: Value) -> Any:
    slot = vectors.temporary(value.handle.type)
    vectors.builder.store(value.handle, slot)
    return slot
