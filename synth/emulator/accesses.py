"""Handlers for loads, stores, copies and atomics."""

import contextlib
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

from llvmlite import ir

from synth.emulator.handler import Handler
from synth.emulator.requests import Request
from synth.emulator.state import CHUNK_ACCESSES, GROUP_LANES, LANES, Spread, Stop
from synth.emulator.vector import I1, I32, I64, POINTER, Vectors, element
from synth.ptx.meanings.addresses import LOCAL_WINDOW, SHARED_WINDOW, WINDOW_BYTES, WINDOWS
from synth.ptx.opcodes import lane_address, loaded, stored, updated, word_count
from synth.ptx.types import U32, U64, Type
from synth.ptx.values import Value


class _Access:
    """A warp's addresses: traced, checked, and translated to the host's."""

    def __init__(self, handler: Handler) -> None:
        self.handler, self.builder, self.vectors = handler, handler.builder, handler.vectors
        self.type, self.words = handler.at.types[-1], word_count(handler.at)
        self.request = Request(handler, self._generic_address())

    def _generic_address(self) -> Value:
        handler = self.handler
        window = WINDOWS.get(handler.at.space or "", 0)
        type_ = U32 if window else U64
        base = handler.read(len(handler.shape.slots) - 1, type_)
        named = base + handler.uniform(handler.op_field("offset"), type_)
        return lane_address(handler.at, named, handler.sources()) + window

    def _on_host(self, address: Value, vectors: Vectors) -> Value:
        def field(name: str) -> Value:
            return vectors.value(U64, vectors.broadcast(self.handler.warp_field(name)))

        shared = field("shared") - SHARED_WINDOW
        local = field("local") - LOCAL_WINDOW + field("local_bytes") * vectors.lane()
        generic = (
            field("memory")
            .unless(address - SHARED_WINDOW < WINDOW_BYTES, shared)
            .unless(address - LOCAL_WINDOW < WINDOW_BYTES, local)
        )
        spaces = {"shared": shared, "local": local, "generic": generic}
        return address + spaces.get(self.handler.at.space or "", field("memory"))

    @contextlib.contextmanager
    def if_plain(self) -> Iterator[Any]:
        """When the lanes are in bounds, and lie on the host as their pattern says.

        Gives the first one's pointer. Local memory is not plain, since each lane has its own.
        """
        builder, first, one = self.builder, self.request.first, _one_lane(self.builder)
        any_lane = self.handler.is_set(self.handler.executed)
        plain = builder.and_(self.request.is_known_safe(), any_lane)
        if self.handler.at.space in ("local", "generic"):
            place = builder.sub(first, I64(LOCAL_WINDOW))
            plain = builder.and_(plain, builder.icmp_unsigned(">=", place, I64(WINDOW_BYTES)))
        with builder.if_then(plain, likely=True):
            host = self._on_host(one.value(U64, one.broadcast(first)), one)
            yield builder.inttoptr(builder.extract_element(host.handle, I32(0)), POINTER)

    def checked(self) -> tuple[Value, Any]:
        """Host addresses, and the lanes that may use them. In any doubt, the driver decides."""
        handler, builder = self.handler, self.builder
        doubt = builder.not_(self.request.is_known_safe())
        quick = builder.block
        with builder.if_then(builder.and_(doubt, handler.is_set(handler.executed)), likely=False):
            allowed = handler.warp_field("in_bounds")
            handler.set_warp_field("in_bounds", handler.executed)
            handler.ask_driver(Stop.UNCHECKED_ADDRESS)
            slow = builder.block
        lanes = builder.phi(I32)
        lanes.add_incoming(handler.executed, quick)
        lanes.add_incoming(allowed, slow)
        return self._on_host(self.request.addresses(), self.vectors), lanes

    def _pointers(self, first: Any, every: int) -> list[Any]:
        offsets = map(self.request.offset, range(0, LANES, every))
        return [self.handler.offset(first, each) for each in offsets]

    def load_alike(self, first: Any, group: int) -> list[Value]:
        """Loads once for each group of so many lanes."""
        builder, pointers, words = self.builder, self._pointers(first, group), []
        scalar = element(self.type)
        spread = self.vectors.vector(U32)([lane // group for lane in range(LANES)])
        for index in range(self.words):
            few = ir.VectorType(scalar, len(pointers))(ir.Undefined)
            for place, pointer in enumerate(pointers):
                word = builder.load(self.word(pointer, index), typ=scalar, align=1)
                few = builder.insert_element(few, word, I32(place))
            words.append(self.vectors.value(self.type, builder.shuffle_vector(few, few, spread)))
        return words

    def load_consecutive(self, first: Any) -> Value:
        builder, group = self.builder, ir.VectorType(element(self.type), GROUP_LANES)
        parts = [builder.load(at, typ=group, align=1) for at in self._pointers(first, GROUP_LANES)]
        while len(parts) > 1:
            both = _lane_numbers(0, 2 * parts[0].type.count)
            parts = [builder.shuffle_vector(a, b, both) for a, b in batched(parts, 2, strict=True)]
        return self.vectors.value(self.type, parts[0])

    def store_consecutive(self, first: Any, value: Value) -> None:
        for number, pointer in enumerate(self._pointers(first, GROUP_LANES)):
            lanes = _lane_numbers(number * GROUP_LANES, GROUP_LANES)
            part = self.builder.shuffle_vector(value.handle, value.handle, lanes)
            self.builder.store(part, pointer, align=1)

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

    def gather(self) -> list[Value]:
        host, lanes = self.checked()
        fill = self.handler.uniform(self.handler.warp_field("stray_fill"), self.type)
        arrays = [_spill(self.vectors, fill) for _ in range(self.words)]
        with self.each_lane(host, lanes) as (lane, pointer):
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

    def finish(self) -> None:
        handler = self.handler
        rows = self.builder.add(self.request.row, I32(1))
        handler.set_warp_field("access_count", rows)
        handler.record_step()
        if handler.shape.polls:
            handler.stop(Stop.POLLED, handler.following)
            return
        full = self.builder.icmp_unsigned("==", rows, I32(CHUNK_ACCESSES))
        handler.stop_if(full, Stop.PAUSED, handler.following)
        handler.jump(handler.following)


def _load_parameter(handler: Handler) -> None:
    builder = handler.builder
    base = builder.add(handler.operand(word_count(handler.at)), handler.op_field("offset"))
    host = builder.add(handler.warp_field("memory"), builder.add(base, I64(WINDOWS["param"])))
    type_, pointer = handler.at.types[-1], builder.inttoptr(host, POINTER)
    for index in range(word_count(handler.at)):
        place = handler.offset(pointer, index * type_.bits // 8)
        word = builder.load(place, typ=ir.IntType(type_.bits), align=1)
        handler.write(index, handler.uniform(word, type_))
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
    done, ways = builder.append_basic_block(), []

    def deliver(words: list[Value]) -> None:
        ways.append((words, builder.block))
        builder.branch(done)

    with access.if_plain() as first:
        with builder.if_then(access.request.has_spread(Spread.ALIKE)):
            deliver(access.load_alike(first, GROUP_LANES))
        if access.words == 1:
            with builder.if_then(access.request.has_spread(Spread.CONSECUTIVE)):
                deliver([access.load_consecutive(first)])
            deliver(access.load_alike(first, 1))
    deliver(access.gather())
    builder.position_at_end(done)
    phis = [builder.phi(handler.vectors.vector(access.type)) for _ in range(access.words)]
    for words, block in ways:
        for phi, word in zip(phis, words, strict=True):
            phi.add_incoming(word.handle, block)
    words = [handler.vectors.value(access.type, phi) for phi in phis]
    for index, value in enumerate(loaded(handler.at, handler.sources(), words)):
        handler.write(index, value)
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
    words = loaded(handler.at, sources, access.gather())
    access.scatter(words, to + handler.wide(handler.warp_field("shared")), writing)
    access.finish()


def store(handler: Handler) -> None:
    access, builder = _Access(handler), handler.builder
    done = builder.append_basic_block()
    if access.words == 1:
        consecutive = access.request.has_spread(Spread.CONSECUTIVE)
        with builder.if_then(consecutive), access.if_plain() as first:
            access.store_consecutive(first, stored(handler.at, handler.sources())[0])
            builder.branch(done)
    host, lanes = access.checked()
    access.scatter(stored(handler.at, handler.sources()), host, lanes)
    builder.branch(done)
    builder.position_at_end(done)
    access.finish()


def atomic(handler: Handler) -> None:
    """Lanes take their turns in order, since they may share an address."""
    access, builder, vectors = _Access(handler), handler.builder, handler.vectors
    host, lanes = access.checked()
    operands = [_spill(vectors, each) for each in handler.sources()]
    results = [vectors.temporary(vectors.vector(access.type)) for _ in handler.at.destinations]
    one = _one_lane(builder)

    def fetch(pointer: Any) -> Value:
        return one.value(access.type, builder.load(pointer, typ=one.vector(access.type), align=1))

    with access.each_lane(host, lanes) as (lane, target):
        places = [access.word(target, index) for index in range(access.words)]
        olds = list(map(fetch, places))
        sources = [fetch(access.of_lane(each, lane, access.type)) for each in operands]
        for place, new in zip(places, updated(handler.at, sources, olds), strict=True):
            builder.store(new.handle, place, align=1)
        for array, old in zip(results, olds, strict=False):
            builder.store(old.handle, access.of_lane(array, lane, access.type), align=1)
    for index, array in enumerate(results):
        handler.write(index, access.unspill(array))
    access.finish()


def _one_lane(builder: Any) -> Vectors:
    return Vectors(builder, 1, I1(1))


def _lane_numbers(first: int, count: int) -> Any:
    return ir.VectorType(I32, count)(list(range(first, first + count)))


def _spill(vectors: Vectors, value: Value) -> Any:
    slot = vectors.temporary(value.handle.type)
    vectors.builder.store(value.handle, slot)
    return slot
