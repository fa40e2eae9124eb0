"""The counts that the observer keeps for a launch, and their sum over launches."""

from typing import NamedTuple

import numpy as np

from synth.emulator.program import Program
from synth.jit import Array, compiled, inlined
from synth.profile.schema import REUSE_BUCKETS

# For each instruction.
WARPS, ACTIVE, EXECUTED, TAKEN_WARPS, DIVERGENT, DIVERGENT_TAKEN, VARIES_IN_BLOCK = range(7)

# For each memory access. OBSERVED has a column for each stride, REUSE for each bucket.
LANE, TRIP, BLOCK = range(3)
SECTORS, BANK_PASSES, FRESH, VARIES_IN_WARP, OBSERVED = range(5)
REUSE = OBSERVED + 3
CANDIDATE, VOTES = range(2)
LOW, HIGH = range(2)

# For each loop, three histograms.
BY_THREAD, BY_WARP, BY_BLOCK = range(3)
TRIP_BUCKETS = 160

# For each part of the grid.
GRID_PARTS = 16
BLOCKS, WORK, WORK_SQUARED = range(3)


_HIGHEST_ADDRESS = np.iinfo(np.int64).max
SITE = np.dtype(
    [
        ("counts", "i8", (REUSE + REUSE_BUCKETS,)),
        ("strides", "i8", (3, 2)),  # a majority vote for each stride
        ("extent", "i8", (2,)),
    ]
)


class Counters(NamedTuple):
    instructions: Array
    sites: Array
    """A record for each access. The properties are its fields."""
    trips: Array
    work: Array

    @classmethod
    def zeros(cls, program: Program) -> Counters:
        sites = np.zeros(np.count_nonzero(program.accesses), SITE)
        sites["extent"][:, LOW] = _HIGHEST_ADDRESS
        return cls(
            np.zeros((len(program.kernel.body), VARIES_IN_BLOCK + 1), np.int64),
            sites,
            np.zeros((len(program.flow.loops), 3, TRIP_BUCKETS, 2), np.int64),
            np.zeros((GRID_PARTS, 3)),
        )

    @property
    def accesses(self) -> Array:
        return self.sites["counts"]

    @property
    def strides(self) -> Array:
        return self.sites["strides"]

    @property
    def extents(self) -> Array:
        return self.sites["extent"]

    def add(self, other: Counters) -> None:
        np.add(self.instructions, other.instructions, out=self.instructions)
        np.add(self.trips, other.trips, out=self.trips)
        np.add(self.work, other.work, out=self.work)
        _add_sites(self.sites, other.sites)


@compiled
def _add_sites(sites: Array, others: Array) -> None:
    for index in range(len(sites)):
        site, other = sites[index], others[index]
        for column in range(REUSE + REUSE_BUCKETS):
            site.counts[column] += other.counts[column]
        site.extent[LOW] = min(site.extent[LOW], other.extent[LOW])
        site.extent[HIGH] = max(site.extent[HIGH], other.extent[HIGH])
        for kind in range(len(site.strides)):
            vote(site.strides[kind], other.strides[kind, CANDIDATE], other.strides[kind, VOTES])


@inlined
def vote(ballot: Array, candidate: int, votes: int) -> None:
    """Boyer and Moore's: votes for other candidates cancel those of the leader."""
    ballot[VOTES] += votes if ballot[CANDIDATE] == candidate else -votes
    if ballot[VOTES] < 0:
        ballot[CANDIDATE], ballot[VOTES] = candidate, -ballot[VOTES]
