"""Links a kernel into one flat list of instructions.

Calls are inlined. A function that can call itself becomes a subroutine: see `call_stack.py`.
"""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, replace

from synth.errors import PtxError, UnsupportedError
from synth.ptx.call_arguments import lower_call_arguments
from synth.ptx.call_stack import CallStack, Subroutine
from synth.ptx.checks import check_instruction
from synth.ptx.kernel import Kernel, assemble
from synth.ptx.limits import MAX_INSTRUCTIONS, MAX_NESTING, MAX_PARAM_BYTES
from synth.ptx.lowering import lowered
from synth.ptx.module import Module
from synth.ptx.names import Names, Refusal, Scope
from synth.ptx.parser import Block, Function, Location, Registers, Statement, Targets
from synth.ptx.refusals import refused_call, refused_opcode
from synth.ptx.special_registers import GRID_STATE, GRID_STATE_HALVES
from synth.ptx.syntax import (
    SINK,
    Address,
    Group,
    Instruction,
    Label,
    Operand,
    Reg,
    Scalar,
    Sym,
    Variable,
    instruction,
)


@dataclass
class _Frame:
    """One copy of a function."""

    function: Function
    exit: Label | None = None
    """Where `ret` goes, unless this is the kernel."""
    caller: _Frame | None = None
    """The frame that this one is inlined in."""
    subroutine: Subroutine | None = None
    """The subroutine that holds this copy."""
    source_line: str = ""

    def chain(self) -> Iterator[Function]:
        frame: _Frame | None = self
        while frame:
            yield frame.function
            frame = frame.caller


class _NotInlinable(Exception):
    """Its arguments are the functions that turn out to need frames on the call stack."""


def link(module: Module, name: str) -> Kernel:
    if name not in module.kernel_names:
        raise PtxError(f"the PTX has no kernel named {name}")
    stacked: set[str] = set()
    kernel = None
    while kernel is None:
        try:
            kernel = _Linker(module, module.function(name), stacked).kernel()
        except _NotInlinable as found:
            stacked.update(found.args)
        except (PtxError, UnsupportedError) as error:
            raise type(error)(f"kernel {name}, {error}") from None
        except Refusal as refusal:
            raise UnsupportedError(f"kernel {name}, {refusal}") from None
    for pc in range(len(kernel.body)):
        check_instruction(kernel, pc)
    if kernel.param_bytes > MAX_PARAM_BYTES:
        raise PtxError(f"kernel {name} has over {MAX_PARAM_BYTES:,} bytes of parameters")
    return kernel


class _Linker:
    def __init__(self, module: Module, entry: Function, stacked: set[str]) -> None:
        self.module, self.entry, self.stacked = module, entry, stacked
        self.params = [each for each in entry.params if isinstance(each, Variable)]
        self.names = Names(module, self.params)
        self.stack = CallStack(self.names)
        self.output: list[Instruction | Label] = []
        self.where = ""
        self.depth = 0

    def kernel(self) -> Kernel:
        names, main = self.names, self.output
        scope: Scope = ChainMap({each.name: Sym(each.name) for each in self.params})
        own = self.block(self.entry.body, scope, _Frame(self.entry))
        while subroutine := self.stack.next_unlinked():
            self.link_subroutine(subroutine)
        statements = lower_call_arguments(self.stack.lower(main), names.variables, names.registers)
        used = {
            each.name
            for at in statements
            if isinstance(at, Instruction)
            for each in (*at.sources, at.address and at.address.base)
            if isinstance(each, Sym)
        }
        used |= {
            str(own[each.name])
            for each in self.entry.body
            if isinstance(each, Variable) and each.space != "param"
        }
        every = (self.module.variables | names.variables).values()
        variables = [replace(each, initializer="") for each in every if each.name in used]
        return assemble(self.entry.name, self.params, variables, names.registers, statements)

    def link_subroutine(self, subroutine: Subroutine) -> None:
        function, self.output = subroutine.function, subroutine.body
        scope: Scope = ChainMap(dict(subroutine.formals))
        frame = _Frame(function, subroutine.exit, subroutine=subroutine)
        self.block(function.body, scope, frame)

    def emit(self, mnemonic: str, *operands: Operand | int, guard: Reg | None = None) -> None:
        self.output.append(replace(instruction(mnemonic, *operands, guard=guard), where=self.where))

    def block(self, block: Block, outer: Scope, frame: _Frame) -> Scope:
        if self.depth == MAX_NESTING:
            raise Refusal(f"its braces and calls are nested over {MAX_NESTING} deep")
        scope, self.depth = outer.new_child(), self.depth + 1
        for item in block:
            if isinstance(item, Label):
                scope[item.name] = Sym(self.names.new_label(item.name).name)
            elif isinstance(item, Targets):
                scope[item.name] = item
        for item in block:
            match item:
                case Statement():
                    self.statement(item, scope, frame)
                case Label():
                    self.output.append(Label(str(scope[item.name])))
                case Location():
                    line = self.module.source_line(item, called=frame.caller is not None)
                    frame.source_line = line or frame.source_line
                case Variable(space="local") if frame.subroutine and not frame.caller:
                    scope[item.name] = self.stack.add_local(frame.subroutine, item)
                case Variable() | Registers():
                    self.names.declare(item, scope)
                case list():
                    self.block(item, scope, frame)
        self.depth -= 1
        return scope

    def statement(self, statement: Statement, scope: Scope, frame: _Frame) -> None:
        line = self.module.first_line(frame.function.name) + statement.line
        outer, self.where = self.where, frame.source_line or f"PTX line {line}"
        if len(self.output) > MAX_INSTRUCTIONS:
            raise UnsupportedError(f"over {MAX_INSTRUCTIONS:,} instructions with calls inlined")
        try:
            self.translate(statement.instruction, scope, frame)
        except Refusal as refusal:
            raise UnsupportedError(f"{self.where} (`{statement.instruction}`): {refusal}") from None
        self.where = outer

    def translate(self, parsed: Instruction, scope: Scope, frame: _Frame) -> None:
        if why := refused_opcode(parsed.mnemonic):
            raise Refusal(why)
        guard = parsed.guard and self.names.scalar(parsed.guard, scope)
        if not isinstance(guard, Reg | None):
            raise Refusal("its guard is not a register")
        if parsed.opcode == "call":
            self.call(parsed, guard, scope, frame)
        elif parsed.opcode == "brx":
            self.indexed_branch(parsed, guard, scope)
        elif parsed.opcode == "ret" and frame.exit:
            self.emit("bra", Sym(frame.exit.name), guard=guard)
        elif parsed.opcode == "mov" and GRID_STATE_HALVES.keys() & map(str, parsed.sources):
            self.grid_state(parsed, guard, scope)
        else:
            operands = tuple(self.names.operand(each, scope) for each in parsed.operands)
            at = Instruction(parsed.opcode, parsed.modifiers, operands, guard, self.where)
            # A generic access that names a variable is an access to that variable's space.
            named = at.space == "generic" and at.address and at.address.base
            if isinstance(named, Sym) and (space := self.names.space(named)):
                at = replace(at, modifiers=(space, *at.modifiers))
            self.output += lowered(at, self.names.registers)

    def grid_state(self, parsed: Instruction, guard: Reg | None, scope: Scope) -> None:
        address, halves = self.names.registers.new(64), list[Scalar]((SINK, SINK))
        half = GRID_STATE_HALVES[str(parsed.sources[0])]
        halves[half] = self.names.scalar(parsed.destinations[0], scope)
        self.emit("mov.u64", address, Sym(GRID_STATE))
        self.emit("mov.b64", Group(tuple(halves)), address, guard=guard)

    def skip_unless(self, guard: Reg | None) -> Label:
        after = self.names.new_label()
        if guard:
            self.emit("bra", Sym(after.name), guard=replace(guard, negated=not guard.negated))
        return after

    def branch_if_equal(self, bits: int, value: Operand, wanted: int, target: Scalar) -> None:
        equal = self.names.registers.new(1)
        self.emit(f"setp.eq.u{bits}", equal, value, wanted)
        self.emit("bra", target, guard=equal)

    def indexed_branch(self, parsed: Instruction, guard: Reg | None, scope: Scope) -> None:
        targets = scope.get(str(parsed.operands[1])) if len(parsed.operands) == 2 else None
        if not isinstance(targets, Targets):
            raise Refusal("its targets are not declared")
        after = self.skip_unless(guard)
        index = self.names.operand(parsed.operands[0], scope)
        for number, label in enumerate(targets.labels):
            self.branch_if_equal(32, index, number, self.names.look_up(label, scope))
        self.emit("trap")
        self.output.append(after)

    def call(self, parsed: Instruction, guard: Reg | None, scope: Scope, frame: _Frame) -> None:
        callee = next((each for each in parsed.operands if isinstance(each, Sym)), None)
        if callee is None:
            raise Refusal("it names no function")
        groups = (each for each in parsed.operands if isinstance(each, Group))
        passed = [self.names.operand(each, scope) for group in groups for each in group.items]
        after = self.skip_unless(guard)
        if why := refused_call(callee.name):
            raise Refusal(why)
        if self.module.defines(callee.name):
            self.direct_call(self.module.function(callee.name), passed, frame, after)
        elif callee.name == "__assertfail":
            self.emit("trap")
        elif callee.name == "vprintf" and len(passed) == 3:
            self.printf(*passed)
        elif self.module.declares(callee.name):
            raise Refusal(f"the function {callee} is not defined in this file's PTX")
        else:
            self.indirect_call(self.names.scalar(callee, scope), passed, frame, after)
        self.output.append(after)

    def printf(self, result: Operand, *pointers: Operand) -> None:
        count, loaded = self.names.registers.new(32), []
        for pointer in pointers:
            loaded.append(self.names.registers.new(64))
            self.emit("ld.param.b64", loaded[-1], Address(Sym(str(pointer))))
        self.emit("printf", count, *loaded)
        self.emit("st.param.b32", Address(Sym(str(result))), count)

    def direct_call(
        self, function: Function, passed: list[Operand], frame: _Frame, after: Label
    ) -> None:
        if len(function.formals) != len(passed):
            raise Refusal(f"{function.name} takes {len(function.params)} arguments")
        if function.name in self.stacked:
            self.call_subroutine(function, passed, frame, after)
            return
        # The jump stands for the call, so that instructions are counted as in the PTX.
        entry = self.names.new_label()
        self.emit("bra.uni", Sym(entry.name))
        self.output.append(entry)
        self.inline(function, passed, frame, after)

    def indirect_call(
        self, pointer: Scalar, passed: list[Operand], frame: _Frame, after: Label
    ) -> None:
        candidates = map(self.module.function, self.module.address_taken())
        reachable = [each for each in candidates if self.accepts(each, passed)]
        entries = [self.names.new_label() for _ in reachable]
        for function, entry in zip(reachable, entries, strict=True):
            address = self.module.function_address(function.name)
            self.branch_if_equal(64, pointer, address, Sym(entry.name))
        self.emit("trap")
        # The arguments are in one place, so either every callee finds them on the stack or none.
        stacked = any(each.name in self.stacked for each in reachable)
        for function, entry in zip(reachable, entries, strict=True):
            self.output.append(entry)
            (self.call_subroutine if stacked else self.inline)(function, passed, frame, after)

    def accepts(self, function: Function, passed: list[Operand]) -> bool:
        actuals = [self.names.variables.get(str(each)) for each in passed]
        return len(function.formals) == len(passed) and all(
            isinstance(formal, Registers) or (actual is not None and actual.size == formal.size)
            for formal, actual in zip(function.formals, actuals, strict=True)
        )

    def call_subroutine(
        self, function: Function, passed: list[Operand], frame: _Frame, after: Label
    ) -> None:
        if frame.subroutine and frame.caller:
            # This inlined copy may be entered again before the call returns.
            raise _NotInlinable(*(each.name for each in frame.chain()))
        self.output.append(self.stack.call(function, passed, after, self.where))

    def inline(
        self, function: Function, passed: list[Operand], caller: _Frame, after: Label
    ) -> None:
        if any(each is function for each in caller.chain()):
            raise _NotInlinable(function.name)
        scope: Scope = ChainMap()
        for index, (formal, actual) in enumerate(zip(function.formals, passed, strict=True)):
            if isinstance(formal, Registers) and index >= len(function.results):
                self.names.declare(formal, scope)
                vector = f".v{formal.width}" * (formal.width > 1)
                move = "mov.pred" if formal.bits == 1 else f"mov{vector}.b{formal.bits}"
                self.emit(move, self.names.operand(Sym(formal.name), scope), actual)
            elif isinstance(actual, Group):
                self.names.bind_vector(formal.name, actual, scope)
            elif not isinstance(actual, Address):
                scope[formal.name] = actual
        frame = _Frame(function, after, caller, caller.subroutine, caller.source_line)
        self.block(function.body, scope, frame)
        last = self.output[-1]
        if isinstance(last, Label) or last.guard or last.opcode != "bra":
            self.emit("bra", Sym(after.name))
