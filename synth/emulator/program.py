"""Decodes a linked kernel into the ops that the handlers run."""

import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from synth.emulator.generate import handlers
from synth.emulator.handler import Shape, Slot
from synth.emulator.limits import Limits
from synth.emulator.memory import Allocation
from synth.emulator.register_file import lay_out
from synth.emulator.state import (
    OP,
    OP_BYTES,
    OP_OPERANDS,
    PATTERN,
    Barrier,
    Copying,
    Space,
    aligned_rows,
    row_addresses,
)
from synth.jit import Array, Record
from synth.ptx.checks import check_instruction
from synth.ptx.dataflow import Dataflow
from synth.ptx.flow import Flow
from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import Effect, effect, source_types
from synth.ptx.special_registers import CLOCKS
from synth.ptx.syntax import (
    CARRY,
    SINK,
    Address,
    Group,
    Imm,
    Instruction,
    Reg,
    Scalar,
    Special,
    Sym,
)
from synth.ptx.types import PRED, U32, U64, Type

if TYPE_CHECKING:
    from synth.emulator.loader import LoadedModule

_SPACES = {"shared": Space.SHARED, "local": Space.LOCAL, "generic": Space.GENERIC}
_BARRIERS = {"arrive": Barrier.ARRIVE, "popc": Barrier.COUNT, "and": Barrier.ALL, "or": Barrier.ANY}
_COPYING = {
    "cp.async": Copying.COPY,
    "cp.async.commit_group": Copying.COMMIT,
    "cp.async.wait_group": Copying.WAIT,
    "cp.async.wait_all": Copying.WAIT_ALL,
}
ALWAYS = "%always"
"""The first register of every warp, with all bits set. It guards what has no guard."""


class Program:
    """A kernel that is ready to run, with its variables at the given places."""

    module: LoadedModule

    def __init__(self, kernel: Kernel, symbols: Mapping[str, Allocation]) -> None:
        for pc in range(len(kernel.body)):
            check_instruction(kernel, pc)
        self.kernel = kernel
        self.symbols = symbols
        self.flow = Flow(kernel)
        self.dataflow = Dataflow(kernel)
        read = (
            each for at in kernel.body for each in (*at.sources, at.address and at.address.base)
        )
        used = {each for each in read if isinstance(each, Special)}
        self.presets = [ALWAYS, *sorted({each.name for each in used} - CLOCKS.keys())]
        self.widths = dict.fromkeys(self.presets, 32) | kernel.registers
        self.widths |= {CARRY.name: 1, SINK.name: 64}
        self.offsets, self.register_bytes = lay_out(
            self.presets, self.widths, self.flow, self.dataflow
        )
        self.accesses: Array = np.array([at.accesses_memory for at in kernel.body])
        self.communicates = any(map(self.dataflow.polls, range(len(kernel.body))))
        # One op past the end gives the last instruction a successor to name.
        self.ops: Array = np.zeros(len(kernel.body) + 1, OP)
        self.ops["pc"] = np.arange(len(self.ops))
        self._patterns = aligned_rows(int(self.accesses.sum()), PATTERN.itemsize)
        self.ops["pattern"][:-1][self.accesses] = row_addresses(self._patterns)
        self._further_operands: list[Array] = []
        shapes = [self._decode(pc, self.ops[pc]) for pc in range(len(kernel.body))]
        code = handlers(shapes)
        self.ops["handler"][:-1] = [code[shape] for shape in shapes]
        self.limits = Limits(kernel, self.ops)
        self.prints = any(effect(at) is Effect.PRINT for at in kernel.body)

    def _decode(self, pc: int, op: Record) -> Shape:
        at = self.kernel.body[pc]
        op["guard"] = self.offsets[at.guard.name if at.guard else ALWAYS]
        op["guard_flip"] = 0xFFFF_FFFF if at.guard and at.guard.negated else 0
        if effect(at) is Effect.BRANCH:
            op["offset"] = (self.kernel.target(pc) - pc) * OP_BYTES
            op["join"] = self.flow.reconvergence(pc)
            return Shape(Instruction("bra"), (), polls=False)
        operands = [(each, U64) for each in at.destinations]
        operands += zip(at.sources, source_types(at), strict=True)
        op["copying"] = _COPYING.get(at.opcode, Copying.NONE)
        if at.copied_to:
            operands.append((Imm(at.copied_to.offset), U32))
            op["join"] = np.count_nonzero(self.ops["copying"][:pc] == Copying.COPY)
        if at.address and at.space:
            operands.append((at.address.base, U64))
            op["offset"], op["alignment"] = _signed(at.address.offset), at.alignment
            # A copy may read only its first bytes, at the very end of an allocation.
            op["size"] = 1 if at.copied_to and at.sources[1] != at.sources[2] else at.access_bytes
            op["space"] = _SPACES.get(at.space, Space.GLOBAL)
            op["writes_memory"] = effect(at) is not Effect.LOAD
        if effect(at) is Effect.BARRIER:
            named = (_BARRIERS[each] for each in at.modifiers if each in _BARRIERS)
            op["barrier"] = next(named, Barrier.SYNC)
        decoded = [self._operand(*each) for each in operands]
        values = [value for _, value in decoded]
        if len(values) > OP_OPERANDS:
            self._further_operands.append(rest := np.array(values[OP_OPERANDS - 1 :], np.int64))
            values[OP_OPERANDS - 1 :] = [rest.ctypes.data]
        op["operands"][: len(values)] = values
        slots = tuple(slot for slot, _ in decoded)
        return Shape(_without_names(at), slots, self.dataflow.polls(pc))

    def _operand(self, operand: Scalar, type_: Type) -> tuple[Slot, int]:
        if isinstance(operand, Imm):
            return Slot("immediate"), _signed(immediate_bits(operand, type_))
        if operand.name in CLOCKS:
            return Slot("clock"), 0
        if isinstance(operand, Reg | Special):
            negated = isinstance(operand, Reg) and operand.negated
            slot = Slot("negated" if negated else "register", self.widths[operand.name])
            return slot, self.offsets[operand.name]
        variable = self.kernel.symbols[operand.name]
        in_memory = variable.space in ("global", "const")
        start = self.symbols[operand.name].address if in_memory else variable.offset
        return Slot("immediate"), start + operand.offset


def immediate_bits(immediate: Imm, type_: Type) -> int:
    """The bits of a literal that is used as this type."""
    if type_ == PRED:
        return int(immediate.value != 0)
    converts = type_.is_float or (immediate.float_bits, type_.bits) == (64, 32)
    if not converts or immediate.float_bits == type_.bits:
        return immediate.value
    number: float = immediate.value
    if immediate.float_bits:
        raw = immediate.value.to_bytes(immediate.float_bits // 8, "little")
        (number,) = struct.unpack("<f" if immediate.float_bits == 32 else "<d", raw)
    with np.errstate(over="ignore"):
        return int(np.array(number, f"f{type_.bits // 8}").view(f"u{type_.bits // 8}"))


def _signed(bits: int) -> int:
    return (bits + (1 << 63)) % (1 << 64) - (1 << 63)


def _without_names(at: Instruction) -> Instruction:
    """The instruction with only the structure of its operands, so that alike ones are equal."""
    blank = Reg("")
    operands = tuple(
        replace(each, items=(blank,) * len(each.items))
        if isinstance(each, Group)
        else Address(Sym("") if at.reads_parameter else blank)
        if isinstance(each, Address)
        else blank
        for each in at.operands
    )
    if at.copied_to:
        return Instruction(at.opcode, at.modifiers, (*operands[:2], at.operands[2], blank))
    return Instruction(at.opcode, at.modifiers, operands)
