"""Generates the handler for each shape of instruction, and compiles it once for the process."""

import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from synth.emulator import accesses
from synth.emulator.handler import Handler, Shape
from synth.emulator.state import Stop
from synth.emulator.vector import I32
from synth.ptx.opcodes import Effect, effect, evaluate, source_types
from synth.ptx.types import PRED, U32


def _compute(handler: Handler) -> None:
    first = len(handler.at.destinations)
    types = source_types(handler.at)
    sources = [handler.read(first + index, type_) for index, type_ in enumerate(types)]
    for index, value in enumerate(evaluate(handler.at, handler.vectors, sources)[:first]):
        handler.write(index, value)
    handler.record_step()
    handler.jump(handler.following)


def _collective(handler: Handler) -> None:
    builder = handler.builder
    if "sync" in handler.at.modifiers:
        members = handler.first_lane(handler.read(len(handler.shape.slots) - 1, U32))
        elsewhere = builder.and_(handler.warp_field("live"), builder.not_(handler.active))
        with builder.if_then(handler.is_set(builder.and_(members, elsewhere)), likely=False):
            handler.ask_driver(Stop.MISSING_LANES)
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
    first = len(handler.at.destinations)
    sources = [handler.read(first + n, type_) for n, type_ in enumerate(source_types(handler.at))]
    if sources[-1].type == PRED:
        handler.set_warp_field("barrier_votes", handler.vectors.mask(sources.pop()))
    numbers = [*map(handler.first_lane, sources), I32(0)]
    handler.set_warp_field("barrier_id", numbers[0])
    handler.set_warp_field("barrier_threads", numbers[1])
    _leave(Stop.BARRIER)(handler)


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
}
_compiled: dict[Shape, int] = {}
_lock = threading.Lock()


@functools.cache
def _engine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), jit=True
    )
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


def handlers(shapes: Iterable[Shape]) -> dict[Shape, int]:
    """The address of the machine code for each shape."""
    with _lock:
        missing = [shape for shape in dict.fromkeys(shapes) if shape not in _compiled]
        if missing:
            module = ir.Module()
            names = {shape: f"handler{len(_compiled) + n}" for n, shape in enumerate(missing)}
            for shape, name in names.items():
                _BUILDERS[effect(shape.template)](Handler(module, name, shape))
            engine = _engine()
            engine.add_module(llvm.parse_assembly(str(module)))
            engine.finalize_object()
            _compiled.update({s: engine.get_function_address(name) for s, name in names.items()})
        return _compiled
