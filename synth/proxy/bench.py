"""Performs a script's steps on a device, as the emitted host does, without a compiler."""

import functools
import struct
from collections.abc import Iterable

from synth.emulator.device import Device, Engine, Launch
from synth.emulator.memory import Allocation, Memory
from synth.emulator.program import Program
from synth.gpus import Gpu
from synth.jit import Array
from synth.proxy.script import Run, Step, Upload, Warm, Wave
from synth.proxy.tables import draw_table
from synth.ptx.kernel import Kernel

_CONSTANT_BYTES = 1 << 16


class Bench:
    """One arena. It is kept between runs, as it is in a proxy."""

    def __init__(self, arena_bytes: int) -> None:
        self._memory = Memory()
        self._arena = self._memory.allocate(arena_bytes).address
        self._constants: dict[str, Allocation] = {}
        self._program = functools.lru_cache(64)(self._decode)
        self._drawn: dict[Upload, Array] = {}

    def _constant(self, name: str) -> Allocation:
        if name not in self._constants:
            self._constants[name] = self._memory.allocate(_CONSTANT_BYTES, name)
        return self._constants[name]

    def _decode(self, kernel: Kernel) -> Program:
        names = (each.name for each in kernel.variables if each.space == "const")
        return Program(kernel, {name: self._constant(name) for name in names})

    def zero(self, offset: int, size: int) -> None:
        self._memory.fill(self._arena + offset, 0, size)

    def forget_tables(self) -> None:
        self._drawn.clear()

    def perform(
        self, steps: Iterable[Step], gpu: Gpu, engine: Engine, wave: int = 0
    ) -> list[float]:
        """Returns each launch's weight. A wave fills the machine, unless its size is given."""
        device = Device(gpu, engine, memory=self._memory)
        weights: list[float] = []
        for step in steps:
            match step:
                case Upload(place=place):
                    start = self._constant(place.symbol).address if place.symbol else self._arena
                    device.write(start + place.offset, self._values(step).data)
                case Warm():
                    device.read(self._arena + step.offset, step.size)
                case Run():
                    launch, weight = self._launch(step, gpu, wave)
                    weights += [weight] * step.repeats
                    for _ in range(step.repeats):
                        device.launch(launch)
        return weights

    def _values(self, upload: Upload) -> Array:
        if upload not in self._drawn:
            shift = self._arena + upload.pointer_shift
            self._drawn[upload] = draw_table(upload.table, upload.seed, shift)
        return self._drawn[upload]

    def _launch(self, run: Run, gpu: Gpu, wave: int) -> tuple[Launch, float]:
        params = bytearray(run.params)
        for offset, target in run.pointers:
            struct.pack_into("<Q", params, offset, self._arena + target)
        program = self._program(run.kernel)
        launch = Launch(program, run.grid, run.block, b"", run.registers, run.dynamic_shared_bytes)
        weight = run.factor
        if run.sample:
            full = Wave(1, wave) if wave else Wave(gpu.sm.count, launch.blocks_per_sm(gpu))
            sampled = run.sample.on(run.total_blocks, full)
            launch.grid = sampled.launched, 1, 1
            weight *= sampled.weight
            if run.sample.step_offset is not None:
                struct.pack_into("<I", params, run.sample.step_offset, sampled.step)
            if run.sample.sleepers_offset is not None:
                sleepers = sampled.launched - sampled.blocks
                struct.pack_into("<I", params, run.sample.sleepers_offset, sleepers)
            if run.sample.one_sm_offset is not None:
                knobs = full.sms, full.per_sm, -(-sampled.blocks // full.sms)
                struct.pack_into("<3I", params, run.sample.one_sm_offset, *knobs)
        launch.params = bytes(params)
        return launch, weight
