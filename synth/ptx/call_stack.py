"""Runs recursive functions from a stack in local memory, in ordinary instructions.

A subroutine's code exists once. Its frame holds the number of the call site to return to, its
results and arguments, its local variables, and the registers that it needs after a call. The
stack pointer is where the next frame begins.
"""

import itertools
from dataclasses import dataclass, field, replace

from synth.ptx.liveness import live_registers
from synth.ptx.names import Names, Refusal
from synth.ptx.parser import Function
from synth.ptx.syntax import Address, Instruction, Label, Operand, Reg, Sym, Variable, instruction

MAX_DEPTH = 128
MAX_STACK_BYTES = 256 * 1024
STACK = "__call_stack"
"""The last local variable of a kernel with recursion. An overflow is an access past its end."""

_ALIGNMENT = 16
_SITE_BYTES = 4
_CALL = "(call)"
"""A modifier that no PTX can have."""

type _Statements = list[Instruction | Label]


@dataclass(eq=False)
class Subroutine:
    function: Function
    entry: Label
    exit: Label
    formals: dict[str, Sym] = field(default_factory=dict)
    body: _Statements = field(default_factory=list)
    returns: list[Label] = field(default_factory=list)
    frame_bytes: int = _SITE_BYTES

    def reserve(self, size: int, align: int) -> int:
        offset = -(-self.frame_bytes // align) * align
        self.frame_bytes = offset + size
        return offset


class CallStack:
    def __init__(self, names: Names) -> None:
        self.names = names
        self._subroutines: dict[str, Subroutine] = {}
        self._unlinked: list[Subroutine] = []
        self._places: dict[str, tuple[Subroutine | None, int]] = {}
        """Each variable's frame and its offset there. None is the frame of the coming call."""

    def next_unlinked(self) -> Subroutine | None:
        return self._unlinked.pop(0) if self._unlinked else None

    def add_local(self, owner: Subroutine, declared: Variable) -> Sym:
        name = self.names.new_variable(replace(declared, space="local")).name
        self._places[name] = owner, owner.reserve(declared.size, declared.align)
        return Sym(name)

    def call(
        self, function: Function, passed: list[Operand], after: Label, where: str
    ) -> Instruction:
        """Stands for the call until `lower`, and as a branch to `after` shows what is live."""
        callee = self._subroutine(function)
        for formal, actual in zip(callee.formals.values(), passed, strict=True):
            place = None, self._places[formal.name][1]
            declared = isinstance(actual, Sym) and actual.name in self.names.variables
            if not declared or self._places.setdefault(str(actual), place) != place:
                raise Refusal("each argument of a recursive call must be a .param of its own")
        return Instruction("bra", (_CALL, function.name), (Sym(after.name),), where=where)

    def _subroutine(self, function: Function) -> Subroutine:
        if function.name not in self._subroutines:
            new = Subroutine(function, self.names.new_label(), self.names.new_label())
            for formal in function.formals:
                if not isinstance(formal, Variable):
                    raise Refusal("a recursive function with .reg parameters is not supported")
                new.formals[formal.name] = self.add_local(new, formal)
            self._subroutines[function.name] = new
            self._unlinked.append(new)
        return self._subroutines[function.name]

    def lower(self, main: _Statements) -> _Statements:
        """The kernel's statements, followed by its subroutines."""
        if not self._subroutines:
            return main
        self._pointer = self.names.registers.new(64)
        subroutines = self._subroutines.values()
        saved = {each: self._plan_saves(each) for each in subroutines}
        size = min(MAX_DEPTH * max(each.frame_bytes for each in subroutines), MAX_STACK_BYTES)
        stack = self.names.new_variable(Variable(STACK, "local", size, _ALIGNMENT))
        lowered = [instruction("mov.u64", self._pointer, Sym(stack.name)), *self._lower(main, {})]
        lowered.append(instruction("ret"))
        bodies = {each: self._lower(each.body, saved[each]) for each in subroutines}
        for each, body in bodies.items():
            grow = instruction("add.s64", self._pointer, self._pointer, each.frame_bytes)
            lowered += [each.entry, grow, *body, each.exit, *self._return(each)]
        return lowered

    def _plan_saves(self, caller: Subroutine) -> dict[str, dict[str, int]]:
        """Completes the frame. For each call's label, where the live registers go."""
        calls = (at for at in caller.body if isinstance(at, Instruction))
        wanted = [str(at.operands[0]) for at in calls if _is_call(at)]
        live = live_registers([*caller.body, caller.exit])
        offsets = {}
        for name in dict.fromkeys(itertools.chain.from_iterable(live[each] for each in wanted)):
            size = max(self.names.registers.widths[name] // 8, 4)
            offsets[name] = caller.reserve(size, size)
        size = caller.reserve(0, _ALIGNMENT)
        return {label: {name: offsets[name] - size for name in live[label]} for label in wanted}

    def _lower(self, statements: _Statements, saved: dict[str, dict[str, int]]) -> _Statements:
        lowered: _Statements = []
        for at in statements:
            if isinstance(at, Label):
                lowered.append(at)
                continue
            calls = _is_call(at)
            code = self._call(at, saved.get(str(at.operands[0]), {})) if calls else self._rebase(at)
            lowered += [
                each if isinstance(each, Label) else replace(each, where=at.where) for each in code
            ]
        return lowered

    def _call(self, at: Instruction, saved: dict[str, int]) -> _Statements:
        callee, back = self._subroutines[at.modifiers[1]], self.names.new_label()
        saves: _Statements = []
        restores: _Statements = []
        for name, offset in saved.items():
            bits, slot = self.names.registers.widths[name], Address(self._pointer, offset)
            word = self.names.registers.new(32) if bits == 1 else Reg(name)
            suffix = "b32" if bits == 1 else f"b{bits}"
            restores.append(instruction(f"ld.local.{suffix}", word, slot))
            if bits == 1:
                saves.append(instruction("selp.b32", word, 1, 0, Reg(name)))
                restores.append(instruction("setp.ne.b32", Reg(name), word, 0))
            saves.append(instruction(f"st.local.{suffix}", slot, word))
        site = instruction("st.local.b32", Address(self._pointer), len(callee.returns))
        callee.returns.append(back)
        enter, resume = instruction("bra", Sym(callee.entry.name)), instruction("bra", *at.operands)
        return [*saves, site, enter, back, *restores, resume]

    def _return(self, callee: Subroutine) -> _Statements:
        site, equal = self.names.registers.new(32), self.names.registers.new(1)
        code: _Statements = [
            instruction("sub.s64", self._pointer, self._pointer, callee.frame_bytes),
            instruction("ld.local.b32", site, Address(self._pointer)),
        ]
        for number, back in enumerate(callee.returns[1:], 1):
            code.append(instruction("setp.eq.u32", equal, site, number))
            code.append(instruction("bra", Sym(back.name), guard=equal))
        return [*code, instruction("bra", Sym(callee.returns[0].name))]

    def _rebase(self, at: Instruction) -> _Statements:
        """Turns each use of a variable in a frame into an offset from the stack pointer."""
        code: _Statements = []
        operands, modifiers = list(at.operands), at.modifiers
        for index, operand in enumerate(operands):
            named = operand.base if isinstance(operand, Address) else operand
            if not isinstance(named, Sym) or named.name not in self._places:
                continue
            owner, offset = self._places[named.name]
            offset += named.offset - (owner.frame_bytes if owner else 0)
            modifiers = tuple("local" if each.startswith("param") else each for each in modifiers)
            if isinstance(operand, Address):
                operands[index] = Address(self._pointer, offset + operand.offset)
            else:
                operands[index] = address = self.names.registers.new(64)
                code.append(instruction("add.s64", address, self._pointer, offset))
        return [*code, replace(at, modifiers=modifiers, operands=tuple(operands))]


def _is_call(at: Instruction) -> bool:
    return at.opcode == "bra" and at.modifiers[:1] == (_CALL,)
