"""The DFSG as a list of steps, from which any number of warps' paths can be drawn.

A region is the kernel, or one trip of a loop. Each pass of a warp through a region draws a number
in [0, 1), and each step owns an interval as long as its frequency there. The two sides of a branch
take the two ends of its interval, and overlap where it diverges.
"""

import math

import numpy as np
lazy import networkx as nx

from synth.gpus.granules import WARP_SIZE
from synth.jit import Array
from synth.models.code import Code
from synth.models.remembering import remembered
from synth.profile.schema import Histogram, Stratum
from synth.ptx.flow import Loop

QUANTILES = 32

STEP = np.dtype(
    [
        ("first", "i8"),  # the pcs of a basic block
        ("end", "i8"),
        ("after", "i8"),  # for a loop, the step after its last; else 0
        ("depth", "i8"),  # of the loops around it, and a loop's own
        ("is_collective", "i8"),  # it holds a barrier, so a block's warps decide alike
        ("start", "f8"),
        ("frequency", "f8"),
        ("mean_trips", "f8"),
        ("trips", "f8", (QUANTILES,)),
    ]
)

_LEAST_CYCLE = 4
"""A block that runs this often in one pass lies on a cycle that is no natural loop."""


@remembered
def _ranks(code: Code) -> dict[int, int]:
    """An order in which each block follows those that lead to it, loops apart."""
    order = nx.dfs_postorder_nodes(code.flow.graph, 0)
    return {block: -rank for rank, block in enumerate(order)}


class Outline:
    def __init__(self, stratum: Stratum, code: Code) -> None:
        self._code, self._rows = code, list[tuple[object, ...]]()
        self._warps = {node.pc: node.warps for node in stratum.nodes if node.warps}
        self._trips = {loop.header: loop.by_warp for loop in stratum.loops}
        self._edges: dict[int, list[tuple[int, int]]] = {}
        for edge in stratum.edges:
            self._edges.setdefault(edge.source, []).append((edge.target, edge.warps))
        self._members: dict[Loop | None, list[int]] = {}
        for block in sorted(self._warps, key=lambda each: _ranks(code).get(each, 0)):
            loop = code.flow.innermost.get(block)
            self._members.setdefault(loop, []).append(block)
            if loop and loop.header == block:
                self._members.setdefault(loop.parent, []).append(block)
        warps = stratum.blocks * -(-math.prod(stratum.samples[0].call.block) // WARP_SIZE)
        self._add_region(None, warps, 0)
        self.steps = np.array(self._rows, STEP)
        self.depth = int(self.steps["depth"].max())

    def _add_region(self, region: Loop | None, passes: float, depth: int) -> None:
        flow, starts = self._code.flow, dict[int, float]()
        for block in self._members[region]:
            start, loop = starts.get(block, 0.0), flow.innermost.get(block)
            if loop and loop is not region:
                histogram = self._trips.get(block) or ((self._warps[block],) * 2,)
                entries = sum(count for count, _ in histogram)
                row = len(self._rows)
                self._rows.append(())
                self._add_region(loop, self._warps[block], depth + 1)
                trips = _quantiles(histogram, self._warps[block] / entries)
                self._close_loop(row, flow.pcs(loop), depth + 1, start, entries / passes, trips)
                for _, target in loop.exits:
                    starts[target] = min(starts.get(target, start), start)
                continue
            frequency = self._warps[block] / passes
            self._add_block(flow.blocks[block], depth, start, frequency)
            for side, (target, warps) in enumerate(self._edges.get(block, ())):
                own = start + side * (frequency - warps / passes)
                starts[target] = min(starts.get(target, own), own)

    def _add_block(self, pcs: range, depth: int, start: float, frequency: float) -> None:
        if frequency < _LEAST_CYCLE:
            collective = self._code.is_barrier[pcs.start : pcs.stop].any()
            self._rows.append((pcs.start, pcs.stop, 0, depth, collective, start, frequency, 0, 0))
            return
        self._rows.append(())
        self._add_block(pcs, depth + 1, 0, 1)
        trips = np.full(QUANTILES, frequency)
        self._close_loop(len(self._rows) - 2, list(pcs), depth + 1, 0, 1, trips)

    def _close_loop(
        self, row: int, pcs: list[int], depth: int, start: float, frequency: float, trips: Array
    ) -> None:
        after, collective = len(self._rows), self._code.is_barrier[pcs].any()
        self._rows[row] = 0, 0, after, depth, collective, start, frequency, trips.mean(), trips


def _quantiles(histogram: Histogram, mean: float) -> Array:
    """The mean of each equal part of the distribution, which keeps a rare long loop's weight."""
    counts, totals = np.array([(0, 0), *histogram], float).cumsum(axis=0).T
    parts = np.diff(np.interp(np.linspace(0, counts[-1], QUANTILES + 1), counts, totals))
    return np.asarray(parts * mean / parts.mean() if totals[-1] else parts + mean)


@remembered
def outline_of(stratum: Stratum, code: Code) -> Outline:
    return Outline(stratum, code)
