"""Notices when a launch goes round in circles."""

import hashlib
from functools import cached_property

import numpy as np
lazy import networkx as nx

from synth.emulator.launch import Launch
from synth.emulator.state import DONE, LANES, PC
from synth.errors import DeadlockError
from synth.jit import Array
from synth.ptx.flow import EXIT

MAX_WARP_INSTRUCTIONS = 1 << 36
"""For one warp, while no block ends. A GPU would take minutes over as many."""

_ENDLESS = -1
_CONFIRMATIONS = 3
_REMEMBERED = 1 << 16


class Watchdog:
    """A launch is stuck when a warp is in code with no way out; or when every warp is where it has
    been before, and memory either stays the same or decides nothing.

    Only registers that steer count, so a spin that also counts its turns is still found.
    """

    def __init__(self, launch: Launch, warps: Array, registers: Array, *on_chip: Array) -> None:
        self.launch, self.warps, self.registers, self.on_chip = launch, warps, registers, on_chip
        self.blocks_finished = -1
        self.clocks = warps["clock"].copy()
        self.seen: set[int] = set()
        self.memory = b""
        self.repeats = self.total = 0

    def stuck(self, blocks_finished: int) -> bool:
        if blocks_finished != self.blocks_finished:
            self.blocks_finished, self.repeats = blocks_finished, 0
            self.clocks = self.warps["clock"].copy()
            self.seen.clear()
            return False
        if not self._has_run():
            return False
        running = np.flatnonzero(self.warps["state"] != DONE)
        pcs = self.warps["paths"][running, self.warps["path"][running], PC]
        regions = self._regions.take(pcs, mode="clip")
        if (regions == _ENDLESS).any():
            return True
        if len(self.seen) > _REMEMBERED:
            self.seen.clear()
        if not self._all_repeat(running, regions):
            self.repeats = 0
            return False
        self.repeats += 1
        if self._data_decides and (memory := self._digest()) != self.memory:
            # What the warps did while memory differed says nothing about a cycle.
            self.memory, self.repeats = memory, 0
            self.seen.clear()
        return self.repeats >= _CONFIRMATIONS

    def _has_run(self) -> bool:
        """Whether the warps have had their turn since the last look. Raises past the limit."""
        spent = self.warps["clock"] - self.clocks
        if spent.max() > MAX_WARP_INSTRUCTIONS:
            place = self.launch.program.kernel.describe(int(self.warps["pc"][spent.argmax()]))
            raise DeadlockError(
                f"{place}: a warp has run over {MAX_WARP_INSTRUCTIONS:,} instructions, so the "
                "kernel is taken never to end"
            )
        before, self.total = self.total, int(self.warps["clock"].sum())
        return self.total != before

    def _digest(self) -> bytes:
        on_chip = (hashlib.sha256(each.data).digest() for each in self.on_chip if each.size)
        return self.launch.site.memory.digest() + b"".join(on_chip)

    @cached_property
    def _regions(self) -> Array:
        """For each pc, a number that only its cycles share; or _ENDLESS, with no way out."""
        flow = self.launch.program.flow
        graph = nx.condensation(flow.graph)
        region_of = graph.graph["mapping"]
        # A trap has no successor, and a guarded one has only its other side.
        traps = (each for each in flow.blocks if flow.outcomes(each)[0] is None)
        ends = {region_of[each] for each in (EXIT, *traps)}
        ending = {each for layer in nx.bfs_layers(graph.reverse(), list(ends)) for each in layer}
        regions = (region_of[each] for each in flow.block_of)
        return np.array([each if each in ending else _ENDLESS for each in regions])

    @cached_property
    def _data_decides(self) -> bool:
        dataflow = self.launch.program.dataflow
        return not dataflow.deciding.isdisjoint(dataflow.tainted)

    @cached_property
    def _watched(self) -> Array:
        """Which bytes of a warp's registers make its state."""
        program, dataflow = self.launch.program, self.launch.program.dataflow
        names = dataflow.steering if self._data_decides else dataflow.deciding
        watched = np.zeros(program.register_bytes, bool)
        for name in names & program.offsets.keys():
            start = program.offsets[name]
            watched[start : start + program.widths[name] * LANES // 8] = True
        return watched

    def _all_repeat(self, running: Array, regions: Array) -> bool:
        fresh = repeated = 0
        for index, region in zip(running, regions, strict=True):
            state = hash((index, region, self.registers[index].compress(self._watched).tobytes()))
            repeated += state in self.seen
            fresh += state not in self.seen
            self.seen.add(state)
            # A launch that is making progress shows it at once, so don't look at every warp.
            if fresh > 8 + 4 * repeated:
                break
        return not fresh
