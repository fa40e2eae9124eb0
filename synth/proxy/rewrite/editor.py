"""Collects changes to a kernel by pc, and assembles the result."""

import itertools
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from synth.gpus.machine import Units
from synth.ptx.flow import EXIT, Flow, Loop
from synth.ptx.kernel import Kernel, RegisterPool, assemble
from synth.ptx.portable import Target, substitutes
from synth.ptx.portable.replacement import Speeds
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

_START = -2
"""Stands for a block before the first."""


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


class _Stop(NamedTuple):
    """Code that runs on the way from some blocks to one other."""

    sources: tuple[int, ...]
    code: Code
    enters_loop: bool = False


def _speeds(units: Units) -> Speeds:
    return Speeds(
        units.tensor.interval / units.fp64.mad.interval,
        *(each.latency for each in (units.shuffle, units.integer.mad, units.integer.div)),
    )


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
        self._edges: dict[tuple[int, int], Code] = defaultdict(lambda: Code(self.registers))
        self._entries: dict[int, Code] = defaultdict(lambda: Code(self.registers))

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
        return self._entries[loop.header]

    def on_edge(self, source: int, target: int) -> Code:
        """If the edge enters a loop, this runs before the code of `on_entry`."""
        return Code(self.registers) if target == EXIT else self._edges[source, target]

    def finish(
        self, target: Target = "stock", units: Units | None = None
    ) -> tuple[Kernel, list[int], Counter[str]]:
        """The kernel; each instruction's original pc; and the opcodes that were substituted.

        Substitutes suit the units. Without them, they suit an RTX 2060.
        """
        routed = self._route_edges()
        listing: list[tuple[Instruction | Label, int]] = [(each, ADDED) for each in self.prologue]
        listing += [(each, ADDED) for each in routed.get(0, ())]
        pcs = itertools.count()
        for statement in self.kernel.statements():
            if isinstance(statement, Label):
                listing.append((statement, ADDED))
                continue
            pc = next(pcs)
            listing += [(each, ADDED) for each in self.before.get(pc, ())]
            listing.append((self.body[pc], pc))
            listing += [(each, ADDED) for each in routed.get(pc + 1, ())]

        listed = [each for each, _ in listing]
        opening, replacements = substitutes(
            listed, self.registers, target, _speeds(units) if units else None
        )
        statements: list[Instruction | Label] = [*opening]
        origins = [ADDED] * len(opening)
        substituted: Counter[str] = Counter()
        for (statement, origin), portable in zip(listing, replacements, strict=True):
            if isinstance(statement, Label):
                statements.append(statement)
                continue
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
        """By target, the code of the edges into it. It goes just before the target's label."""
        names = {pc: name for name, pc in self.kernel.labels.items()}
        routed: dict[int, list[Instruction | Label]] = {}
        for target in sorted({target for _, target in self._edges} | self._entries.keys()):
            stops = self._stops(target)
            if not stops:
                continue
            arrival = self._falls_into(target)
            # What is fallen into comes first, so that it needs no jump.
            stops.sort(key=lambda stop: (stop.enters_loop, arrival not in stop.sources))
            labels = [f"Edge{target}_{n}" for n in range(len(stops))]
            labels.append(names.get(target, ""))

            for source in self.flow.graph.predecessors(target):
                pc = self.flow.last(source)
                if self.body[pc].opcode == "bra" and self.kernel.target(pc) == target:
                    label = labels[_next_stop(stops, source, 0)]
                    self.body[pc] = replace(self.body[pc], operands=(Sym(label),))
            code = routed[target] = []
            for index, origin in enumerate([arrival, *(stop.sources[0] for stop in stops)]):
                if index:
                    code += [Label(labels[index - 1]), *stops[index - 1].code]
                if origin is not None and (to := _next_stop(stops, origin, index)) != index:
                    code.append(instruction("bra.uni", Sym(labels[to])))
        return routed

    def _stops(self, target: int) -> list[_Stop]:
        stops = [
            _Stop((source,), code) for (source, to), code in self._edges.items() if to == target
        ]
        if target in self._entries:
            loop = self.flow.innermost[target]
            sources = tuple(source for source, _ in loop.entries) or (_START,)
            stops.append(_Stop(sources, self._entries[target], enters_loop=True))
        return [each for each in stops if each.code]

    def _falls_into(self, target: int) -> int | None:
        """The block that reaches the target without a jump."""
        if not target:
            return _START
        last = self.kernel.body[target - 1]
        continues = bool(last.guard) or last.opcode not in ("bra", "ret", "exit", "trap")
        return self.flow.block_of[target - 1] if continues else None


def _next_stop(stops: list[_Stop], source: int, start: int) -> int:
    """Where threads from this block go next. The index past the last stop is the target."""
    return next((n for n in range(start, len(stops)) if source in stops[n].sources), len(stops))
