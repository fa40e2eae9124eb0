"""Seeded random bits inside a kernel, from which branches, trips and addresses are drawn.

A draw still waits for the value that it replaces, through a zero that compilers can't see.
"""

import zlib
from dataclasses import replace

from synth.profile.schema import Call
from synth.proxy.rewrite.editor import Code, Editor
from synth.ptx.flow import Loop
from synth.ptx.opcodes import Effect, effect
from synth.ptx.syntax import Reg, Special, instruction

ZERO = "zero"
ADDRESS = "address "
"""A knob named this and an original address is a pointer to that memory."""

WARP, BLOCK = 5, 10
"""Threads share a draw in aligned groups of 2^scope."""


def _multiplier(purpose: object) -> int:
    return zlib.crc32(repr(purpose).encode()) * 0x9E3779B1 % 2**32 & ~7 | 5


class Draws:
    def __init__(self, editor: Editor, call: Call) -> None:
        self.editor, self.flow, self.call = editor, editor.flow, call
        self._states: dict[tuple[int, Loop | None], Reg] = {}
        self._indices: dict[str, Reg] = {}

    def index(self, name: str, shape: tuple[int, int, int]) -> Reg:
        """The thread's place in its block, or the block's in the grid that was launched."""
        if name not in self._indices:
            code, stride = self.editor.prologue, shape[0]
            index = code.compute("mov.u32", Special(f"{name}.x"))
            for axis, size in zip("yz", shape[1:], strict=True):
                if size > 1:
                    part = code.compute("mov.u32", Special(f"{name}.{axis}"))
                    index = code.compute("mad.lo.u32", part, stride, index)
                stride *= size
            self._indices[name] = index
        return self._indices[name]

    def _state(self, scope: int, loop: Loop | None) -> Reg:
        """Random bits that a group of threads shares, new in each trip of the loop."""
        if (scope, loop) in self._states:
            return self._states[scope, loop]
        code = self.editor.prologue
        if loop:
            outer = self._state(scope, loop.parent)
            state = self.editor.on_entry(loop).compute("xor.b32", outer, _multiplier(loop.header))
            step = instruction("mad.lo.u32", state, state, 747796405, 2891336453)
            self.editor.before[loop.header].insert(0, step)
        else:
            group = self.index("%ctaid", self.call.grid)
            if scope < BLOCK:
                thread = self.index("%tid", self.call.block)
                thread = code.compute("shr.u32", thread, scope) if scope else thread
                group = code.compute("mad.lo.u32", group, 1024, thread)
            bits = code.compute("mad.lo.u32", group, _multiplier(scope), 0x7F4A7C15)
            state = code.compute("xor.b32", bits, code.compute("shr.u32", bits, 15))
        self._states[scope, loop] = state
        return state

    def bits(self, code: Code, scope: int, loop: Loop | None, key: object, zero: Reg | int) -> Reg:
        return code.compute("mad.lo.u32", self._state(scope, loop), _multiplier(key), zero)

    def zero_after(self, code: Code, register: Reg) -> Reg:
        bits, zero = self.editor.registers.widths[register.name], self.editor.knob(ZERO)
        if bits == 1:
            return code.compute("selp.u32", zero, 0, Reg(register.name))
        word = register if bits == 32 else code.compute(f"cvt.u32.u{bits}", register)
        return code.compute("and.b32", word, zero)

    def loop_at(self, pc: int) -> Loop | None:
        return self.flow.innermost.get(self.flow.block_of[pc])

    def holds_barrier(self, blocks: set[int] | frozenset[int]) -> bool:
        body, pcs = self.flow.kernel.body, self.flow.blocks
        return any(effect(body[pc]) is Effect.BARRIER for each in blocks for pc in pcs[each])

    def set_guard(self, pc: int, guard: Reg) -> None:
        at = self.editor.body[pc]
        modifiers = tuple(each for each in at.modifiers if each != "uni" or at.opcode != "bra")
        self.editor.body[pc] = replace(at, guard=guard, modifiers=modifiers)
