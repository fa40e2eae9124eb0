"""Collects changes to a kernel by pc, and assembles the result."""

import itertools
from collections import Counter, defaultdict
from dataclasses import replace

from synth.ptx.flow import EXIT, Flow, Loop
from synth.ptx.kernel import Kernel, RegisterPool, assemble
from synth.ptx.portable import substitute
from synth.ptx.syntax import (
    Address,
    Instruction,
    Label,
    Operand,
    Reg,
    Sym,
    Variable,
    instruction,
)

ADDED = -1
"""The origin of an instruction that the original lacks."""


class Code(list[Instruction]):
    """Instructions being added at one place."""

    def __init__(self, registers: RegisterPool) -> None:
        super().__init__()
        self._registers = registers

    def compute(self, mnemonic: str, *sources: Operand | int, bits: int = 32) -> Reg:
        """Adds an instruction with a new register as its destination."""
        result = self._registers.new(bits)
        self.append(instruction(mnemonic, result, *sources))
        return result


class Editor:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.kernel = flow, flow.kernel
        self.registers = RegisterPool(self.kernel.registers)
        self.body = list(self.kernel.body)
        """Each instruction as it now stands. Assign to replace one."""
        self.prologue = Code(self.registers)
        self.before: dict[int, Code] = defaultdict(lambda: Code(self.registers))
        self.variables = list(self.kernel.variables)
        self.knobs: dict[str, Variable] = {}
        self._loaded: dict[str, Reg] = {}
        self._edges: dict[tuple[tuple[int, ...], int], Code] = defaultdict(
            lambda: Code(self.registers)
        )

    def knob_address(self, name: str, bits: int) -> Address:
        """A parameter that the proxy's host sets, after the original's own."""
        variable = Variable(f"synth_knob_{len(self.knobs)}", "param", bits // 8, bits // 8)
        return Address(Sym(self.knobs.setdefault(name, variable).name))

    def knob(self, name: str, bits: int = 32) -> Reg:
        if name not in self._loaded:
            address = self.knob_address(name, bits)
            self._loaded[name] = self.prologue.compute(f"ld.param.u{bits}", address, bits=bits)
        return self._loaded[name]

    def on_entry(self, loop: Loop) -> Code:
        sources = tuple(source for source, _ in loop.entries)
        return self._edges[sources, loop.header] if sources else self.prologue

    def on_edge(self, source: int, target: int) -> Code:
        """The edge must not be one that enters a loop with other ways in."""
        return Code(self.registers) if target == EXIT else self._edges[(source,), target]

    def finish(self) -> tuple[Kernel, list[int], Counter[str]]:
        """The kernel; each instruction's original pc; and the opcodes that were substituted."""
        after = self._route_edges()
        listing: list[tuple[Instruction | Label, int]] = [(each, ADDED) for each in self.prologue]
        pcs = itertools.count()
        for statement in self.kernel.statements():
            if isinstance(statement, Label):
                listing.append((statement, ADDED))
                continue
            pc = next(pcs)
            listing += [(each, ADDED) for each in self.before.get(pc, ())]
            listing.append((self.body[pc], pc))
            listing += [(each, ADDED) for each in after.get(pc, ())]

        statements: list[Instruction | Label] = []
        origins: list[int] = []
        substituted: Counter[str] = Counter()
        for statement, origin in listing:
            if isinstance(statement, Label):
                statements.append(statement)
                continue
            portable = substitute(statement, self.registers)
            if portable is not None:
                substituted[statement.mnemonic] += 1
            parts = [statement] if portable is None else portable
            statements += parts
            # The part that stands for the whole is the one that accesses memory, or else the last.
            acting = next((each for each in parts if each.space), parts[-1])
            origins += [origin if each is acting else ADDED for each in parts]
        params = (*self.kernel.params, *self.knobs.values())
        kernel = assemble(self.kernel.name, params, self.variables, self.registers, statements)
        return kernel, origins + [ADDED] * (len(kernel.body) - len(origins)), substituted

    def _route_edges(self) -> dict[int, list[Instruction | Label]]:
        """Puts each edge's code just before its target, where only its sources reach it."""
        after: dict[int, list[Instruction | Label]] = defaultdict(list)
        names = {pc: name for name, pc in self.kernel.labels.items()}
        # Code that is fallen into must come first, since the rest is jumped over.
        edges = sorted(self._edges.items(), key=lambda edge: not self._falls_along(*edge[0]))
        for number, ((sources, target), code) in enumerate(edges):
            if not code:
                continue
            label = Label(f"Edge{number}")
            for pc in map(self.flow.last, sources):
                if self.body[pc].opcode == "bra" and self.kernel.target(pc) == target:
                    self.body[pc] = replace(self.body[pc], operands=(Sym(label.name),))
            others = tuple(set(self.flow.blocks) - set(sources))
            if after[target - 1] or self._falls_along(others, target):
                after[target - 1].append(instruction("bra.uni", Sym(names[target])))
            after[target - 1] += [label, *code]
        return after

    def _falls_along(self, sources: tuple[int, ...], target: int) -> bool:
        last = self.kernel.body[target - 1]
        continues = bool(last.guard) or last.opcode not in ("bra", "ret", "exit")
        return continues and self.flow.block_of[target - 1] in sources
