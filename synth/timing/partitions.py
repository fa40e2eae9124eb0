"""Runs programs side by side on disjoint SMs, which share the crossbars, L2 and DRAM.

A program drives its engine and waits for each launch, so each has a thread. Only one thread runs
at a time, in a fixed order, and so two runs agree exactly.
"""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from queue import SimpleQueue

from synth.emulator.device import Progress
from synth.gpus import Gpu
from synth.gpus.granules import SECTOR_BYTES
from synth.timing import clock
from synth.timing.arena import Arena
from synth.timing.hardware import Berth, Hardware
from synth.timing.memory_hardware import MemoryHardware
from synth.timing.pointers import NULL
from synth.timing.results import LaunchTiming
from synth.timing.simulator import Simulator

type Program = Callable[[Simulator], object]
"""Makes its copies and launches on this engine, whose `gpu` has only the program's SMs."""

_HEAP_SECTORS = (1 << 38) // SECTOR_BYTES
# An odd number of stripes keeps programs that run in step out of one another's rows and sets.
_STAGGER_SECTORS = 1_000_003 * 256


class _Tenant(Simulator):
    def __init__(self, gpu: Gpu, berth: Berth, program: Program, progress: Progress | None) -> None:
        super().__init__(gpu, progress, berth=berth)
        self.waiting: Hardware | None = None
        """Set while it has a launch on its SMs."""
        self._outcomes: SimpleQueue[int | None] = SimpleQueue()
        self._reports: SimpleQueue[Hardware | BaseException | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._live, args=(program,), daemon=True)

    def start(self) -> None:
        self._thread.start()
        self._await_report()

    def resume(self, outcome: int) -> None:
        self._outcomes.put(outcome)
        self._await_report()

    def stop(self) -> None:
        self._outcomes.put(None)
        if self._thread.is_alive():
            self._thread.join()

    def _await_report(self) -> None:
        if isinstance(report := self._reports.get(), BaseException):
            raise report
        self.waiting = report

    def _live(self, program: Program) -> None:
        try:
            program(self)
            self._reports.put(None)
        except BaseException as error:
            self._reports.put(error)

    def _advance(self, hardware: Hardware) -> int:
        self._reports.put(hardware)
        if (outcome := self._outcomes.get()) is None:
            raise CancelledError
        return outcome


def run_side_by_side(
    gpu: Gpu,
    programs: Sequence[Program | None],
    shares: Sequence[int],
    progress: Progress | None = None,
) -> list[list[LaunchTiming]]:
    """Each program's launches. All start together, and None leaves its share of the SMs idle.

    The launches' L2 and DRAM counts are not their own, since those parts are shared.
    """
    memory = MemoryHardware(gpu, Arena())
    spacing = _HEAP_SECTORS // len(programs) // _STAGGER_SECTORS * _STAGGER_SECTORS
    spacing = spacing or _HEAP_SECTORS // len(programs) // 256 * 256
    tenants: dict[int, _Tenant] = {}
    for index, (program, share) in enumerate(zip(programs, shares, strict=True)):
        if program:
            berth = Berth(memory, sum(shares[:index]), index * spacing)
            tenants[index] = _Tenant(gpu.changed({"sm.count": share}), berth, program, progress)
    try:
        for tenant in tenants.values():
            tenant.start()
        while running := {each.waiting: each for each in tenants.values() if each.waiting}:
            for hardware, following in itertools.pairwise([*running, None]):
                assert hardware
                hardware.machine["neighbour"] = following.address if following else NULL
            outcome = clock.run(next(iter(running)).address)
            if outcome != clock.YIELDED:
                stopped = next(each for each in running if each.address == memory.record["stopped"])
                running[stopped].resume(outcome)
    finally:
        for tenant in tenants.values():
            tenant.stop()
    return [tenants[index].launches if index in tenants else [] for index in range(len(programs))]
