"""Our end of a stand-in library: the host's calls, and its memory while a call waits."""

import ctypes
import errno
import mmap
import os
import socket
import struct
from collections.abc import Buffer, Callable
from pathlib import Path
from typing import Any, NamedTuple

lazy import numpy as np

from synth.errors import AddressError, CaptureError

CALL_WORDS = 15
NAME_BYTES = 96

# The two structures of templates/runtime/standin.c.j2.
_CALL = struct.Struct(f"<4Q{CALL_WORDS}Q{NAME_BYTES}s")
_REPLY = struct.Struct("<4Q")

_Range = ctypes.c_uint64 * 2
_RANGES = (ctypes.c_void_p, ctypes.c_ulong)
_LIBC = ctypes.CDLL(None, use_errno=True)
for _transfer in (_LIBC.process_vm_readv, _LIBC.process_vm_writev):
    _transfer.argtypes = [ctypes.c_int, *_RANGES, *_RANGES, ctypes.c_ulong]
    _transfer.restype = ctypes.c_ssize_t


class HostEnded(Exception):
    """The host exited or was killed."""


class Call(NamedTuple):
    name: str
    thread: int
    words: tuple[int, ...]


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._process = self._allocator = self._releaser = 0

    def receive(self) -> Call:
        try:
            message = self._connection.recv(_CALL.size)
        except ConnectionError:
            raise HostEnded from None
        if not message:
            raise HostEnded
        self._process, thread, self._allocator, self._releaser, *words, name = _CALL.unpack(message)
        return Call(name.partition(b"\0")[0].decode(), thread, tuple(words))

    def reply(self, result: int) -> None:
        self._send(0, result)

    @property
    def folder(self) -> Path:
        """The host's current one, which it may have changed."""
        return Path(f"/proc/{self._process}/cwd")

    def run(
        self, function: int, *arguments: int, serve: Callable[[Call], int] | None = None
    ) -> int:
        """Runs one of the host's own functions, on the thread whose call is waiting.

        It may make calls of its own only if there is a `serve` for them.
        """
        self._send(function, *arguments)
        while (call := self.receive()).name:
            if serve is None:
                raise CaptureError(f"a callback called {call.name}, which is not allowed there")
            self.reply(serve(call))
        return call.words[0]

    def allocate(self, size: int, alignment: int = mmap.PAGESIZE) -> int:
        """Memory on the host's heap, or 0 if it has too little."""
        return self.run(self._allocator, alignment, min(size + -size % alignment, 2**63))

    def release(self, address: int) -> None:
        self.run(self._releaser, address)

    def read(self, address: int, size: int) -> bytes:
        data = bytearray(size)
        self.read_into(address, data)
        return bytes(data)

    def read_into(self, address: int, data: Buffer) -> None:
        self._transfer(_LIBC.process_vm_readv, "read", address, data)

    def write(self, address: int, data: Buffer) -> None:
        self._transfer(_LIBC.process_vm_writev, "write", address, data)

    def load(self, address: int, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(address, struct.calcsize(layout)))

    def store(self, address: int, layout: str, *values: float) -> None:
        self.write(address, struct.pack(layout, *values))

    def string(self, address: int) -> str:
        text = b""
        while b"\0" not in text:
            # A page at a time, since the next one may not be mapped.
            start = address + len(text)
            text += self.read(start, mmap.PAGESIZE - start % mmap.PAGESIZE)
        return text.partition(b"\0")[0].decode(errors="surrogateescape")

    def _send(self, function: int, first: int = 0, second: int = 0, third: int = 0) -> None:
        try:
            self._connection.send(_REPLY.pack(function, first, second, third), socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise HostEnded from None

    def _transfer(self, system_call: Any, verb: str, address: int, data: Buffer) -> None:
        ours = np.frombuffer(data, np.uint8)
        local, remote = _Range(ours.ctypes.data, ours.size), _Range(address, ours.size)
        moved = system_call(self._process, local, 1, remote, 1, 0)
        if moved == ours.size:
            return
        cause = ctypes.get_errno() if moved < 0 else errno.EFAULT
        if cause == errno.ESRCH:
            raise HostEnded
        if cause == errno.EFAULT:
            raise AddressError(f"cannot {verb} host memory at {address + max(moved, 0):#x}")
        raise CaptureError(
            f"this system does not let us {verb} a child's memory: {os.strerror(cause)}"
        )
