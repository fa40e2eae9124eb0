"""The device that a host program sees: memory, modules, and an engine that runs launches."""

from collections.abc import Buffer, Callable
from dataclasses import dataclass
from typing import Protocol, TextIO

import numpy as np

from synth.emulator.launch import Launch, Site
from synth.emulator.loader import LoadedModule
from synth.emulator.memory import Memory
from synth.emulator.resident import describe_address
from synth.emulator.scheduler import Scheduler, run_unobserved
from synth.gpus import Gpu

__all__ = ["Device", "Engine", "Executor", "Launch", "LoadedModule", "Progress", "StrayLoad"]

type Progress = Callable[[int], None]
"""Is told how many more thread instructions have run."""


class Engine(Protocol):
    def launch(self, launch: Launch) -> None:
        """Runs the launch to its end."""

    def copied(self, address: int, size: int, to_device: bool) -> None:
        """Notes a copy between the host and this device memory."""


class Executor:
    """The engine that runs launches and measures nothing."""

    def launch(self, launch: Launch) -> None:
        Scheduler(launch).run(run_unobserved)

    def copied(self, address: int, size: int, to_device: bool) -> None:
        pass


@dataclass(frozen=True)
class StrayLoad:
    """The first time that a load read out of bounds, near enough for a GPU to allow it."""

    launch: int
    description: str


class Device:
    def __init__(
        self,
        gpu: Gpu,
        engine: Engine | None = None,
        stray_fill: int = 0,
        output: TextIO | None = None,
        memory: Memory | None = None,
    ) -> None:
        """Kernels print to `output`, or without one to standard output."""
        self.gpu = gpu
        self.engine = engine or Executor()
        self.memory = memory or Memory()
        self.launches = 0
        self.strays: dict[tuple[str, int], StrayLoad] = {}
        self._site = Site(gpu, self.memory, stray_fill, output)

    def load(self, ptx: str) -> LoadedModule:
        return LoadedModule(ptx, self.memory)

    def allocate(self, size: int) -> int:
        return self.memory.allocate(size).address

    def free(self, address: int) -> None:
        self.memory.free(address)

    def write(self, address: int, data: Buffer) -> None:
        source = np.frombuffer(data, np.uint8)
        self.memory.view(address, source.size)[:] = source
        self.engine.copied(address, source.size, True)

    def read(self, address: int, size: int) -> memoryview:
        view = self.memory.view(address, size)
        self.engine.copied(address, size, False)
        return view.data

    def copy(self, destination: int, source: int, size: int) -> None:
        self.memory.view(destination, size)[:] = self.memory.view(source, size)

    def fill(self, address: int, byte: int, size: int) -> None:
        self.memory.fill(address, byte & 0xFF, size)

    def launch(self, launch: Launch) -> None:
        launch.check(self.gpu)
        launch.site = self._site
        self.engine.launch(launch)
        kernel, strays = launch.program.kernel, launch.program.limits.strays
        for pc in strays.nonzero()[0].tolist():
            if (kernel.name, pc) not in self.strays:
                place = describe_address(launch, int(strays[pc]), pc)
                description = f"{kernel.describe(pc)}: a load at {place} is out of bounds"
                self.strays[kernel.name, pc] = StrayLoad(self.launches, description)
        self.launches += 1
