"""A log on disk of what a host asked of a Device, so that the host runs only once."""

import contextlib
import enum
import struct
from collections.abc import Buffer, Iterator
from pathlib import Path
from typing import BinaryIO, Self

from synth.errors import OutputError
lazy from synth.emulator.device import Device, Launch, LoadedModule

PIECE_BYTES = 4 << 20
"""Copies move in pieces of at most this size, so that none is ever held whole."""

_HEADER = struct.Struct("<B3QQ")
_SHAPE = struct.Struct("<6I")


class _Kind(enum.IntEnum):
    LOAD = enum.auto()
    ALLOCATE = enum.auto()
    FREE = enum.auto()
    WRITE = enum.auto()
    READ = enum.auto()
    COPY = enum.auto()
    FILL = enum.auto()
    LAUNCH = enum.auto()


class Recording:
    """Lives in a folder that the caller owns and deletes. It is no format to keep."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "recording.bin"

    def replay(self, device: Device, launches: int | None = None) -> None:
        """Repeats the calls on a fresh device: all of them, or up to its first `launches`."""
        modules: list[LoadedModule] = []
        launched = 0
        for kind, numbers, payload in self._entries():
            if launched == launches:
                return
            first, second, _ = numbers
            match kind:
                case _Kind.LOAD:
                    modules.append(device.load(payload.decode()))
                case _Kind.ALLOCATE:
                    if device.allocate(first) != second:
                        raise ValueError("a recording replays only on a fresh device")
                case _Kind.FREE:
                    device.free(first)
                case _Kind.WRITE:
                    device.write(first, payload)
                case _Kind.READ:
                    device.read(first, second)
                case _Kind.COPY:
                    device.copy(*numbers)
                case _Kind.FILL:
                    device.fill(*numbers)
                case _Kind.LAUNCH:
                    device.launch(_decode_launch(modules, numbers, payload))
                    launched += 1

    def _entries(self) -> Iterator[tuple[int, list[int], bytes]]:
        with self.path.open("rb") as file:
            while header := file.read(_HEADER.size):
                kind, *numbers, payload_bytes = _HEADER.unpack(header)
                yield kind, numbers, file.read(payload_bytes)


def _decode_launch(modules: list[LoadedModule], numbers: list[int], payload: bytes) -> Launch:
    module, registers, dynamic_shared_bytes = numbers
    shape = _SHAPE.unpack_from(payload)
    name, _, params = payload[_SHAPE.size :].partition(b"\0")
    program = modules[module].program(name.decode())
    return Launch(program, shape[:3], shape[3:], params, registers, dynamic_shared_bytes)


class Recorder:
    """Passes each call to a Device and logs it. Every kind of input goes through one."""

    def __init__(self, device: Device, recording: Recording | None) -> None:
        self.gpu = device.gpu
        self.memory = device.memory
        self.launches = 0
        self._device = device
        self._modules: list[LoadedModule] = []
        self._file: BinaryIO | None = None
        if recording:
            with _writing():
                recording.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = recording.path.open("wb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            with _writing():
                self._file.close()

    def load(self, ptx_text: str) -> LoadedModule:
        module = self._device.load(ptx_text)
        self._modules.append(module)
        self._log(_Kind.LOAD, payload=ptx_text.encode())
        return module

    def allocate(self, size: int) -> int:
        address = self._device.allocate(size)
        self._log(_Kind.ALLOCATE, size, address)
        return address

    def free(self, address: int) -> None:
        self._device.free(address)
        self._log(_Kind.FREE, address)

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._device.write(address, data)
        self._log(_Kind.WRITE, address, payload=data)

    def read(self, address: int, size: int) -> memoryview:
        data = self._device.read(address, size)
        # Logged although it changes no memory, because a copy to the host fills L2.
        self._log(_Kind.READ, address, size)
        return data

    def copy(self, destination: int, source: int, size: int) -> None:
        self._device.copy(destination, source, size)
        self._log(_Kind.COPY, destination, source, size)

    def fill(self, address: int, byte: int, size: int) -> None:
        self._device.fill(address, byte, size)
        self._log(_Kind.FILL, address, byte, size)

    def launch(self, launch: Launch) -> None:
        self._device.launch(launch)
        self.launches += 1
        name = launch.program.kernel.name.encode()
        self._log(
            _Kind.LAUNCH,
            self._modules.index(launch.program.module),
            launch.registers,
            launch.dynamic_shared_bytes,
            _SHAPE.pack(*launch.grid, *launch.block) + name + b"\0" + launch.params,
        )

    def _log(
        self, kind: _Kind, first: int = 0, second: int = 0, third: int = 0, payload: Buffer = b""
    ) -> None:
        if self._file:
            with _writing():
                self._file.write(
                    _HEADER.pack(kind, first, second, third, memoryview(payload).nbytes)
                )
                self._file.write(payload)


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"cannot write the recording: {error.strerror}; set TMPDIR to a folder with more room"
        ) from None
