"""Generates the handler for each shape of instruction, and loads its machine code."""

import functools
import hashlib
import threading
from collections.abc import Callable, Iterable
from typing import Any

import llvmlite
import llvmlite.binding as llvm
from llvmlite import ir

from synth import cache
from synth.emulator import accesses
from synth.emulator.handler import Handler, Shape
from synth.emulator.state import LANES, Stop
from synth.emulator.vector import I32, I64, POINTER
from synth.ptx.opcodes import Effect, effect, evaluate
from synth.ptx.types import PRED, U32, U64


def _compute(handler: Handler) -> None:
    results = evaluate(handler.at, handler.vectors, handler.sources())
    for index, value in enumerate(results[: len(handler.at.destinations)]):
        handler.write(index, value)
    handler.record_step()
    handler.jump(handler.following)


def _collective(handler: Handler) -> None:
    builder = handler.builder
    if "sync" in handler.at.modifiers:
        members = I32(-1)
        if "aligned" not in handler.at.modifiers:
            members = handler.first_lane(handler.read(len(handler.shape.slots) - 1, U32))
        elsewhere = builder.and_(handler.warp_field("live"), builder.not_(handler.active))
        with builder.if_then(handler.is_set(builder.and_(members, elsewhere)), likely=False):
            handler.ask_driver(Stop.MISSING_LANES)
        # The lanes that were missing may have ended since the driver gave its answer.
        handler.set_warp_field("cleared", I32(0))
    _compute(handler)


def _branch(handler: Handler) -> None:
    builder = handler.builder
    handler.record_step()
    with builder.if_then(builder.icmp_unsigned("==", handler.executed, handler.active)):
        handler.jump(handler.offset(handler.op, handler.op_field("offset")))
    handler.stop_if(handler.is_set(handler.executed), Stop.DIVERGED)
    handler.jump(handler.following)


def _leave(reason: Stop) -> Callable[[Handler], None]:
    def build(handler: Handler) -> None:
        handler.record_step()
        handler.stop_if(handler.is_set(handler.executed), reason)
        handler.jump(handler.following)

    return build


def _barrier(handler: Handler) -> None:
    sources = handler.sources()
    if sources[-1].type == PRED:
        builder, votes = handler.builder, handler.vectors.mask(sources.pop())
        others = builder.and_(handler.warp_field("barrier_votes"), builder.not_(handler.executed))
        handler.set_warp_field("barrier_votes", builder.or_(others, votes))
    numbers = [*map(handler.first_lane, sources), I32(0)]
    handler.set_warp_field("barrier_id", numbers[0])
    handler.set_warp_field("barrier_threads", numbers[1])
    _leave(Stop.BARRIER)(handler)


def _print(handler: Handler) -> None:
    builder, vectors = handler.builder, handler.vectors
    pointers = vectors.temporary(ir.ArrayType(I64, 2 * LANES))
    for index in range(2):
        place = handler.offset(pointers, 8 * LANES * index)
        builder.store(handler.read(1 + index, U64).handle, place, align=1)
    signature = ir.PointerType(ir.FunctionType(I32, [POINTER, I32, POINTER]))
    printer = handler.context_field("printer", signature)
    failed = builder.call(printer, [handler.warp, handler.executed, pointers])
    handler.stop_if(handler.is_set(failed), Stop.TRAPPED)
    handler.write(0, vectors.value(U64, builder.load(pointers, typ=vectors.vector(U64), align=1)))
    handler.record_step()
    handler.jump(handler.following)


_BUILDERS: dict[Effect, Callable[[Handler], None]] = {
    Effect.NONE: _compute,
    Effect.COLLECTIVE: _collective,
    Effect.LOAD: accesses.load,
    Effect.STORE: accesses.store,
    Effect.ATOMIC: accesses.atomic,
    Effect.BRANCH: _branch,
    Effect.EXIT: _leave(Stop.EXITED),
    Effect.TRAP: _leave(Stop.TRAPPED),
    Effect.BARRIER: _barrier,
    Effect.PRINT: _print,
}
_compiled: dict[Shape, int] = {}
_lock = threading.Lock()


@functools.cache
def _llvm() -> tuple[Any, Any]:
    """A machine that compiles, and an engine that loads. The engine owns a machine too."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    target = llvm.Target.from_default_triple()
    host = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
    compiling, loading = (target.create_target_machine(**host, jit=True) for _ in range(2))
    return compiling, llvm.create_mcjit_compiler(llvm.parse_assembly(""), loading)


@functools.cache
def _cache_folder() -> str:
    """Changes with anything that the code depends on: our sources, LLVM and the processor."""
    host = llvmlite.__version__, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return f"handlers-{cache.sources_digest('ptx/**/*.py', 'emulator/*.py', salt=host)}"


def _object_code(name: str, shape: Shape) -> bytes:
    entry = f"{_cache_folder()}/{name}"
    if (code := cache.load(entry)) is None:
        machine, module = _llvm()[0], ir.Module()
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        _BUILDERS[effect(shape.template)](Handler(module, name, shape))
        code = bytes(machine.emit_object(llvm.parse_assembly(str(module))))
        cache.store(entry, code)
    return code


def handlers(shapes: Iterable[Shape]) -> dict[Shape, int]:
    """The address of the machine code for each shape."""
    with _lock:
        missing = [shape for shape in dict.fromkeys(shapes) if shape not in _compiled]
        if missing:
            engine = _llvm()[1]
            names = [f"h{hashlib.sha256(repr(each).encode()).hexdigest()[:24]}" for each in missing]
            for code in list(map(_object_code, names, missing, strict=True)):
                engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _compiled.update(zip(missing, map(engine.get_function_address, names), strict=True))
        return _compiled
