"""Turns a stratum's counters into its stored form."""

import math

import numpy as np

from synth.emulator.program import Program
from synth.gpus.granules import SECTOR_BYTES
from synth.jit import Array
from synth.profile import counters as c
from synth.profile import reuse
from synth.profile.counters import Counters
from synth.profile.schema import Access, Edge, Guard, Histogram, Node, Trips, Uniformity, Variation
from synth.profile.watchlist import address_is_steered, guard_is_steered

_WIDEST_FIRST: tuple[Uniformity, ...] = ("launch", "block", "warp", "thread")


class Summary:
    def __init__(self, program: Program, counters: Counters) -> None:
        self.program, self.counters = program, counters
        self.counts: list[list[int]] = counters.instructions.tolist()

    def total(self, column: int) -> int:
        return int(self.counters.instructions[:, column].sum())

    def nodes(self) -> tuple[Node, ...]:
        return tuple(
            Node(pc=pc, instructions=len(pcs), warps=row[c.WARPS], threads=row[c.ACTIVE])
            for pc, pcs in self.program.flow.blocks.items()
            if (row := self.counts[pc])[c.WARPS]
        )

    def edges(self) -> tuple[Edge, ...]:
        flow, edges = self.program.flow, []
        for source in flow.blocks:
            row = self.counts[flow.last(source)]
            taken, passed = flow.outcomes(source)
            whole_warps = row[c.TAKEN_WARPS] - row[c.DIVERGENT]
            traffic = {passed: (row[c.WARPS] - whole_warps, row[c.ACTIVE] - row[c.EXECUTED])}
            traffic[taken] = row[c.TAKEN_WARPS], row[c.EXECUTED]
            if taken == passed:
                traffic[taken] = row[c.WARPS], row[c.ACTIVE]
            edges += [
                Edge(source=source, target=target, warps=warps, threads=threads)
                for target, (warps, threads) in traffic.items()
                if target is not None and threads
            ]
        return tuple(edges)

    def guards(self) -> tuple[Guard, ...]:
        return tuple(
            Guard(
                pc=pc,
                warps=row[c.WARPS],
                threads=row[c.ACTIVE],
                taken_threads=row[c.EXECUTED],
                taken_warps=row[c.TAKEN_WARPS],
                divergent_warps=row[c.DIVERGENT],
                divergent_taken_threads=row[c.DIVERGENT_TAKEN],
                steered=self._guard_scope(pc),
            )
            for pc, row in enumerate(self.counts)
            if row[c.WARPS] and self.program.kernel.body[pc].guard
        )

    def _guard_scope(self, pc: int) -> Uniformity | None:
        if not guard_is_steered(self.program.dataflow, pc):
            return None
        row = self.counts[pc]
        return _scope(row[c.DIVERGENT], row[c.VARIES_IN_BLOCK], 0 < row[c.EXECUTED] < row[c.ACTIVE])

    def loops(self) -> tuple[Trips, ...]:
        flow, loops = self.program.flow, []
        for loop, tallies in zip(flow.loops, self.counters.trips, strict=True):
            by_thread, by_warp, by_block = map(_histogram, tallies)
            if not by_warp:
                continue
            # An exit test goes both ways in every loop, so the launch's scope is the trips'.
            scopes = {self._guard_scope(flow.last(source)) for source, _ in loop.exits}
            steered = next((each for each in reversed(_WIDEST_FIRST) if each in scopes), None)
            if steered == "block" and len(by_thread) == 1:
                steered = "launch"
            loops.append(
                Trips(
                    header=loop.header,
                    by_thread=by_thread,
                    by_warp=by_warp,
                    by_block=by_block,
                    steered=steered,
                )
            )
        return tuple(sorted(loops, key=lambda each: each.header))

    def accesses(self) -> tuple[Access, ...]:
        pcs = np.flatnonzero(self.program.accesses).tolist()
        ran = [(site, pc) for site, pc in enumerate(pcs) if self.counts[pc][c.TAKEN_WARPS]]
        return tuple(self._access(*each) for each in ran)

    def _access(self, site: int, pc: int) -> Access:
        row, counts = self.counts[pc], self.counters.accesses[site].tolist()
        low, high = self.counters.extents[site].tolist()
        lane, trip, block = (
            stride if 0 < counts[c.OBSERVED + kind] <= 2 * votes else None
            for kind, (stride, votes) in enumerate(self.counters.strides[site].tolist())
        )
        moves = high - low > self.program.kernel.body[pc].access_bytes
        scope = _scope(counts[c.VARIES_IN_WARP], row[c.VARIES_IN_BLOCK], moves)
        return Access(
            pc=pc,
            requests=row[c.TAKEN_WARPS],
            threads=row[c.EXECUTED],
            sectors=counts[c.SECTORS],
            bank_passes=counts[c.BANK_PASSES],
            lane_stride=lane,
            trip_stride=trip,
            block_stride=block,
            low=max(low, 0),
            high=high,
            footprint_bytes=counts[c.FRESH] * reuse.SAMPLING * SECTOR_BYTES,
            reuse=tuple(counts[c.REUSE :]) if counts[c.SECTORS] else (),
            steered=scope if address_is_steered(self.program.dataflow, pc) else None,
        )

    def block_work(self) -> Variation:
        parts = self.counters.work
        blocks, work, squares = parts.sum(axis=0).tolist()
        return Variation(
            mean=round(work / blocks, 2),
            deviation=round(math.sqrt(max(squares / blocks - (work / blocks) ** 2, 0)), 2),
            by_position=tuple(
                round(total / count, 2) for count, total, _ in parts.tolist() if count
            ),
        )


def _scope(varies_in_warp: int, varies_in_block: int, varies: bool) -> Uniformity:
    if varies_in_warp:
        return "thread"
    if not varies:
        return "launch"
    return "warp" if varies_in_block else "block"


def _histogram(tallies: Array) -> Histogram:
    return tuple((count, total) for count, total in tallies.tolist() if count)
