"""Links a kernel: resolves names, inlines calls and gives registers and labels unique names."""

import itertools
import re
from collections import ChainMap
from dataclasses import dataclass, replace

from synth.errors import PtxError, UnsupportedError
from synth.ptx.call_arguments import lower_call_arguments
from synth.ptx.kernel import Kernel, RegisterPool, assemble
from synth.ptx.module import Module
from synth.ptx.opcodes import check_instruction
from synth.ptx.parser import Block, Declaration, Function, Location, Registers, Statement, Targets
from synth.ptx.special_registers import SPECIAL_BITS
from synth.ptx.syntax import (
    SINK,
    Address,
    Group,
    Imm,
    Instruction,
    Label,
    Operand,
    Reg,
    Scalar,
    Special,
    Sym,
    Variable,
    instruction,
)

MAX_INSTRUCTIONS = 1_000_000
_NUMBERED = re.compile(r"(.*?)(\d+)")


@dataclass
class _Family:
    """Declared registers, each of which gets its own name when first used."""

    declared: Registers
    members: dict[str, Reg]


type _Scope = ChainMap[str, _Family | Variable | Label | Targets | Scalar]


@dataclass
class _Frame:
    """One inlined copy of a function."""

    function: Function
    caller: _Frame | None
    exit: Label
    where: str = ""


def link(module: Module, name: str) -> Kernel:
    if name not in module.kernel_names:
        raise PtxError(f"the PTX has no kernel named {name}")
    try:
        kernel = _Linker(module).kernel(module.function(name))
    except (PtxError, UnsupportedError) as error:
        raise type(error)(f"kernel {name}, {error}") from None
    for pc in range(len(kernel.body)):
        check_instruction(kernel, pc)
    return kernel


class _Linker:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.registers = RegisterPool()
        self.variables: dict[str, Variable] = {}
        self.output: list[Instruction | Label] = []
        self.serial = itertools.count()

    def kernel(self, entry: Function) -> Kernel:
        params = [each for each in entry.params if isinstance(each, Variable)]
        scope: _Scope = ChainMap({each.name: each for each in params})
        self.block(entry.body, scope, _Frame(entry, None, self.new_label()))
        statements = lower_call_arguments(self.output, self.variables, self.registers)
        named = {
            each.name
            for at in statements
            if isinstance(at, Instruction)
            for each in (*at.sources, at.address and at.address.base)
            if isinstance(each, Sym)
        }
        every = (self.module.variables | self.variables).values()
        used = [replace(each, initializer="") for each in every if each.name in named]
        return assemble(entry.name, params, used, self.registers, statements)

    def new_label(self) -> Label:
        return Label(f"L{next(self.serial)}")

    def block(self, block: Block, outer: _Scope, frame: _Frame) -> None:
        scope = outer.new_child()
        labels = {each.name: self.new_label() for each in block if isinstance(each, Label)}
        scope.update(labels)
        scope.update({each.name: each for each in block if isinstance(each, Targets)})
        for item in block:
            match item:
                case Statement():
                    self.statement(item, scope, frame)
                case Label():
                    self.output.append(labels[item.name])
                case Location() if item.line and item.file in self.module.files:
                    frame.where = f"{self.module.files[item.file]}:{item.line}"
                case Variable() | Registers():
                    self.declare(item, scope)
                case list():
                    self.block(item, scope, frame)

    def declare(self, declared: Declaration, scope: _Scope) -> None:
        if isinstance(declared, Registers):
            scope[declared.name + "<>" * (declared.count is not None)] = _Family(declared, {})
            return
        name = declared.name
        clashes = name in self.variables or name in self.module.variables
        # A function's shared variables exist once, however often it is inlined.
        if declared.space == "param" or (clashes and self.variables.get(name) != declared):
            name = f"{name}_{next(self.serial)}"
        scope[declared.name] = self.variables[name] = replace(declared, name=name)

    def statement(self, statement: Statement, scope: _Scope, frame: _Frame) -> None:
        parsed = statement.instruction
        line = self.module.first_line(frame.function.name) + statement.line
        where = frame.where or f"PTX line {line}"
        first = len(self.output)
        if first > MAX_INSTRUCTIONS:
            raise UnsupportedError(f"over {MAX_INSTRUCTIONS:,} instructions with calls inlined")
        try:
            self.translate(parsed, scope, frame)
        except LookupError as error:
            raise UnsupportedError(f"{where} (`{parsed}`): {error.args[0]}") from None
        for index in range(first, len(self.output)):
            if isinstance(at := self.output[index], Instruction) and not at.where:
                self.output[index] = replace(at, where=where)

    def translate(self, parsed: Instruction, scope: _Scope, frame: _Frame) -> None:
        guard = parsed.guard and self.scalar(parsed.guard, scope)
        if not isinstance(guard, Reg | None):
            raise LookupError("its guard is not a register")
        if parsed.opcode == "call":
            self.call(parsed, guard, scope, frame)
        elif parsed.opcode == "brx":
            self.indexed_branch(parsed, guard, scope)
        elif parsed.opcode == "ret" and frame.caller:
            self.output.append(instruction("bra", Sym(frame.exit.name), guard=guard))
        else:
            operands = tuple(self.operand(each, scope) for each in parsed.operands)
            self.output.append(Instruction(parsed.opcode, parsed.modifiers, operands, guard))

    def operand(self, operand: Operand, scope: _Scope) -> Operand:
        if isinstance(operand, Group):
            return replace(operand, items=tuple(self.scalar(each, scope) for each in operand.items))
        if isinstance(operand, Address):
            return replace(operand, base=self.scalar(operand.base, scope))
        return self.scalar(operand, scope)

    def scalar(self, parsed: Scalar, scope: _Scope) -> Scalar:
        if not isinstance(parsed, Sym | Reg):
            return parsed
        found = self.look_up(parsed.name, scope)
        if isinstance(found, Reg) and isinstance(parsed, Reg):
            return replace(found, negated=parsed.negated)
        if isinstance(found, Sym) and isinstance(parsed, Sym):
            return replace(found, offset=parsed.offset)
        return found

    def look_up(self, name: str, scope: _Scope) -> Scalar:
        numbered = _NUMBERED.fullmatch(name)
        for names in scope.maps:
            found = names.get(name)
            family = names.get(f"{numbered[1]}<>") if numbered and not found else None
            if numbered and isinstance(family, _Family):
                found = family if int(numbered[2]) < (family.declared.count or 0) else None
            if isinstance(found, _Family):
                if name not in found.members:
                    found.members[name] = self.registers.new(found.declared.bits)
                return found.members[name]
            if found:
                return Sym(found.name) if isinstance(found, Variable | Label | Targets) else found
        if name in SPECIAL_BITS:
            return Special(name)
        if name in self.module.variables:
            return Sym(name)
        if self.module.defines(name):
            return Imm(self.module.function_address(name))
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        raise LookupError(f"{name} is not declared, or is not supported")

    def skip_unless(self, guard: Reg | None, after: Label) -> None:
        if guard:
            inverse = replace(guard, negated=not guard.negated)
            self.output.append(instruction("bra", Sym(after.name), guard=inverse))

    def branch_if_equal(self, bits: int, value: Operand, wanted: int, target: Scalar) -> None:
        equal = self.registers.new(1)
        self.output.append(instruction(f"setp.eq.u{bits}", equal, value, wanted))
        self.output.append(instruction("bra", target, guard=equal))

    def indexed_branch(self, parsed: Instruction, guard: Reg | None, scope: _Scope) -> None:
        targets = scope.get(str(parsed.operands[-1]))
        if not isinstance(targets, Targets):
            raise LookupError("its targets are not declared")
        after = self.new_label()
        self.skip_unless(guard, after)
        index = self.operand(parsed.operands[0], scope)
        for number, label in enumerate(targets.labels):
            self.branch_if_equal(32, index, number, self.look_up(label, scope))
        self.output += [instruction("trap"), after]

    def call(self, parsed: Instruction, guard: Reg | None, scope: _Scope, frame: _Frame) -> None:
        operands = list(parsed.operands)
        results = first.items if isinstance(first := operands[0], Group) else ()
        callee, *rest = operands[isinstance(first, Group) :]
        arguments = rest[0].items if rest and isinstance(rest[0], Group) else ()
        passed = [self.scalar(each, scope) for each in (*results, *arguments)]
        after = self.new_label()
        self.skip_unless(guard, after)
        if str(callee) == "__assertfail":
            self.output.append(instruction("trap"))
        else:
            for function, entry in self.dispatch(callee, passed, scope):
                self.output.append(entry)
                self.inline(function, passed, _Frame(function, frame, after))
        self.output.append(after)

    def dispatch(
        self, callee: Operand, passed: list[Scalar], scope: _Scope
    ) -> list[tuple[Function, Label]]:
        """Emits the jump of a call, and returns each function that it can reach."""
        if self.module.defines(str(callee)):
            entry = self.new_label()
            self.output.append(instruction("bra.uni", Sym(entry.name)))
            return [(self.module.function(str(callee)), entry)]
        pointer = self.operand(callee, scope)
        reachable = []
        for function in map(self.module.function, self.module.address_taken()):
            if self.accepts(function, passed):
                entry = self.new_label()
                address = self.module.function_address(function.name)
                self.branch_if_equal(64, pointer, address, Sym(entry.name))
                reachable.append((function, entry))
        self.output.append(instruction("trap"))
        return reachable

    def accepts(self, function: Function, passed: list[Scalar]) -> bool:
        formals = [*function.results, *function.params]
        return len(formals) == len(passed) and all(
            isinstance(formal, Registers)
            or (str(actual) in self.variables and self.variables[str(actual)].size == formal.size)
            for formal, actual in zip(formals, passed, strict=True)
        )

    def inline(self, function: Function, passed: list[Scalar], frame: _Frame) -> None:
        caller = frame.caller
        while caller:
            if caller.function is function:
                raise LookupError(f"{function.name} is recursive, which is not supported")
            caller = caller.caller
        formals = [*function.results, *function.params]
        if len(formals) != len(passed):
            raise LookupError(f"{function.name} takes {len(function.params)} arguments")
        scope: _Scope = ChainMap()
        for index, (formal, actual) in enumerate(zip(formals, passed, strict=True)):
            scope[formal.name] = actual
            if isinstance(formal, Registers) and index >= len(function.results):
                scope[formal.name] = copy = self.registers.new(formal.bits)
                suffix = "pred" if formal.bits == 1 else f"b{formal.bits}"
                self.output.append(instruction(f"mov.{suffix}", copy, actual))
        self.block(function.body, scope, frame)
        last = self.output[-1]
        if isinstance(last, Label) or last.guard or last.opcode != "bra":
            self.output.append(instruction("bra", Sym(frame.exit.name)))


_BUILT_IN: dict[str, Scalar] = {"_": SINK, "WARP_SZ": Imm(32)}
