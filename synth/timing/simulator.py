"""The engine that runs each launch on the simulated machine, and keeps its timings."""

import itertools
from collections.abc import Callable
from contextlib import nullcontext
from weakref import WeakKeyDictionary

from synth.emulator.device import Launch, Progress
from synth.gpus import Gpu
from synth.gpus.machine import SECTOR_BYTES, WARP_SIZE
from synth.jit import Array
from synth.ptx.kernel import Kernel
from synth.timing import clock
from synth.timing.assistant import Assistant
from synth.timing.decoder import DecodedKernel, decode
from synth.timing.hardware import Berth, Hardware
from synth.timing.l2 import fill_from_host
from synth.timing.moments import STALL_CAUSES
from synth.timing.results import LaunchTiming
from synth.timing.slots import Slots

_WARP_INSTRUCTIONS_PER_PAUSE = 200_000
_PAUSES_PER_WATCH = 10


class Simulator:
    def __init__(
        self,
        gpu: Gpu,
        progress: Progress | None = None,
        on_launch: Callable[[LaunchTiming], None] | None = None,
        threads: int = 1,
        berth: Berth | None = None,
    ) -> None:
        """Timings are kept in `launches`, unless `on_launch` takes them. They are the same with
        one thread as with two."""
        self.gpu = gpu
        self.launches: list[LaunchTiming] = []
        self._on_launch = on_launch or self.launches.append
        self._progress = progress
        self._assistant = Assistant() if threads > 1 else None
        self._berth = berth
        self._hardware = Hardware(gpu, berth)
        self._decoded: WeakKeyDictionary[Kernel, DecodedKernel] = WeakKeyDictionary()

    def copied(self, address: int, size: int, to_device: bool) -> None:
        """A copy in either direction passes through L2."""
        if size and self.gpu.l2.filled_by_copies:
            # Twice the capacity displaces whatever came before it.
            first = max(address, address + size - 2 * self.gpu.l2.size)
            end = address + size + SECTOR_BYTES - 1
            base, memory = int(self._hardware.machine["first_sector"]), self._hardware.memory
            fill_from_host(memory.address, base + first // SECTOR_BYTES, base + end // SECTOR_BYTES)

    def launch(self, launch: Launch) -> None:
        kernel = launch.program.kernel
        if kernel not in self._decoded:
            self._decoded[kernel] = decode(kernel, self.gpu)
        decoded = self._decoded[kernel]
        self._configure(launch, decoded)
        started = int(self._hardware.memory.record["now"])
        try:
            self._run(launch, decoded.instructions["executed"])
        except BaseException:
            # Requests of the broken launch are still in flight.
            self._hardware = Hardware(self.gpu)
            raise
        cycles = int(self._hardware.machine["grid"]["ended"]) - started
        self._on_launch(self._timing(launch, cycles, decoded.instructions["executed"].copy()))

    def _configure(self, launch: Launch, decoded: DecodedKernel) -> None:
        per_sm = min(launch.blocks_per_sm(self.gpu), -(-launch.blocks // self.gpu.sm.count))
        self._hardware.configure(launch.blocks, per_sm, launch.warps, launch.shared_bytes)
        self._hardware.size_scoreboards(decoded.registers)
        decoded.instructions["executed"] = 0
        grid = self._hardware.machine["grid"]
        grid["instructions"] = decoded.instructions.ctypes.data
        grid["blocks"] = launch.blocks
        grid["blocks_per_sm"] = per_sm
        grid["warps_per_block"] = launch.warps
        grid["started_blocks"] = grid["finished_blocks"] = 0

    def _run(self, launch: Launch, executed: Array) -> None:
        grid, counters = self._hardware.machine["grid"], self._hardware.machine["counters"]
        wave = int(grid["blocks_per_sm"]) * self.gpu.sm.count
        slots = Slots(launch, grid, wave, at_once=self._berth is not None)
        outcome, reported, memory = clock.PAUSED, 0, self._hardware.memory
        pauses, watched_at = itertools.count(1), int(memory.record["now"])
        while outcome != clock.FINISHED:
            if outcome == clock.PAUSED:
                grid["pause_at"] = counters["warp_instructions"] + _WARP_INSTRUCTIONS_PER_PAUSE
            outcome = self._advance(self._hardware)
            slots.raise_any_fault()
            if outcome == clock.NEEDS_SLOTS:
                slots.add_the_rest()
            elif outcome == clock.STUCK:
                slots.raise_deadlock()
            elif outcome == clock.PAUSED and next(pauses) % _PAUSES_PER_WATCH == 0:
                if launch.program.communicates:
                    self._hardware.end_starvation(since=watched_at)
                watched_at = int(memory.record["now"])
                slots.watch()
            if self._progress:
                total = int(executed.sum())
                self._progress(total - reported)
                reported = total

    def _advance(self, hardware: Hardware) -> int:
        """Runs the clock, and gives the reason why it stopped."""
        with self._assistant.helping(hardware.memory) if self._assistant else nullcontext():
            return clock.run(hardware.address)

    def _timing(self, launch: Launch, cycles: int, executed: Array) -> LaunchTiming:
        sm, counters = self.gpu.sm, self._hardware.machine["counters"]
        issued = int(counters["warp_instructions"])
        stalls = dict(zip(STALL_CAUSES, counters["stalls"].tolist(), strict=True))
        stalls["idle"] += cycles * sm.count * sm.sub_cores - issued - sum(stalls.values())
        warp_slots = int(counters["sm_cycles"]) * (sm.max_threads // WARP_SIZE)
        return LaunchTiming(
            kernel=launch.program.kernel.name,
            grid=launch.grid,
            block=launch.block,
            cycles=cycles,
            thread_instructions=int(executed.sum()),
            warp_instructions=issued,
            occupancy=int(counters["warp_cycles"]) / warp_slots,
            simt_efficiency=int(counters["active_lanes"]) / (issued * WARP_SIZE),
            l1_accesses=int(counters["l1_accesses"]),
            l1_misses=int(counters["l1_misses"]),
            **self._hardware.memory.counts(),
            stalls=stalls,
            executed=executed,
        )
