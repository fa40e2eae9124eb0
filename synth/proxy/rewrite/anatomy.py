"""What the rewriter knows about a profiled kernel's code."""

import re
from functools import cached_property

import networkx as nx

from synth.profile.dfsg import typical
from synth.profile.schema import KernelProfile, Stratum
from synth.proxy.rewrite.induction import Induction
from synth.ptx.dataflow import Dataflow
from synth.ptx.flow import Flow, Loop
from synth.ptx.opcodes import Effect, effect
from synth.ptx.syntax import Imm

_NEGLIGIBLE_SHARE = 0.02
_BY_THREAD = re.compile(r"%(tid|lane|warpid)")


class Anatomy:
    def __init__(self, profile: KernelProfile) -> None:
        self.profile, self.kernel = profile, profile.code
        self.flow, self.dataflow = Flow(self.kernel), Dataflow(self.kernel)
        self.loops = {loop.header: loop for loop in self.flow.loops}
        self.inductions = {
            header: Induction(self.flow, self.dataflow, loop) for header, loop in self.loops.items()
        }

    def steered_exits(self, loop: Loop) -> list[int]:
        """The branches out of the loop that data decides."""
        pcs = dict.fromkeys(self.flow.last(source) for source, _ in loop.exits)
        guards = {pc: self.kernel.body[pc].guard for pc in pcs}
        return [pc for pc, guard in guards.items() if guard and guard.name in self.dataflow.tainted]

    @cached_property
    def exit_branches(self) -> set[int]:
        return {self.flow.last(source) for loop in self.flow.loops for source, _ in loop.exits}

    @cached_property
    def can_run_in_rounds(self) -> bool:
        """Whether all threads of a block meet every barrier, so that one may follow its end."""
        body, graph = self.kernel.body, self.flow.graph
        waits = {
            self.flow.block_of[pc] for pc, at in enumerate(body) if effect(at) == Effect.BARRIER
        }
        before_a_wait = waits.union(*(nx.ancestors(graph, each) for each in waits if each in graph))
        by_thread = (at for at in body if any(_BY_THREAD.match(str(each)) for each in at.sources))
        varying = self.dataflow.affected_by(name for at in by_thread for name in at.writes)
        for block in before_a_wait & set(graph):
            guard = body[self.flow.last(block)].guard
            parts = len({each in before_a_wait for each in graph.successors(block)}) > 1
            if parts and guard and guard.name in varying | self.dataflow.tainted:
                return False
        return True

    @cached_property
    def unbounded_loops(self) -> frozenset[int]:
        """Loops that only data can end. On drawn data they might never."""
        return frozenset(
            header
            for header, loop in self.loops.items()
            if self.steered_exits(loop) and not self.inductions[header].exit
        )

    @cached_property
    def spins(self) -> frozenset[int]:
        """Those of them that wait for other threads."""
        return frozenset(
            header
            for header in self.unbounded_loops
            if any(map(self._waits, self.flow.pcs(self.loops[header])))
        )

    def _waits(self, pc: int) -> bool:
        """A work queue keeps its own test, since drawn trips would run past the end of the work."""
        at = self.kernel.body[pc]
        counts = at.opcode == "atom" and not {"add", "inc", "dec"}.isdisjoint(at.modifiers)
        return self.dataflow.polls(pc) and not (counts and at.sources[-1] != Imm(0))

    def loops_to_cut(
        self, stratum: Stratum, counted_down: frozenset[int], least_trips: float
    ) -> dict[int, float]:
        """From each nest that matters, the level with the most trips; with their typical number."""
        trips = {each.header: typical(each.by_warp) for each in stratum.loops}
        work = {each.pc: each.warps * each.instructions for each in stratum.nodes}

        def best(loop: Loop) -> dict[int, float]:
            share = sum(work.get(each, 0) for each in loop.blocks) / stratum.warp_instructions
            if share < _NEGLIGIBLE_SHARE:
                return {}
            inner = {k: v for child in loop.children for k, v in best(child).items()}
            own = trips.get(loop.header, 0)
            can_cut = loop.header in counted_down or self.inductions[loop.header].exit
            if can_cut and own >= max([least_trips, *inner.values()]):
                return {loop.header: own}
            return inner

        outermost = (loop for loop in self.flow.loops if not loop.parent)
        return {header: count for loop in outermost for header, count in best(loop).items()}
