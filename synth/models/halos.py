"""Loads that read one array at nearby offsets, as a stencil's do.

The profiler runs a block's warps in turn, so the row that reaches furthest ahead seems to miss. On
a GPU they run in step: every warp misses the row that it loads first, and the other rows are
missed only by the warps at the block's edges.
"""

from typing import NamedTuple

import numpy as np

from synth.gpus.granules import LINE_BYTES
from synth.jit import Array
from synth.models.accesses import Accesses
from synth.models.remembering import remembered
from synth.profile.schema import Stratum

type Stencil = list[Array]
"""For each of its rows, the loads of it. Both are in the order of the code."""


class Halos(NamedTuple):
    """For each memory instruction."""

    is_column: Array
    """Each warp misses the sector beside those that it has."""
    side: Array
    """The edge whose warps miss it: -1 or 1, or else 0."""


@remembered
def stencils_of(stratum: Stratum, accesses: Accesses) -> list[Stencil]:
    """A stencil's loads are in one basic block, with the same strides and much the same range."""
    nodes = np.searchsorted(sorted(each.pc for each in stratum.nodes), accesses.pcs, "right")
    is_load = ~(accesses.is_store | accesses.skips_l1 | accesses.is_local)
    is_dense = (accesses.lane_stride > 0) & (accesses.per_line >= 2)
    trip_strides, alike = np.nan_to_num(accesses.trip_stride), dict[object, list[int]]()
    for n in sorted(np.flatnonzero(is_load & is_dense).tolist(), key=accesses.low.item):
        alike.setdefault((nodes[n], accesses.lane_stride[n], trip_strides[n]), []).append(n)

    def split(loads: Array, apart: Array) -> list[Array]:
        return np.split(loads, np.flatnonzero(np.diff(accesses.low[loads]) > apart[:-1]) + 1)

    stencils = []
    for loads in map(np.array, alike.values()):
        for array in split(loads, accesses.extent[loads] / 2):
            rows = sorted(map(np.sort, split(array, np.full(len(array), LINE_BYTES))), key=min)
            # Where warps ask for the same data, as for a matrix product's columns, little is new.
            if len(rows) > 1 and 2 * accesses.fresh[array].sum() >= accesses.sectors[rows[0][0]]:
                stencils.append(rows)
    return stencils


def put_in_step(stencils: list[Stencil], accesses: Accesses, misses: Array, *parts: Array) -> Halos:
    """Moves misses, and these parts of them, among each stencil's loads. Their sums stay."""
    halos = Halos(np.zeros(len(misses), bool), np.zeros(len(misses)))
    for home, *others in stencils:
        every, sectors = np.concatenate([home, *others]), accesses.sectors
        # A request that starts within a sector takes one more, which the first load may lack.
        wanted = np.append(sectors[home[0]], sectors[home[1:]] - sectors[every].min())
        ahead = max(others, key=lambda row: misses[row].sum())
        had, spare = misses[home].sum(), misses[ahead].sum()
        moved = min(wanted.sum() - had, spare - min(misses[row].sum() for row in (home, *others)))
        if moved <= 0 or 2 * spare < sectors[ahead[0]]:
            continue
        misses[home] = wanted * (had + moved) / wanted.sum()
        misses[ahead] *= 1 - moved / spare
        halos.is_column[home[1:]] = True
        for row in others:
            if 2 * (total := misses[row].sum()) < sectors[row[0]]:
                misses[row] = total * (row == row[0])
                halos.side[row] = np.sign(accesses.low[row[0]] - accesses.low[home[0]])
        misses[every] = np.maximum(misses[every], 1e-9)
        for part in parts:
            part[every] = part[every].sum() * misses[every] / misses[every].sum()
    return halos
