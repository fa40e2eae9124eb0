"""Basic blocks, reconvergence points and loops."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

lazy import networkx as nx

from synth.ptx.dominators import immediate_dominators
from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import Effect, effect

EXIT = -1
"""The node that follows every block in which threads end."""


@dataclass(eq=False)
class Loop:
    header: int
    blocks: frozenset[int]
    entries: list[tuple[int, int]]
    exits: list[tuple[int, int]]
    latches: list[int]
    parent: Loop | None = None
    children: list[Loop] = field(default_factory=list)


class Flow:
    """A kernel's control flow graph. A basic block is known by the pc of its first instruction."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        enders = (Effect.BRANCH, Effect.EXIT, Effect.TRAP)
        after = (pc + 1 for pc, at in enumerate(kernel.body) if effect(at) in enders)
        starts = sorted({0, len(kernel.body), *kernel.labels.values(), *after})
        self.blocks = {a: range(a, b) for a, b in pairwise(starts)}
        self.block_of = [start for start, pcs in self.blocks.items() for _ in pcs]
        self.graph: nx.DiGraph[int] = nx.DiGraph()
        self.graph.add_nodes_from([*self.blocks, EXIT])
        for start in self.blocks:
            self.graph.add_edges_from((start, to) for to in self.outcomes(start) if to is not None)

    def last(self, block: int) -> int:
        return self.blocks[block][-1]

    def outcomes(self, block: int) -> tuple[int | None, int | None]:
        """Where the lanes go that execute the block's last instruction, and those that don't."""
        pc = self.last(block)
        at = self.kernel.body[pc]
        otherwise = pc + 1 if at.guard else None
        match effect(at):
            case Effect.BRANCH:
                return self.kernel.target(pc), otherwise
            case Effect.EXIT:
                return EXIT, otherwise
            case Effect.TRAP:
                return None, otherwise
        return pc + 1, otherwise

    @cached_property
    def _post_dominators(self) -> dict[int, int]:
        return immediate_dominators(self.graph.reverse(copy=False), EXIT)

    def reconvergence(self, pc: int) -> int:
        """Where lanes that part at this branch meet again, or EXIT."""
        return self._post_dominators.get(self.block_of[pc], EXIT)

    @cached_property
    def _dominated(self) -> dict[int, range]:
        """Numbers the blocks, so that a block and those that it dominates are one range."""
        tree: nx.DiGraph[int] = nx.DiGraph()
        tree.add_node(0)
        tree.add_edges_from((a, b) for b, a in immediate_dominators(self.graph, 0).items())
        ranges: dict[int, range] = {}
        for number, block in enumerate(nx.dfs_postorder_nodes(tree, 0)):
            first = min((ranges[child].start for child in tree[block]), default=number)
            ranges[block] = range(first, number + 1)
        return ranges

    def dominates(self, first: int, block: int) -> bool:
        ranges = self._dominated
        return first == block or (block in ranges and ranges[block][-1] in ranges.get(first, ()))

    @cached_property
    def loops(self) -> list[Loop]:
        """The natural loops, each before those inside it."""
        order = {block: n for n, block in enumerate(nx.dfs_postorder_nodes(self.graph, 0))}
        latches: dict[int, list[int]] = {}
        for source, header in self.graph.edges:
            retreats = source in order and order[header] >= order[source]
            if retreats and self.dominates(header, source):
                latches.setdefault(header, []).append(source)
        reachable = set(order)
        loops = [self._loop(header, ends, reachable) for header, ends in latches.items()]
        loops.sort(key=lambda loop: (-len(loop.blocks), loop.header))
        innermost: dict[int, Loop] = {}
        for loop in loops:
            if parent := innermost.get(loop.header):
                loop.parent = parent
                parent.children.append(loop)
            innermost |= dict.fromkeys(loop.blocks, loop)
        return loops

    def _loop(self, header: int, latches: list[int], reachable: set[int]) -> Loop:
        blocks, pending = {header}, list(latches)
        while pending:
            if (block := pending.pop()) not in blocks and block in reachable:
                blocks.add(block)
                pending += self.graph.predecessors(block)
        entries = [(a, b) for a, b in self.graph.in_edges(header) if a not in blocks]
        exits = [(a, b) for a, b in self.graph.out_edges(sorted(blocks)) if b not in blocks]
        return Loop(header, frozenset(blocks), entries, exits, latches)

    @cached_property
    def innermost(self) -> dict[int, Loop]:
        """The innermost loop of each block that is in one."""
        return {block: loop for loop in self.loops for block in loop.blocks}

    def pcs(self, loop: Loop) -> list[int]:
        return [pc for block in sorted(loop.blocks) for pc in self.blocks[block]]
