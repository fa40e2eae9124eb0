"""Runs a launch without timing, in one fixed order."""

from collections.abc import Callable

import numpy as np

from synth.emulator.launch import Launch
from synth.emulator.resident import Resident
from synth.emulator.state import FAULTED, READY, block_at, context_at
from synth.emulator.warps import advance, settle, start_block
from synth.jit import Array, Record, compiled, internal

_QUANTUM = 1 << 21
"""Warp instructions between returns to Python, which shows progress and takes Ctrl-C."""

_TURN = np.dtype(
    [(name, "i8") for name in ("blocks", "started", "finished", "warp", "idle", "budget")]
)


class Scheduler:
    def __init__(self, launch: Launch) -> None:
        # Blocks that never wait for one another run one at a time, which suits the host's caches.
        gpu = launch.site.gpu
        wave = launch.blocks_per_sm(gpu) * gpu.sm.count if launch.program.communicates else 1
        self.resident = Resident(launch, min(wave, launch.blocks))
        self._turn = np.zeros(1, _TURN)
        self._turn["blocks"], self._turn["warp"] = launch.blocks, -1

    def run(self, quantum: Callable[[Array, Record], None]) -> None:
        """Calls `quantum`, which calls `next_chunk` until it gives -1, until the launch ends."""
        turn, resident = self._turn[0], self.resident
        while turn["finished"] < turn["blocks"]:
            turn["budget"] = _QUANTUM
            quantum(resident.warps, turn)
            resident.check(turn["warp"])
            if turn["idle"] > len(resident.warps):
                resident.deadlock()
            if turn["finished"] < turn["blocks"]:
                resident.watch(int(turn["finished"]))


@internal
def next_chunk(warps: Array, turn: Record) -> int:
    """Runs the next warp in turn for a chunk, and returns its index; or -1 to return to Python."""
    per_block = context_at(warps[0].context).warps
    while turn.budget > 0 and turn.idle <= len(warps) and turn.finished < turn.blocks:
        turn.warp = turn.warp + 1 if turn.warp + 1 < len(warps) else 0
        warp = warps[turn.warp]
        block = block_at(warp.block)
        if not block.live_warps and turn.started < turn.blocks:
            slot = turn.warp // per_block
            start_block(warps, slot, turn.started)
            turn.started, turn.warp = turn.started + 1, slot * per_block
            warp = warps[turn.warp]
        if warp.state != READY:
            turn.idle += 1
            continue
        advance(warp)
        if warp.state == FAULTED:
            break
        settle(warps, turn.warp)
        turn.finished += not block.live_warps
        turn.idle, turn.budget = 0, turn.budget - warp.step_count - 1
        return int(turn.warp)
    return -1


@compiled
def run_unobserved(warps: Array, turn: Record) -> None:
    while next_chunk(warps, turn) >= 0:
        pass


@compiled
def run_one_chunk(warps: Array, turn: Record) -> int:
    """`next_chunk` for an observer that is written in Python."""
    return next_chunk(warps, turn)
