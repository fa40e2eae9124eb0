"""Draws a branch, or any other guard, at the rate and divergence that were seen."""

from synth.profile.schema import Guard
from synth.proxy.rewrite.draws import BLOCK, WARP, Draws
from synth.ptx.flow import EXIT
from synth.ptx.opcodes import Effect, effect
from synth.ptx.syntax import Reg


def draw_guard(draws: Draws, seen: Guard) -> None:
    at, code = draws.editor.body[seen.pc], draws.editor.before[seen.pc]
    assert at.guard
    chance = seen.taken_threads / seen.threads
    lanes = seen.threads / seen.warps

    def misfit(scope: int) -> float:
        groups = max(lanes / 2**scope, 1)
        divergence = 1 - chance**groups - (1 - chance) ** groups
        return abs(divergence - seen.divergent_warps / seen.warps)

    scope = min(range(WARP, -1, -1), key=misfit)
    if not seen.divergent_warps and (seen.steered != "warp" or _decides_barrier(draws, seen.pc)):
        scope = BLOCK
    # Guards on one predicate draw the same bits, and so agree.
    holds = 1 - chance if at.guard.negated else chance
    zero = draws.zero_after(code, at.guard)
    bits = draws.bits(code, scope, draws.loop_at(seen.pc), at.guard.name, zero)
    test = ("setp.lt.u32", int(holds * 2**32)) if holds < 1 else ("setp.le.u32", 2**32 - 1)
    drawn = code.compute(test[0], bits, test[1], bits=1)
    draws.set_guard(seen.pc, Reg(drawn.name, at.guard.negated))


def _decides_barrier(draws: Draws, pc: int) -> bool:
    if effect(draws.flow.kernel.body[pc]) is not Effect.BRANCH:
        return effect(draws.flow.kernel.body[pc]) is Effect.BARRIER
    ends = {draws.flow.reconvergence(pc), EXIT}
    region: set[int] = set()
    pending = list(draws.flow.graph.successors(draws.flow.block_of[pc]))
    while pending:
        if (block := pending.pop()) not in region and block not in ends:
            region.add(block)
            pending += draws.flow.graph.successors(block)
    return draws.holds_barrier(region)
