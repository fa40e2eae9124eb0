"""One rewriting of a kernel, for one sampled launch."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from synth.gpus.machine import Units
from synth.jit import Array
from synth.profile.schema import Call, Range, Stratum
from synth.proxy.rewrite.addresses import draw_address
from synth.proxy.rewrite.anatomy import Anatomy
from synth.proxy.rewrite.blocks import sample_blocks
from synth.proxy.rewrite.countdown import cap_trips, draw_trips
from synth.proxy.rewrite.draws import ADDRESS, Draws
from synth.proxy.rewrite.editor import ADDED, Editor
from synth.proxy.rewrite.fuel import limit_trips
from synth.proxy.rewrite.guards import draw_guard
from synth.proxy.rewrite.one_sm import OneSm
from synth.proxy.rewrite.stagger import Stagger
from synth.proxy.rewrite.trips import cut_trips
from synth.ptx.flow import Loop
from synth.ptx.kernel import Kernel
from synth.ptx.portable import Target, guard_divisor
from synth.ptx.syntax import Address, Operand, Sym, instruction


@dataclass(frozen=True)
class Changes:
    drawn_guards: frozenset[int] = frozenset()
    drawn_loops: frozenset[int] = frozenset()
    capped_loops: frozenset[int] = frozenset()
    drawn_addresses: frozenset[tuple[int, float]] = frozenset()
    """Each pc, with the fraction of its range that one block draws from."""
    limited_trips: bool = False
    cut_loops: frozenset[int] = frozenset()
    sampled: bool = False
    spread: bool = False
    one_sm: bool = False
    staggered: bool = False


@dataclass(frozen=True, eq=False)
class Variant:
    kernel: Kernel
    origins: Array
    """For each instruction, its pc in the original, or ADDED."""
    knobs: dict[str, int]
    """The offsets of the parameters that were added."""
    substituted: Counter[str]
    original_length: int

    def by_original_pc(self, by_pc: Array) -> Array:
        """A count for each of its instructions, as one for each of the original's."""
        kept = np.flatnonzero(self.origins[: len(by_pc)] != ADDED)
        return np.bincount(self.origins[kept], by_pc[kept], self.original_length)


def rewrite(
    anatomy: Anatomy,
    call: Call,
    stratum: Stratum | None,
    changes: Changes,
    target: Target = "stock",
    units: Units | None = None,
) -> Variant:
    """`stratum` gives the statistics for draws, and is not needed without them."""
    editor = Editor(anatomy.flow)
    _move_globals_to_arena(editor, call)
    if changes.sampled:
        sample_blocks(editor, call.grid, changes.spread)
    counted_down = {
        header
        for header in changes.drawn_loops | changes.capped_loops
        if stratum and _ways_out(anatomy, stratum, anatomy.loops[header])
    }
    for header in sorted(changes.cut_loops - counted_down):
        if anatomy.inductions[header].exit:
            cut_trips(editor, anatomy.inductions[header])
    _guard_divisors(editor, anatomy)
    if stratum:
        _draw(Draws(editor, call), anatomy, stratum, changes)
    one_sm = OneSm(editor, anatomy.can_run_in_rounds) if changes.one_sm else None
    stagger = Stagger(editor) if changes.staggered else None
    kernel, origins, substituted = editor.finish(target, units)
    if stagger:
        kernel, origins = stagger.delay(kernel, origins)
    if one_sm:
        kernel, origins = one_sm.confine(kernel, origins)
    knobs = {name: kernel.symbols[each.name].offset for name, each in editor.knobs.items()}
    return Variant(kernel, np.array(origins), knobs, substituted, len(anatomy.kernel.body))


def _draw(draws: Draws, anatomy: Anatomy, stratum: Stratum, changes: Changes) -> None:
    guards = {each.pc: each for each in stratum.guards}
    trips = {each.header: each for each in stratum.loops}
    accesses = {each.pc: each for each in stratum.accesses}
    if changes.limited_trips:
        limit_trips(draws.editor, stratum)
    for pc in sorted(changes.drawn_guards):
        draw_guard(draws, guards[pc])
    for header in sorted(changes.drawn_loops | changes.capped_loops):
        loop, cut = anatomy.loops[header], header in changes.cut_loops
        exits = _ways_out(anatomy, stratum, loop)
        if header in changes.drawn_loops:
            shut = [pc for pc in anatomy.steered_exits(loop) if pc not in exits]
            draw_trips(draws, loop, trips.get(header), exits, shut, cut)
        else:
            cap_trips(draws, loop, trips.get(header), exits, cut)
    for pc, window in sorted(changes.drawn_addresses):
        seen = accesses[pc]
        extent = stratum.samples[0].steered_ranges.get(pc) or Range(low=seen.low, high=seen.high)
        draw_address(draws, pc, seen, extent, window)


def _guard_divisors(editor: Editor, anatomy: Anatomy) -> None:
    """The proxy's memory is mostly zeros, and an integer division by zero kills GPGPU-Sim."""
    for pc, at in enumerate(editor.body):
        loaded = bool(at.sources) and str(at.sources[-1]) in anatomy.dataflow.tainted
        if loaded and (guarded := guard_divisor(at, editor.registers)):
            editor.before[pc] += guarded[:-1]
            editor.body[pc] = guarded[-1]


def _ways_out(anatomy: Anatomy, stratum: Stratum, loop: Loop) -> list[int]:
    """The steered exits, busiest first. One that no thread took may lead to a failed assertion."""
    leaving: Counter[int] = Counter()
    for edge in stratum.edges:
        if (edge.source, edge.target) in loop.exits:
            leaving[anatomy.flow.last(edge.source)] += edge.threads
    used = [pc for pc in anatomy.steered_exits(loop) if leaving[pc] or not leaving]
    return sorted(used, key=lambda pc: -leaving[pc])


def _move_globals_to_arena(editor: Editor, call: Call) -> None:
    """A global variable becomes a pointer parameter, so that the host can warm and fill it."""
    moved = {each.name for each in editor.variables if each.space == "global"}
    editor.variables = [each for each in editor.variables if each.name not in moved]
    addresses = {each.symbol: each.address for each in call.buffers}

    def knob(symbol: Sym) -> str:
        return f"{ADDRESS}{addresses[symbol.name] + symbol.offset}"

    def relocated(operand: Operand) -> Operand:
        symbol = operand.base if isinstance(operand, Address) else operand
        if not isinstance(symbol, Sym) or symbol.name not in moved:
            return operand
        pointer = editor.knob(knob(symbol), 64)
        return replace(operand, base=pointer) if isinstance(operand, Address) else pointer

    for pc, at in enumerate(editor.body):
        source = at.sources[0] if at.opcode == "mov" else None
        if isinstance(source, Sym) and source.name in moved:
            address = editor.knob_address(knob(source), 64)
            editor.body[pc] = instruction("ld.param.u64", at.operands[0], address, guard=at.guard)
        elif moved and at.opcode != "bra":
            editor.body[pc] = replace(at, operands=tuple(map(relocated, at.operands)))
