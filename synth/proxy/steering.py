"""Decides which branches, trips and addresses must be drawn inside a kernel.

At first all that data steers is left to the drawn tables, which adds no instruction. A sample of
blocks is then profiled, and each site that strays from the DFSG is drawn, if that helps.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from synth.emulator.device import Launch, Progress
from synth.errors import DeadlockError, KernelFault, LaunchError
from synth.jit import Array
from synth.profile import counters as c
from synth.profile.observer import observe
from synth.profile.reuse import new_stack
from synth.profile.watchlist import Watchlist
from synth.proxy.measuring import Laboratory, RunawayError, limited
from synth.proxy.remedies import UnrunnableError, make_safe, window_of
from synth.proxy.rewrite import Changes
from synth.proxy.rewrite.editor import ADDED
from synth.proxy.script import Step
from synth.proxy.specimen import Specimen, Trial

_SAMPLE_INSTRUCTIONS = 8e6
_CLOSE_ENOUGH = 0.04
_SUSPECT = 0.12
_MAX_TRIES = 12
_WARPS, _THREADS, _TAKEN, _DIVERGENT, _TRANSACTIONS = range(5)


class _Counter:
    """The engine that counts a sample of blocks."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def launch(self, launch: Launch) -> None:
        watchlist = Watchlist(launch.program)
        counters = observe(launch, watchlist, new_stack(), self.progress)
        columns = [c.WARPS, c.ACTIVE, c.EXECUTED, c.DIVERGENT, c.DIVERGENT]
        counts = counters.instructions[:, columns].astype(float)
        counts[:, _TRANSACTIONS] = 0
        passes = counters.accesses[:, [c.SECTORS, c.BANK_PASSES]].sum(axis=1)
        counts[watchlist.sites, _TRANSACTIONS] = passes
        self.per_block: Array = counts / launch.blocks
        blocks, work, squares = counters.work.sum(axis=0)
        self.unevenness = math.sqrt(max(squares * blocks / work**2 - 1, 0))

    def copied(self, address: int, size: int, to_device: bool) -> None:
        pass


def settle_draws(specimen: Specimen, laboratory: Laboratory) -> float:
    """Sets the specimen's draws, and returns how far its counts then are from the profile's."""
    stratum, gpu = specimen.stratum, laboratory.gpu
    if not specimen.wave(gpu).blocks:
        name = specimen.anatomy.kernel.name
        raise LaunchError(f"a block of kernel {name} does not fit an SM of {gpu.name}")
    if not any(g.steered for g in stratum.guards) and not any(a.steered for a in stratum.accesses):
        return 0.0
    wanted = _profiled(specimen)
    best, seen = _observed(specimen, laboratory)
    if specimen.has_own_data:
        return best
    tried: set[Changes] = set()
    while best > _CLOSE_ENOUGH and len(tried) < _MAX_TRIES:
        current = specimen.draws
        options = (each for each in _suspects(specimen, wanted, seen) if each not in tried)
        if (option := next(options, None)) is None:
            break
        tried.add(option)
        specimen.set_draws(option)
        try:
            distance, counts = _observed(specimen, laboratory)
        except UnrunnableError:
            distance, counts = math.inf, seen
        if distance < best - 0.01:
            best, seen = distance, counts
        else:
            specimen.set_draws(current)
    if specimen.draws == Changes():
        specimen.lanes_ratio = _lanes(seen) / _lanes(wanted) or 1.0
    return best


def _lanes(counts: Array) -> float:
    """The threads that run a warp instruction, on average."""
    return float(counts[:, _TAKEN].sum() / max(counts[:, _WARPS].sum(), 1e-9))


def _profiled(specimen: Specimen) -> Array:
    """The original's counts for each instruction, for one block."""
    stratum = specimen.stratum
    counts = np.zeros((len(specimen.anatomy.kernel.body), _TRANSACTIONS + 1))
    for node in stratum.nodes:
        counts[node.pc : node.pc + node.instructions, :_DIVERGENT] = node.warps, *[node.threads] * 2
    for guard in stratum.guards:
        counts[guard.pc, [_TAKEN, _DIVERGENT]] = guard.taken_threads, guard.divergent_warps
    for access in stratum.accesses:
        counts[access.pc, _TRANSACTIONS] = access.sectors + access.bank_passes
    return counts / stratum.blocks


def _observed(specimen: Specimen, laboratory: Laboratory) -> tuple[float, Array]:
    """The distance from the profile, and the counts by original pc."""
    each_block = specimen.call.thread_instructions / specimen.blocks
    blocks = max(int(_SAMPLE_INSTRUCTIONS / each_block), 8)
    trial = Trial(waves=1, spread=True)
    while True:
        variant, run = specimen.variant(trial), specimen.run(trial)
        counter = _Counter(limited(min(blocks, specimen.blocks) * each_block, laboratory.progress))
        fresh = laboratory.load(specimen)
        steps: list[Step] = [each for each in specimen.uploads if fresh or each.table.written]
        try:
            laboratory.bench.perform([*steps, run], laboratory.gpu, counter, wave=blocks)
            break
        except (KernelFault, DeadlockError, RunawayError) as error:
            make_safe(specimen, variant, error)
    wanted = _profiled(specimen)
    seen, own = np.zeros_like(wanted), variant.origins != ADDED
    seen[variant.origins[own]] = counter.per_block[own]
    columns = [_WARPS, _THREADS, _TRANSACTIONS]
    misfit = np.abs(seen - wanted)[:, columns].sum(axis=0) / (wanted[:, columns].sum(axis=0) + 1e-9)
    added = counter.per_block[~own, _WARPS].sum() / wanted[:, _WARPS].sum()
    work = specimen.stratum.block_work
    uneven = abs(counter.unevenness - work.deviation / work.mean)
    return float(misfit.mean() + added / 4 + uneven / 2), seen


def _suspects(specimen: Specimen, wanted: Array, seen: Array) -> Iterator[Changes]:
    """The draws with one more site that misbehaves. Causes come before their effects."""
    stratum, anatomy, draws = specimen.stratum, specimen.anatomy, specimen.draws

    def differs(pc: int, column: int, base: int) -> bool:
        theirs, ours = (each[pc, column] / (each[pc, base] + 1e-9) for each in (wanted, seen))
        scale = max(theirs, ours)
        if column == _TAKEN:
            scale = min(scale, 1 - min(theirs, ours))
        elif column == _DIVERGENT:
            scale = 1
        return bool(seen[pc, base] and abs(theirs - ours) > _SUSPECT * scale + 1e-6)

    busy = wanted[:, _WARPS] + seen[:, _WARPS] > 1e-3 * wanted[:, _WARPS].max()
    options: list[tuple[int, Changes]] = []
    # An exit may be drawn like any branch only where a cap ends the loop for certain.
    capped = (anatomy.loops[header] for header in draws.capped_loops - draws.drawn_loops)
    fixed = anatomy.exit_branches - {pc for loop in capped for pc in anatomy.steered_exits(loop)}
    for guard in stratum.guards:
        pc = guard.pc
        strays = differs(pc, _TAKEN, _THREADS) or differs(pc, _DIVERGENT, _WARPS)
        if guard.steered and busy[pc] and strays and pc not in fixed:
            options.append((pc, replace(draws, drawn_guards=draws.drawn_guards | {pc})))
    for loop in stratum.loops:
        exits = anatomy.steered_exits(anatomy.loops[loop.header])
        if any(differs(pc, _TAKEN, _THREADS) for pc in exits):
            options.append(
                (exits[-1], replace(draws, drawn_loops=draws.drawn_loops | {loop.header}))
            )
    # The accesses of an unrolled loop misbehave together, and help only together.
    strayed = {
        each.pc
        for each in stratum.accesses
        if each.steered and busy[each.pc] and differs(each.pc, _TRANSACTIONS, _WARPS)
    } - {pc for pc, _ in draws.drawn_addresses}
    if strayed:
        drawn = draws.drawn_addresses | {(pc, window_of(specimen, pc)) for pc in strayed}
        options.append((len(wanted), replace(draws, drawn_addresses=drawn)))
    return (each for _, each in sorted(options, key=lambda pair: pair[0]) if each != draws)
