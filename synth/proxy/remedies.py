"""Draws more inside a kernel that faults or does not end on drawn data, until it runs."""

from collections.abc import Iterator
from dataclasses import replace

import networkx as nx
import numpy as np

from synth.errors import KernelFault, SynthError
from synth.proxy.rewrite import Changes, Variant
from synth.proxy.rewrite.editor import ADDED
from synth.proxy.rewrite.fuel import has_other_cycles
from synth.proxy.specimen import Specimen


class UnrunnableError(SynthError):
    """A rewritten kernel fails, whatever is drawn."""


def window_of(specimen: Specimen, pc: int) -> float:
    """The fraction of its range that a block uses, judged by how far apart its reuses are."""
    access = next(each for each in specimen.stratum.accesses if each.pc == pc)
    reused = np.cumsum(access.reuse[:-1])
    if not access.reuse or reused[-1] < access.reuse[-1] or not reused[-1]:
        return 1.0
    extent = specimen.sample.steered_ranges.get(pc) or access
    distance = 1024 << int(np.searchsorted(reused, 0.75 * reused[-1]))
    return min(distance / max(extent.high - extent.low, 1), 1.0)


def make_safe(specimen: Specimen, variant: Variant, error: SynthError) -> None:
    """Draws what made a rewritten kernel fail, or raises if nothing more can be drawn."""
    pc = ADDED
    if isinstance(error, KernelFault) and 0 <= error.pc < len(variant.origins):
        pc = int(variant.origins[error.pc])
    safer = next((each for each in _remedies(specimen, pc) if each != specimen.draws), None)
    if safer is None:
        raise UnrunnableError(f"no proxy can be made, since a rewritten kernel fails: {error}")
    specimen.set_draws(safer)


def _remedies(specimen: Specimen, pc: int) -> Iterator[Changes]:
    """For a fault at this pc, or for any other failure. Each only adds, the gentlest first."""
    stratum, anatomy, draws = specimen.stratum, specimen.anatomy, specimen.draws
    undrawn = {each.pc for each in stratum.accesses} - {pc for pc, _ in draws.drawn_addresses}
    yield replace(draws, capped_loops=draws.capped_loops | anatomy.unbounded_loops)
    if pc in undrawn:
        drawn = {(each, window_of(specimen, each)) for each in _copies(specimen, pc) & undrawn}
        yield replace(draws, drawn_addresses=draws.drawn_addresses | drawn)
    if pc != ADDED:
        yield replace(draws, drawn_guards=draws.drawn_guards | _never_toward(specimen, pc))
    if has_other_cycles(anatomy.flow):
        yield replace(draws, limited_trips=True)
    loops = {header for header, loop in anatomy.loops.items() if anatomy.steered_exits(loop)}
    guards = {each.pc for each in stratum.guards if each.steered} - anatomy.exit_branches
    yield replace(draws, drawn_loops=draws.drawn_loops | loops)
    yield replace(draws, drawn_guards=draws.drawn_guards | guards)
    yield replace(draws, limited_trips=True)


def _copies(specimen: Specimen, pc: int) -> set[int]:
    """An access, and those like it that unrolling may have made. Each would fault in its turn."""
    body, accesses = specimen.anatomy.kernel.body, specimen.stratum.accesses
    own = next(each for each in accesses if each.pc == pc)
    alike = (each for each in accesses if body[each.pc].mnemonic == body[pc].mnemonic)
    return {pc} | {e.pc for e in alike if e.steered and e.low < own.high and own.low < e.high}


def _never_toward(specimen: Specimen, pc: int) -> set[int]:
    """If the original never executed this instruction, the guards that always kept it away."""
    flow, stratum = specimen.anatomy.flow, specimen.stratum
    one_way = {each.pc for each in stratum.guards if each.taken_threads in (0, each.threads)}
    ran, block = {each.pc for each in stratum.nodes}, flow.block_of[pc]
    if block in ran:
        return one_way & {pc}
    unseen = nx.ancestors(flow.graph.subgraph(flow.blocks.keys() - ran), block) | {block}
    return one_way & {flow.last(at) for each in unseen for at in flow.graph.predecessors(each)}
