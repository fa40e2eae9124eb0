"""Handlers for loads, stores, copies and atomics."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir

from synth.emulator.handler import Handler
from synth.emulator.state import CHUNK_ACCESSES, LANES, Stop
from synth.emulator.vector import I1, I32, I64, POINTER, Vectors
from synth.ptx.meanings.addresses import LOCAL_WINDOW, SHARED_WINDOW, WINDOW_BYTES, WINDOWS
from synth.ptx.opcodes import definition, lane_address, loaded, stored, updated, word_count
from synth.ptx.types import U32, U64, Type
from synth.ptx.values import Value


class _Access:
    """A warp's addresses: traced, checked, and translated to the host's."""

    def __init__(self, handler: Handler) -> None:
        self.handler, self.builder, self.vectors = handler, handler.builder, handler.vectors
        self.type = handler.at.types[-1]
        self.sources = handler.sources()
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
        named = base + handler.uniform(handler.op_field("offset"), type_)
        return (lane_address(handler.at, named, self.sources) + window).to(U64)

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
        doubtful = self.vectors.mask(outside | (address & handler.at.alignment - 1).ne(0))
        quick = builder.block
        with builder.if_then(handler.is_set(doubtful), likely=False):
            allowed = handler.warp_field("in_bounds")
            handler.set_warp_field("in_bounds", handler.executed)
            handler.ask_driver(Stop.UNCHECKED_ADDRESS)
            slow = builder.block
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
    def each_lane(self, host: Value, lanes: Any) -> Iterator[tuple[Any, Any]]:
        """A loop over these lanes, in order. Gives the lane and its pointer.

        This beats the host's gathers and scatters, which cost as much for one lane as for all.
        """
        handler, builder = self.handler, self.builder
        hosts = _spill(self.vectors, host)
        before, loop = builder.block, builder.append_basic_block()
        after = builder.append_basic_block()
        builder.cbranch(handler.is_set(lanes), loop, after)
        builder.position_at_end(loop)
        remaining = builder.phi(I32)
        lane = builder.zext(builder.cttz(remaining, I1(1)), I64)
        yield lane, builder.load(self.of_lane(hosts, lane, U64), typ=POINTER)
        rest = builder.and_(remaining, builder.sub(remaining, I32(1)))
        remaining.add_incoming(lanes, before)
        remaining.add_incoming(rest, builder.block)
        builder.cbranch(handler.is_set(rest), loop, after)
        builder.position_at_end(after)

    def gather(self, fill: Value) -> list[Value]:
        arrays = [_spill(self.vectors, fill) for _ in range(word_count(self.handler.at))]
        with self.each_lane(self.host, self.lanes) as (lane, pointer):
            for index, array in enumerate(arrays):
                self.copy_element(self.of_lane(array, lane, self.type), self.word(pointer, index))
        return list(map(self.unspill, arrays))

    def scatter(self, words: Sequence[Value], host: Value, lanes: Any) -> None:
        arrays = [_spill(self.vectors, each) for each in words]
        with self.each_lane(host, lanes) as (lane, pointer):
            for index, array in enumerate(arrays):
                self.copy_element(self.word(pointer, index), self.of_lane(array, lane, self.type))

    def word(self, pointer: Any, index: int) -> Any:
        return self.handler.offset(pointer, index * self.type.bits // 8)

    def unspill(self, array: Any) -> Value:
        whole = self.builder.load(array, typ=self.vectors.vector(self.type))
        return self.vectors.value(self.type, whole)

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
    places = (handler.offset(pointer, n * type_.bits // 8) for n in range(word_count(handler.at)))
    scalars = (handler.builder.load(each, typ=ir.IntType(type_.bits), align=1) for each in places)
    return [handler.uniform(scalar, type_) for scalar in scalars]


def _load_parameter(handler: Handler) -> None:
    builder = handler.builder
    base = builder.add(handler.operand(word_count(handler.at)), handler.op_field("offset"))
    host = builder.add(handler.warp_field("memory"), builder.add(base, I64(WINDOWS["param"])))
    for index, value in enumerate(_load_uniform(handler, builder.inttoptr(host, POINTER))):
        handler.write(index, value)
    handler.record_step()
    handler.jump(handler.following)


def load(handler: Handler) -> None:
    if handler.at.reads_parameter:
        _load_parameter(handler)
        return
    if handler.at.copied_to:
        _copy(handler)
        return
    access, builder = _Access(handler), handler.builder
    type_, mask = access.type, access.mask.handle
    fill = handler.uniform(handler.warp_field("stray_fill"), type_)
    done = builder.append_basic_block()

    def deliver(words: list[Value]) -> None:
        for index, value in enumerate(loaded(handler.at, access.sources, words)):
            handler.write(index, value)
        builder.branch(done)

    # Most accesses are to consecutive words or to one.
    if word_count(handler.at) == 1:
        consecutive, first = access.strided(type_.bits // 8)
        with builder.if_then(consecutive):
            vector = handler.vectors.vector(type_)
            whole = access.masked("load", vector, first, first, I32(1), mask, fill.handle)
            deliver([handler.vectors.value(type_, whole)])
    if not definition(handler.at).place:
        same, first = access.strided(0)
        with builder.if_then(builder.and_(same, handler.is_set(access.lanes))):
            deliver(_load_uniform(handler, first))
    deliver(access.gather(fill))
    builder.position_at_end(done)
    access.finish()


def _copy(handler: Handler) -> None:
    """Its access is the read. A lane that only writes zeros makes none, and is not counted."""
    base, _, kept = sources = handler.sources()
    size, writing = handler.at.access_bytes, handler.executed
    to = (base + handler.read(len(sources), U32)).to(U64)
    outside = to + size > handler.wide(handler.context_field("shared_bytes"))
    wrong = handler.vectors.mask(outside | (to & size - 1).ne(0))
    handler.stop_if(handler.is_set(wrong), Stop.BAD_COPY)
    handler.execute_only(kept.ne(0))
    access = _Access(handler)
    words = loaded(
        handler.at, sources, access.gather(handler.uniform(handler.warp_field("stray_fill"), U32))
    )
    access.scatter(words, to + handler.wide(handler.warp_field("shared")), writing)
    access.finish()


def store(handler: Handler) -> None:
    access, builder = _Access(handler), handler.builder
    vector, mask = handler.vectors.vector(access.type), access.mask.handle
    words = stored(handler.at, access.sources)
    done = builder.append_basic_block()
    if len(words) == 1:
        consecutive, first = access.strided(access.type.bits // 8)
        with builder.if_then(consecutive):
            access.masked("store", vector, first, words[0].handle, first, I32(1), mask)
            builder.branch(done)
    access.scatter(words, access.host, access.lanes)
    builder.branch(done)
    builder.position_at_end(done)
    access.finish()


def atomic(handler: Handler) -> None:
    """Lanes take their turns in order, since they may share an address."""
    access, builder, vectors = _Access(handler), handler.builder, handler.vectors
    operands = [_spill(vectors, each) for each in access.sources]
    results = [vectors.temporary(vectors.vector(access.type)) for _ in handler.at.destinations]
    one = Vectors(builder, 1, I1(1))

    def fetch(pointer: Any) -> Value:
        return one.value(access.type, builder.load(pointer, typ=one.vector(access.type), align=1))

    with access.each_lane(access.host, access.lanes) as (lane, target):
        places = [access.word(target, index) for index in range(word_count(handler.at))]
        olds = list(map(fetch, places))
        sources = [fetch(access.of_lane(each, lane, access.type)) for each in operands]
        for place, new in zip(places, updated(handler.at, sources, olds), strict=True):
            builder.store(new.handle, place, align=1)
        for array, old in zip(results, olds, strict=False):
            builder.store(old.handle, access.of_lane(array, lane, access.type), align=1)
    for index, array in enumerate(results):
        handler.write(index, access.unspill(array))
    access.finish()


def _spill(vectors: Vectors, value: Value) -> Any:
    slot = vectors.temporary(value.handle.type)
    vectors.builder.store(value.handle, slot)
    return slot
