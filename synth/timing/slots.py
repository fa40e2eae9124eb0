"""The emulator's memory for the blocks of one launch, and the errors that it reports."""

from typing import NoReturn

import numpy as np

from synth.emulator.launch import Launch
from synth.emulator.resident import Resident
from synth.emulator.state import DONE, WARP, row_addresses
from synth.errors import DeadlockError
from synth.jit import Record
from synth.timing.pointers import NULL


class Slots:
    """Short blocks are traced whole, one at a time, so a launch begins with a single slot."""

    def __init__(self, launch: Launch, grid: Record, wave: int, at_once: bool) -> None:
        self._launch, self._grid = launch, grid
        self._stack = np.zeros(min(wave, launch.blocks), np.int64)
        self._residents: list[Resident] = []
        grid["slots"], grid["faulted_warp"] = self._stack.ctypes.data, NULL
        grid["polls"] = launch.program.communicates
        self._add(len(self._stack) if at_once or launch.program.communicates else 1)

    def add_the_rest(self) -> None:
        # A new Resident forgets the stray loads that the launch has made so far.
        strays = self._launch.program.ops["stray"].copy()
        self._add(len(self._stack) - 1)
        self._launch.program.ops["stray"] = strays

    def raise_any_fault(self) -> None:
        for resident in self._residents:
            offset = int(self._grid["faulted_warp"]) - resident.warps.ctypes.data
            if 0 <= offset < resident.warps.nbytes:
                resident.check(offset // WARP.itemsize)

    def watch(self) -> None:
        if resident := self._busiest():
            resident.watch(int(self._grid["finished_blocks"]))

    def raise_deadlock(self) -> NoReturn:
        if resident := self._busiest():
            resident.deadlock()
        name = self._launch.program.kernel.name
        raise DeadlockError(f"kernel {name}: deadlock: its warps race to the same barrier")

    def _add(self, count: int) -> None:
        resident = Resident(self._launch, count)
        self._residents.append(resident)
        self._stack[:count] = row_addresses(resident.warps[:: self._launch.warps])[::-1]
        self._grid["free_slots"] = count
        self._grid["has_every_slot"] = count == len(self._stack) or len(self._residents) > 1

    def _busiest(self) -> Resident | None:
        unfinished = (each for each in self._residents[::-1] if (each.warps["state"] != DONE).any())
        return next(unfinished, None)
