"""Ends a loop that data steered by counting its trips down."""

import math

from synth.profile.dfsg import extremes, mean
from synth.profile.schema import Trips
from synth.proxy.rewrite.draws import BLOCK, WARP, Draws
from synth.proxy.rewrite.editor import Code
from synth.proxy.rewrite.trips import DROP
from synth.ptx.flow import Loop
from synth.ptx.syntax import Reg, instruction


def cap_trips(draws: Draws, loop: Loop, seen: Trips | None, exits: list[int], cut: bool) -> None:
    """Lets data end a loop, but no later than it ever did in the original."""
    most = math.ceil(extremes(seen.by_thread)[1]) if seen else 1
    left = _count_down(draws, loop, draws.editor.on_entry(loop).compute("mov.u32", most), cut)
    for pc in [pc for pc in exits if _every_trip_meets(draws, loop, pc)][-1:] or exits:
        guard, code = draws.editor.body[pc].guard, draws.editor.before[pc]
        assert guard
        means_leave = _stays_if_taken(draws, loop, pc) == guard.negated
        test, join = ("setp.le.s32", "or.pred") if means_leave else ("setp.gt.s32", "and.pred")
        both = code.compute(join, Reg(guard.name), code.compute(test, left, 0, bits=1), bits=1)
        draws.set_guard(pc, Reg(both.name, guard.negated))


def draw_trips(
    draws: Draws, loop: Loop, seen: Trips | None, exits: list[int], shut: list[int], cut: bool
) -> None:
    """Makes a loop count down drawn trips. It leaves by the first of `exits`, never by `shut`."""
    entry = draws.editor.on_entry(loop)
    left = _trip_count(draws, entry, loop, seen) if seen else entry.compute("mov.u32", 1)
    left = _count_down(draws, loop, left, cut)
    always_met = bool(exits) and _every_trip_meets(draws, loop, exits[0])
    for pc in (*exits, *shut):
        guard, code = draws.editor.body[pc].guard, draws.editor.before[pc]
        assert guard
        zero = draws.zero_after(code, guard)
        # The other exits stay shut, unless a trip can pass the first one by.
        count = left if pc in (exits[:1] if always_met else exits) else 1
        done = code.compute("setp.ge.s32", zero, count, bits=1)
        draws.set_guard(pc, Reg(done.name, negated=_stays_if_taken(draws, loop, pc)))


def _trip_count(draws: Draws, code: Code, loop: Loop, seen: Trips) -> Reg:
    """`least + span * u^power` for uniform u, with the mean of the threads and of the warps."""
    least, most = extremes(seen.by_thread)
    usual, longest = mean(seen.by_thread), mean(seen.by_warp)
    if longest < 1.01 * usual and most < 1.01 * least:
        return code.compute("mov.u32", round(usual))
    lanes = sum(n for n, _ in seen.by_thread) / sum(n for n, _ in seen.by_warp)
    # Lanes that always left together may shuffle or vote, so they still must.
    together = seen.steered != "thread"
    scopes = [BLOCK] if draws.holds_barrier(loop.blocks) else range(together * WARP, WARP + 1)
    floors = {int(least), int((least + usual) / 2), int(usual - (longest - usual))}

    def span(floor: int, power: int) -> int:
        return max(round((usual - floor + 0.5) * (power + 1)), 1)

    def misfit(model: tuple[int, int, int]) -> float:
        scope, floor, power = model
        draws = max(lanes / 2**scope, 1)
        top = floor + span(floor, power) * draws / (draws + power) - 0.5
        reach = math.log((floor + span(floor, power)) / most)
        return abs(top - longest) / longest + 0.05 * abs(reach)

    models = [(s, f, p) for s in scopes for f in sorted(floors) if f > 0 for p in (1, 2, 4, 8)]
    scope, floor, power = min(models, key=misfit)
    bits = draws.bits(code, scope, loop.parent, ("trips", loop.header), 0)
    for _ in range(power.bit_length() - 1):
        bits = code.compute("mul.hi.u32", bits, bits)
    return code.compute("add.u32", code.compute("mul.hi.u32", bits, span(floor, power)), floor)


def _count_down(draws: Draws, loop: Loop, left: Reg, cut: bool) -> Reg:
    entry = draws.editor.on_entry(loop)
    if cut:
        dropped = entry.compute("mul.hi.u32", left, draws.editor.knob(DROP))
        left = entry.compute("sub.u32", left, dropped)
    draws.editor.before[loop.header].append(instruction("sub.s32", left, left, 1))
    return left


def _every_trip_meets(draws: Draws, loop: Loop, pc: int) -> bool:
    return all(draws.flow.dominates(draws.flow.block_of[pc], latch) for latch in loop.latches)


def _stays_if_taken(draws: Draws, loop: Loop, pc: int) -> bool:
    return draws.flow.outcomes(draws.flow.block_of[pc])[0] in loop.blocks
