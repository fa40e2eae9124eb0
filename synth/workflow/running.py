"""Builds a program and runs it once, leaving a recording of what it asked of the device."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from synth.emulator.device import Device, Engine
from synth.errors import DeadlockError, KernelFault
from synth.frontend import Recording, Toolkit, capture, prepare
from synth.frontend.bare.description import KernelLaunch
from synth.frontend.recording import Recorder
from synth.gpus import Gpu
from synth.leftovers import scratch_folder
lazy from synth.frontend.bare.file import LaunchFile
lazy from synth.workflow.launching import perform


@dataclass(frozen=True)
class Invocation:
    """A program, and how to build and run it."""

    input: Path
    args: Sequence[str]
    flags: Sequence[str]
    toolkit: Toolkit
    stdout: TextIO | None
    launches: tuple[KernelLaunch, ...] = ()
    """In place of a program. `input` is then the first one's source."""

    @property
    def has_host(self) -> bool:
        return not self.launches and self.input.suffix != ".toml"


@dataclass(frozen=True)
class Finished:
    name: str
    compiler: str
    recording: Recording
    notes: tuple[str, ...]


@contextlib.contextmanager
def run_program(invocation: Invocation, gpu: Gpu, engine: Engine) -> Iterator[Finished]:
    """The recording lasts until the context ends."""
    with scratch_folder() as folder:
        recording, device = Recording(folder), Device(gpu, engine, output=invocation.stdout)
        run = _run_host if invocation.has_host else _run_launches
        compiler = run(invocation, device, recording)
        strays = sorted(device.strays.values(), key=lambda each: each.launch)
        del device
        for launch in dict.fromkeys(each.launch for each in strays):
            if _stray_values_matter(recording, gpu, launch):
                first = next(each for each in strays if each.launch == launch)
                raise KernelFault(f"{first.description}, and the results depend on it", -1)
        notes = tuple(f"{each.description}; no result depends on it" for each in strays)
        yield Finished(invocation.input.name, compiler, recording, notes)


def _run_host(invocation: Invocation, device: Device, recording: Recording) -> str:
    build = recording.path.with_name("build")
    build.mkdir()
    host = prepare(invocation.input, device.gpu, invocation.toolkit, invocation.flags, build)
    capture(host, invocation.args, device, recording, invocation.stdout)
    return host.compiler


def _run_launches(invocation: Invocation, device: Device, recording: Recording) -> str:
    file = None if invocation.launches else LaunchFile(invocation.input)
    launches = file.launches if file else invocation.launches
    with Recorder(device, recording) as recorder:
        compiler = perform(launches, invocation.flags, recorder, invocation.toolkit)
    if file:
        file.save()
    return compiler


def replay(
    recording: Recording,
    gpu: Gpu,
    engine: Engine | None = None,
    launches: int | None = None,
    stray_fill: int = 0,
) -> Device:
    """The kernels have printed once already, so now they print nowhere."""
    with Path(os.devnull).open("w") as nowhere:
        device = Device(gpu, engine, stray_fill, nowhere)
        recording.replay(device, launches)
        return device


# Zero; and a word that is large as an integer of any width, and as a float or a double.
_FILLS = (0, 0x4747_4747_4747_4747)


def _stray_values_matter(recording: Recording, gpu: Gpu, launch: int) -> bool:
    """Real programs load halo cells from outside a buffer and then discard them, unnoticed on a
    GPU. That is harmless if memory ends the same whatever those loads give."""
    try:
        devices = (replay(recording, gpu, None, launch + 1, fill) for fill in _FILLS)
        return len({device.memory.digest() for device in devices}) > 1
    except KernelFault, DeadlockError:
        return True
