"""Resolves the names in a function, and gives each a name that is unique in the linked kernel."""

import itertools
import re
import string
from collections import ChainMap
from dataclasses import dataclass, field, replace

from synth.ptx.kernel import RegisterPool
from synth.ptx.module import Module
from synth.ptx.parser import Declaration, Registers, Targets
from synth.ptx.refusals import refused_register
from synth.ptx.special_registers import RESERVED_SHARED, RESERVED_SHARED_START, SPECIAL_BITS
from synth.ptx.syntax import (
    SINK,
    Address,
    Group,
    Imm,
    Label,
    Operand,
    Reg,
    Scalar,
    Special,
    Sym,
    Variable,
)

_MOST_DIGITS = 20
_LINKED_LABEL = re.compile(r"L\d+")
_BUILT_IN: dict[str, Scalar] = {
    "_": SINK,
    "WARP_SZ": Imm(32),
    RESERVED_SHARED_START: Sym(RESERVED_SHARED),
}


class Refusal(Exception):
    """Why a statement cannot be linked. The linker adds where it is."""


@dataclass
class _Family:
    """Declared registers, each of which gets its own name when first used."""

    declared: Registers
    members: dict[str, Reg] = field(default_factory=dict)


type Scope = ChainMap[str, _Family | Targets | Group | Scalar]


class Names:
    """Names of the form that linking gives are kept, so linking twice changes nothing."""

    def __init__(self, module: Module, params: list[Variable]) -> None:
        self.module = module
        self.registers = RegisterPool()
        self.variables: dict[str, Variable] = {}
        self._spaces = {each.name: each.space for each in (*module.variables.values(), *params)}
        self._labels: set[str] = set()
        self._declared: dict[int, Variable] = {}
        self._serial = itertools.count()

    def _taken(self, name: str) -> bool:
        return name in self._spaces or name in self._labels

    def new_label(self, wanted: str = "") -> Label:
        while not _LINKED_LABEL.fullmatch(wanted) or self._taken(wanted):
            wanted = f"L{next(self._serial)}"
        self._labels.add(wanted)
        return Label(wanted)

    def new_variable(self, declared: Variable) -> Variable:
        name = declared.name
        while self._taken(name):
            name = f"{declared.name}_{next(self._serial)}"
        self.variables[name], self._spaces[name] = replace(declared, name=name), declared.space
        return self.variables[name]

    def space(self, variable: Sym) -> str | None:
        return self._spaces.get(variable.name)

    def declare(self, declared: Declaration, scope: Scope) -> None:
        if isinstance(declared, Registers):
            if declared.width > 1:
                numbers = [""] if declared.count is None else range(declared.count)
                for number in numbers:
                    parts = (self.registers.new(declared.bits) for _ in range(declared.width))
                    self.bind_vector(f"{declared.name}{number}", Group(tuple(parts)), scope)
            elif declared.count is not None:
                scope[f"{declared.name}<>"] = _Family(declared)
            else:
                kept = self.registers.keep(declared.name, declared.bits)
                scope[declared.name] = kept or _Family(declared)
            return
        if declared.space in ("global", "const"):
            raise Refusal(f"{declared.name}: a .{declared.space} in a function is not supported")
        # A function's variables exist once, however often it is inlined.
        if declared.space == "param" or id(declared) not in self._declared:
            self._declared[id(declared)] = self.new_variable(declared)
        scope[declared.name] = Sym(self._declared[id(declared)].name)

    def bind_vector(self, name: str, vector: Group, scope: Scope) -> None:
        """A vector register is as many plain ones."""
        scope[name] = vector
        for letters in ("xyzw", "rgba"):
            scope.update(zip((f"{name}.{each}" for each in letters), vector.items, strict=False))

    def operand(self, operand: Operand, scope: Scope) -> Operand:
        if isinstance(operand, Sym) and isinstance(vector := scope.get(operand.name), Group):
            return vector
        if isinstance(operand, Group):
            items = tuple(self.scalar(each, scope) for each in operand.items)
            return Group(items, operand.brackets)
        if isinstance(operand, Address):
            return Address(self.scalar(operand.base, scope), operand.offset)
        return self.scalar(operand, scope)

    def scalar(self, parsed: Scalar, scope: Scope) -> Scalar:
        if not isinstance(parsed, Sym | Reg):
            return parsed
        found = self.look_up(parsed.name, scope)
        if isinstance(parsed, Sym) and parsed.offset:
            if not isinstance(found, Sym):
                raise Refusal(f"the expression {parsed} is not supported")
            return Sym(found.name, parsed.offset)
        if isinstance(parsed, Reg) and parsed.negated:
            if not isinstance(found, Reg):
                raise Refusal(f"{parsed.name} is not a register")
            return Reg(found.name, negated=True)
        return found

    def look_up(self, name: str, scope: Scope) -> Scalar:
        stem = name.rstrip(string.digits)
        number = int(name[len(stem) :]) if 0 < len(name) - len(stem) < _MOST_DIGITS else None
        for names in scope.maps:
            found = names.get(name)
            family = names.get(f"{stem}<>") if number is not None and not found else None
            if number is not None and isinstance(family, _Family):
                found = family if number < (family.declared.count or 0) else None
            if isinstance(found, _Family):
                if name not in found.members:
                    found.members[name] = self.registers.new(found.declared.bits)
                return found.members[name]
            if isinstance(found, Group):
                raise Refusal(f"the vector register {name} cannot be used here")
            if found:
                return Sym(found.name) if isinstance(found, Targets) else found
        if name in SPECIAL_BITS:
            return Special(name)
        if name in self.module.variables:
            return Sym(name)
        if self.module.defines(name):
            return Imm(self.module.function_address(name))
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        raise Refusal(refused_register(name) or f"{name} is not declared, or is not supported")
