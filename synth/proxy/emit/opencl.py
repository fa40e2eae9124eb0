"""A kernel as the OpenCL C of `proxy.cl`."""

import re
from collections import Counter

from synth.proxy.emit.expressions import c_type
from synth.proxy.emit.statements import Statement, Translator, c_name, register_type
from synth.proxy.emit.symbols import WIDEST_ACCESS, Symbols, round_up
from synth.ptx.dataflow import Dataflow
from synth.ptx.flow import Flow
from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import Effect, Timing, definition, effect, timing_class
from synth.ptx.special_registers import CLOCKS
from synth.ptx.syntax import Instruction
from synth.ptx.uniformity import meets_every_barrier

_NAME_LENGTH = 80
_COOPERATIVE = frozenset({"volatile", "relaxed", "acquire", "red"})


class OpenClKernel:
    def __init__(self, index: int, kernel: Kernel, symbols: Symbols) -> None:
        # OpenCL has built-in functions with many of the names that kernels have.
        self.name = f"k{index}_{re.sub(r'[^A-Za-z0-9_]', '_', kernel.name)[:_NAME_LENGTH]}"
        translator = Translator(kernel, symbols)
        self.statements: list[Statement] = list(map(translator.statement, kernel.body))
        waits = [pc for pc, each in enumerate(self.statements) if each.kind == "barrier"]
        self.barriers = waits if waits and not meets_every_barrier(kernel) else []
        """Those that some threads may miss, so that OpenCL's own can't be used in their place."""
        self.targets = {
            pc: kernel.target(pc)
            for pc, each in enumerate(self.statements)
            if each.kind == "branch"
        }
        self.labels = set(self.targets.values())
        used = {name for at in kernel.body for name in (*at.reads, *at.writes)}
        self.registers: dict[str, list[str]] = {}
        for name, bits in translator.widths.items():
            if name in used:
                self.registers.setdefault(c_type(register_type(bits)), []).append(c_name(name))
        self.is_clamped = bool(opencl_stand_ins(kernel))
        """Its values are not those on which the plan was found to stay inside its memory."""
        dataflow = Dataflow(kernel)
        self.zeroed = dataflow.steering & {"shared", "local"}
        """A cut loop may leave unwritten a word that steers, which the plan took to be zero."""
        self.local_bytes = round_up(max(kernel.local_bytes, 1), WIDEST_ACCESS)
        self.uses_local = any(at.space in ("local", "generic") for at in kernel.body)
        self.reads_clock = any(map(_reads_clock, kernel.body))
        self.waits = _waiting_headers(kernel, dataflow)


def opencl_stand_ins(kernel: Kernel) -> Counter[str]:
    """The instructions for which `proxy.cl` has each thread go by its own values alone."""
    return Counter(at.mnemonic for at in kernel.body if _needs_other_lanes(at))


def _needs_other_lanes(at: Instruction) -> bool:
    reduces = effect(at) is Effect.BARRIER and "red" in at.modifiers
    exchanges = effect(at) is Effect.COLLECTIVE and bool(at.writes)
    return reduces or exchanges or bool(definition(at).place) or at.opcode == "activemask"


def _waiting_headers(kernel: Kernel, dataflow: Dataflow) -> set[int]:
    """Loops that may wait for other threads, which OpenCL need not run in the meantime."""
    flow = Flow(kernel)
    polls = {
        pc
        for pc, at in enumerate(kernel.body)
        if _sees_other_threads(at) and not dataflow.deciding.isdisjoint(at.writes)
    }
    return {loop.header for loop in flow.loops if not polls.isdisjoint(flow.pcs(loop))}


def _reads_clock(at: Instruction) -> bool:
    return any(str(each) in CLOCKS for each in at.sources)


def _sees_other_threads(at: Instruction) -> bool:
    exchanges = effect(at) is Effect.COLLECTIVE and timing_class(at) is not Timing.TENSOR
    ordered = at.opcode.startswith("mbarrier") or _COOPERATIVE & {*at.modifiers}
    return bool(exchanges or ordered) or effect(at) is Effect.ATOMIC or _reads_clock(at)
