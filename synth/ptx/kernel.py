"""A linked kernel: one flat list of instructions, with no calls."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from synth.ptx.syntax import Instruction, Label, Reg, Sym, Variable
from synth.rendering import render

REGISTER_PREFIXES = {1: "%p", 8: "%b", 16: "%h", 32: "%r", 64: "%d"}


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    params: tuple[Variable, ...]
    variables: tuple[Variable, ...]
    """The shared, local, constant and global variables that the body names."""
    registers: dict[str, int]
    """Each register's width in bits."""
    body: tuple[Instruction, ...]
    labels: dict[str, int]

    @cached_property
    def symbols(self) -> dict[str, Variable]:
        return {each.name: each for each in (*self.params, *self.variables)}

    @cached_property
    def param_bytes(self) -> int:
        return _extent(self.params, "param")

    @cached_property
    def shared_bytes(self) -> int:
        """Static shared memory. Dynamic shared memory begins here."""
        return _extent(self.variables, "shared")

    @cached_property
    def local_bytes(self) -> int:
        return _extent(self.variables, "local")

    def target(self, pc: int) -> int:
        """Where the branch at `pc` goes."""
        label = self.body[pc].operands[0]
        assert isinstance(label, Sym)
        return self.labels[label.name]

    def describe(self, pc: int) -> str:
        """Names an instruction for an error message."""
        at = self.body[pc]
        return f"kernel {self.name}, {at.where or f'instruction {pc}'} (`{at}`)"

    def statements(self) -> list[Instruction | Label]:
        """The body with its labels in place."""
        labels_at: dict[int, list[Label]] = {}
        for name, pc in self.labels.items():
            labels_at.setdefault(pc, []).append(Label(name))
        return [each for pc, at in enumerate(self.body) for each in (*labels_at.get(pc, ()), at)]

    def as_module(self) -> str:
        """A PTX module that holds this kernel alone, and links back to it."""
        return render("kernel.ptx.j2", kernel=self)


class RegisterPool:
    """Hands out registers, named by width and order."""

    def __init__(self, taken: dict[str, int] | None = None) -> None:
        self.widths = dict(taken or {})
        self._numbers = itertools.count(len(self.widths))

    def new(self, bits: int) -> Reg:
        while True:
            if register := self.keep(f"{REGISTER_PREFIXES[bits]}{next(self._numbers)}", bits):
                return register

    def keep(self, name: str, bits: int) -> Reg | None:
        """Hands out this very name, if it is free and of the form that `new` gives."""
        if name in self.widths or name[:2] != REGISTER_PREFIXES[bits] or not name[2:].isdigit():
            return None
        self.widths[name] = bits
        return Reg(name)


def assemble(
    name: str,
    params: Iterable[Variable],
    variables: Iterable[Variable],
    registers: RegisterPool,
    statements: Iterable[Instruction | Label],
) -> Kernel:
    """Numbers the instructions, and lays out the parameters and variables in the order given."""
    body: list[Instruction] = []
    labels: dict[str, int] = {}
    for statement in statements:
        if isinstance(statement, Label):
            labels[statement.name] = len(body)
        else:
            body.append(statement)
    targets = {str(each.operands[0]) for each in body if each.opcode == "bra" and each.operands}
    labels = {label: pc for label, pc in labels.items() if label in targets}
    runs_off_end = not body or body[-1].guard or body[-1].opcode not in ("ret", "exit", "bra")
    if runs_off_end or len(body) in labels.values():
        body.append(Instruction("ret"))
    return Kernel(
        name, _lay_out(params), _lay_out(variables), registers.widths, tuple(body), labels
    )


def _lay_out(variables: Iterable[Variable]) -> tuple[Variable, ...]:
    ends = dict.fromkeys(("param", "shared", "local"), 0)
    placed: list[Variable] = []
    # This order is also that of `as_module`. Within a space it is the order given.
    for variable in sorted(variables, key=lambda each: (each.size == 0, each.in_function)):
        if variable.space in ends:
            # Every dynamic array is an alias of the same memory.
            align = variable.align if variable.size else max(variable.align, 16)
            variable = replace(variable, offset=-(-ends[variable.space] // align) * align)
            ends[variable.space] = variable.offset + variable.size
        placed.append(variable)
    return tuple(placed)


def _extent(variables: tuple[Variable, ...], space: str) -> int:
    return max((each.offset + each.size for each in variables if each.space == space), default=0)
