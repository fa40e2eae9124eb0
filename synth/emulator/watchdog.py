"""Notices when a launch goes round in circles."""

import hashlib

import numpy as np

from synth.emulator.launch import Launch
from synth.emulator.state import DONE, LANES
from synth.jit import Array

_CONFIRMATIONS = 3
_REMEMBERED = 1 << 16


class Watchdog:
    """A launch is stuck when memory stays the same and every warp is where it has been before.

    Only registers that steer count, so a spin that also counts its turns is still found.
    """

    def __init__(self, launch: Launch, warps: Array, registers: Array, *on_chip: Array) -> None:
        self.launch, self.warps, self.registers, self.on_chip = launch, warps, registers, on_chip
        self.blocks_finished = -1
        self.seen: set[int] = set()
        self.memory = b""
        self.repeats = 0

    def stuck(self, blocks_finished: int) -> bool:
        if blocks_finished != self.blocks_finished or len(self.seen) > _REMEMBERED:
            self.blocks_finished, self.repeats = blocks_finished, 0
            self.seen.clear()
            return False
        if not self._all_warps_repeat():
            self.repeats = 0
            return False
        memory = self.launch.site.memory.digest()
        memory += b"".join(hashlib.sha256(each.data).digest() for each in self.on_chip if each.size)
        self.repeats += 1
        if memory != self.memory:
            # What the warps did while memory differed says nothing about a cycle.
            self.memory, self.repeats = memory, 0
            self.seen.clear()
        return self.repeats >= _CONFIRMATIONS

    def _all_warps_repeat(self) -> bool:
        program = self.launch.program
        steering = np.zeros(program.register_bytes, bool)
        for name in program.dataflow.steering & program.offsets.keys():
            start = program.offsets[name]
            steering[start : start + program.widths[name] * LANES // 8] = True
        fresh = repeated = 0
        for index in np.flatnonzero(self.warps["state"] != DONE):
            state = hash((index, self.registers[index].compress(steering).tobytes()))
            repeated += state in self.seen
            fresh += state not in self.seen
            self.seen.add(state)
            # A launch that is making progress shows it at once, so don't look at every warp.
            if fresh > 8 + 4 * repeated:
                break
        return not fresh
