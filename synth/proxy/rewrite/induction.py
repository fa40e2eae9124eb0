"""Finds the loops whose trip count can be computed on entry."""

from dataclasses import dataclass

from synth.ptx.dataflow import Dataflow, yields_data
from synth.ptx.flow import Flow, Loop
from synth.ptx.syntax import Imm, Instruction, Reg, Scalar

type Sum = dict[str, int]
"""Coefficients of registers as they are on entry to the loop. The key "" is the constant."""

_ORDERS = {
    name: signs
    for names, signs in (
        ("eq", {0}),
        ("ne", {-1, 1}),
        ("lt lo", {-1}),
        ("le ls", {-1, 0}),
        ("gt hi", {1}),
        ("ge hs", {0, 1}),
    )
    for name in names.split()
}
"""The signs of the first source less the second for which each comparison holds."""


def combine(left: Sum, right: Sum, factor: int = 1) -> Sum:
    terms = {name: left.get(name, 0) + factor * right.get(name, 0) for name in left | right}
    return {name: coefficient for name, coefficient in terms.items() if coefficient}


@dataclass(frozen=True)
class CountedExit:
    edge: tuple[int, int]
    test: int
    """The pc of the comparison."""
    bound: int
    """Which of its sources stays the same."""
    distance: Sum
    """Over the step, and rounded toward zero, it is the number of trips after the first."""
    step: Sum


class Induction:
    def __init__(self, flow: Flow, dataflow: Dataflow, loop: Loop) -> None:
        self.flow, self.loop, self.body = flow, loop, flow.kernel.body
        self._everywhere = dataflow.definitions
        self.definitions: dict[str, list[int]] = {}
        for pc in flow.pcs(loop):
            for name in self.body[pc].writes:
                self.definitions.setdefault(name, []).append(pc)
        self._invariant: dict[str, bool] = {}
        self._results: dict[int, Sum | None] = {}
        exits = (self._counted(edge) for edge in loop.exits)
        self.exit = next(filter(None, exits), None)
        self.always_runs_out = len(loop.exits) == 1 and bool(
            self.exit and self.body[self.exit.test].writes[0] in self._guard_of(self.exit.edge)
        )
        """Whether the count is the loop's only way to end."""

    def _guard_of(self, edge: tuple[int, int]) -> tuple[str, ...]:
        return self.body[self.flow.last(edge[0])].reads

    def is_invariant(self, name: str) -> bool:
        """Compilers recompute some values in every trip, to save a register."""
        if name not in self._invariant:
            self._invariant[name] = name not in self.definitions
            if name in self.definitions and len(self._everywhere[name]) == 1:
                at = self.body[self.definitions[name][0]]
                pure = not at.guard and not yields_data(at) and at.opcode != "activemask"
                self._invariant[name] = pure and all(map(self.is_invariant, at.reads))
        return self._invariant[name]

    def _runs_every_trip(self, pc: int) -> bool:
        block = self.flow.block_of[pc]
        return self.flow.innermost[block] is self.loop and all(
            self.flow.dominates(block, latch) for latch in self.loop.latches
        )

    def _precedes(self, first: int, pc: int) -> bool:
        ours, theirs = self.flow.block_of[first], self.flow.block_of[pc]
        return first < pc if ours == theirs else self.flow.dominates(ours, theirs)

    def _sole_definition(self, name: str) -> int | None:
        pcs = self.definitions.get(name, [])
        plain = len(pcs) == 1 and not self.body[pcs[0]].guard and self._runs_every_trip(pcs[0])
        return pcs[0] if plain else None

    def _value(self, operand: Scalar, pc: int) -> Sum | None:
        """What the instruction at `pc` reads in the first trip."""
        if isinstance(operand, Imm):
            return combine({}, {"": operand.value})
        if not isinstance(operand, Reg):
            return None
        if self.is_invariant(operand.name):
            return {operand.name: 1}
        if (definition := self._sole_definition(operand.name)) is None:
            return None
        return self._result(definition) if self._precedes(definition, pc) else {operand.name: 1}

    def _result(self, pc: int) -> Sum | None:
        if pc not in self._results:
            at = self.body[pc]
            simple = at.opcode in ("mov", "add", "sub") and len(at.modifiers) == 1
            sources = [self._value(each, pc) for each in at.sources if simple]
            self._results[pc] = _linear(at, sources) if simple else None
        return self._results[pc]

    def step(self, name: str) -> Sum | None:
        """What the register gains in each trip, if that is the same in all."""
        definition = self._sole_definition(name)
        return self._change(None if definition is None else self._result(definition))

    def _change(self, value: Sum | None) -> Sum | None:
        if value is None:
            return None
        change: Sum = {}
        for name, coefficient in value.items():
            if name and not self.is_invariant(name):
                after = self._result(self.definitions[name][0])
                step = None if after is None else combine(after, {name: 1}, -1)
                if step is None or not all(map(self.is_invariant, step)):
                    return None
                change = combine(change, step, coefficient)
        return change

    def _counted(self, edge: tuple[int, int]) -> CountedExit | None:
        branch = self.flow.last(edge[0])
        guard = self.body[branch].guard
        if not guard or not self._runs_every_trip(branch):
            return None
        leaves_if_taken = self.flow.outcomes(edge[0])[0] == edge[1]
        tests = self._tests(guard.name, leaves_if_taken != guard.negated, branch)
        return next(filter(None, (self._counting(edge, *each) for each in tests)), None)

    def _tests(self, predicate: str, leaves_if: bool, reader: int) -> list[tuple[int, bool]]:
        """The comparisons that can each end the loop alone, and the results with which they do."""
        pc = self._sole_definition(predicate)
        if pc is None or not self._precedes(pc, reader):
            return []
        at = self.body[pc]
        if at.opcode == ("or" if leaves_if else "and"):
            parts = (each for each in at.sources if isinstance(each, Reg))
            return [t for p in parts for t in self._tests(p.name, leaves_if != p.negated, pc)]
        integers = at.opcode == "setp" and len(at.sources) == 2 and not at.types[0].is_float
        second = at.writes[0] != predicate
        return [(pc, leaves_if != second)] if integers else []

    def _counting(self, edge: tuple[int, int], test: int, leaves_if: bool) -> CountedExit | None:
        at = self.body[test]
        values = [self._value(each, test) for each in at.sources]
        for bound in (1, 0):
            fixed, moving = values[bound], values[1 - bound]
            step = self._change(moving)
            if fixed is not None and moving and step and all(map(self.is_invariant, fixed)):
                slack = _slack(at, leaves_if, bound, step)
                if slack is not None:
                    distance = combine(combine(fixed, moving, -1), slack)
                    return CountedExit(edge, test, bound, distance, step)
        return None


def _slack(test: Instruction, leaves_if: bool, bound: int, step: Sum) -> Sum | None:
    """What rounds the distance to whole trips; None if the loop goes on only at the bound.

    Threads that start apart but make the same trips must get the same count, or a cut would
    part them at a barrier or a shuffle.
    """
    going_on = next(_ORDERS[each] for each in test.modifiers if each in _ORDERS)
    if leaves_if:
        going_on = {-1, 0, 1} - going_on
    if going_on == {-1, 1}:
        return {}
    if going_on == {0}:
        return None
    return step if 0 in going_on else combine(step, {"": min(going_on)}, 1 if bound else -1)


def _linear(at: Instruction, sources: list[Sum | None]) -> Sum | None:
    first, last = sources[0], sources[-1]
    if first is None or last is None or len(at.destinations) != 1:
        return None
    if at.types[0].is_float or at.types[0].bits < 16:
        return None
    if at.opcode == "mov":
        return first if len(sources) == 1 else None
    return combine(first, last, -1 if at.opcode == "sub" else 1)
