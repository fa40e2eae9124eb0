"""Which values steer a kernel, and which of those come from data.

Compilers emit PTX in which a register is one value, or one variable of a loop, so dependences
are followed by register and not by program point.
"""

from collections.abc import Iterable
from functools import cached_property

lazy import networkx as nx

from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import Effect, effect
from synth.ptx.special_registers import CLOCKS
from synth.ptx.syntax import Instruction, Reg

_ORDERED = frozenset({"volatile", "relaxed", "acquire", "cv", "cg"})
_ON_CHIP = {"shared": ("shared",), "local": ("local",), "generic": ("shared", "local")}


def address_register(at: Instruction) -> str | None:
    base = at.address.base if at.address else None
    return base.name if isinstance(base, Reg) else None


def yields_data(at: Instruction) -> bool:
    """Whether the result is something other than a function of ids and parameters."""
    if not at.writes:
        return False
    if at.space:
        return at.space != "param"
    reads_clock = any(str(each) in CLOCKS for each in at.sources)
    return reads_clock or effect(at) in (Effect.COLLECTIVE, Effect.BARRIER, Effect.PRINT)


class Dataflow:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.definitions: dict[str, list[int]] = {}
        # An edge runs from a value to each that is computed from it. The nodes are registers,
        # and the shared and local spaces, each taken as one value.
        self.graph: nx.DiGraph[str] = nx.DiGraph()
        self.graph.add_nodes_from([*kernel.registers, "%cc", "shared", "local"])
        for pc, at in enumerate(kernel.body):
            for name in at.writes:
                self.definitions.setdefault(name, []).append(pc)
                self.graph.add_edges_from((read, name) for read in at.reads)
            for space in _ON_CHIP.get(at.space or "", ()):
                self.graph.add_edges_from((space, name) for name in at.writes)
                stored = (each.name for each in at.sources if isinstance(each, Reg))
                self.graph.add_edges_from((name, space) for name in stored)

    def affected_by(self, registers: Iterable[str]) -> set[str]:
        return _closure(self.graph, registers)

    def needed_for(self, registers: Iterable[str]) -> set[str]:
        return _closure(self.graph.reverse(copy=False), registers)

    @cached_property
    def deciding(self) -> set[str]:
        """The registers on which a branch or a guard depends."""
        return self.needed_for(at.guard.name for at in self.kernel.body if at.guard)

    @cached_property
    def steering(self) -> set[str]:
        """The registers on which a branch, a guard or an address depends."""
        bases = (address_register(at) for at in self.kernel.body)
        return self.deciding | self.needed_for(filter(None, bases))

    @cached_property
    def tainted(self) -> set[str]:
        """The registers that depend on loaded data, on other threads or on a clock."""
        return self.affected_by(
            name for at in self.kernel.body if yields_data(at) for name in at.writes
        )

    def steers(self, pc: int) -> bool:
        at = self.kernel.body[pc]
        return not self.steering.isdisjoint(["shared"] if at.copied_to else at.writes)

    @cached_property
    def _fenced(self) -> bool:
        """These keep a compiler from hoisting a plain load out of a loop that waits on it."""
        return any(at.opcode in ("membar", "fence", "nanosleep") for at in self.kernel.body)

    def polls(self, pc: int) -> bool:
        """Whether a thread may wait here for another, or take work from others."""
        at = self.kernel.body[pc]
        ordered = (
            at.opcode.startswith("mbarrier")
            or not _ORDERED.isdisjoint(at.modifiers)
            or (
                self._fenced
                and at.space in ("global", "shared", "generic")
                and "nc" not in at.modifiers
            )
        )
        shared_state = effect(at) is Effect.ATOMIC or (effect(at) is Effect.LOAD and ordered)
        return shared_state and not self.deciding.isdisjoint(at.writes)


def _closure(graph: nx.DiGraph[str], sources: Iterable[str]) -> set[str]:
    layers = nx.bfs_layers(graph, list(set(sources)))
    return {node for layer in layers for node in layer}
