"""Device `printf`. A handler calls back to here, and the host's C library does the formatting."""

import ctypes
import re
import struct
import sys
from collections.abc import Callable

from synth.emulator.launch import Launch
from synth.emulator.state import LANES, WARP
from synth.emulator.workspace import Workspace
from synth.errors import AddressError, OutputError
from synth.jit import Array
from synth.ptx.meanings.addresses import LOCAL_WINDOW, PARAM_WINDOW, SHARED_WINDOW

_CALLBACK = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.c_int64, ctypes.c_uint32, ctypes.POINTER(ctypes.c_int64)
)
"""The warp, its executing lanes, and each lane's format and then each lane's arguments.
The results replace the formats. Nonzero means failure."""

_CONVERSION = re.compile(
    rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh?|ll?|[jzt]|)([diouxXcpsfFeEgGaA%])"
)
_MAX_TEXT_BYTES = 1 << 16
_LIBC = ctypes.CDLL(None)

type _Reader = Callable[[int], Array]
"""The bytes from a generic address to the end of the memory that it is in."""


class Printer:
    def __init__(self, launch: Launch, workspace: Workspace) -> None:
        self.launch, self.workspace = launch, workspace
        self.failure: BaseException | None = None
        self._callback = _CALLBACK(self._print)
        workspace.context["printer"] = ctypes.cast(self._callback, ctypes.c_void_p).value

    def _print(self, warp: int, executed: int, pointers: ctypes.Array[ctypes.c_int64]) -> int:
        try:
            index = (warp - self.workspace.warps.ctypes.data) // WARP.itemsize
            for lane in range(LANES):
                if executed >> lane & 1:
                    call = _Call(self._reader(index, lane), pointers[LANES + lane])
                    self._write(call.format(pointers[lane]))
                    pointers[lane] = call.count if pointers[lane] else -1
        except BaseException as failure:
            # Nothing can be raised through compiled code, not even Ctrl-C.
            self.failure = failure
            return 1
        return 0

    def _write(self, text: bytes) -> None:
        stream = self.launch.site.output or sys.stdout
        try:
            stream.write(text.decode(errors="replace"))
            stream.flush()
        except (OSError, UnicodeError) as error:
            raise OutputError(f"cannot write what a kernel printed: {error}") from None

    def _reader(self, index: int, lane: int) -> _Reader:
        launch, memory = self.launch, self.launch.site.memory
        kernel, stride = launch.program.kernel, int(self.workspace.warps["local_bytes"][index])
        windows = {
            SHARED_WINDOW: self.workspace.shared[index // launch.warps, : launch.shared_bytes],
            LOCAL_WINDOW: self.workspace.local[index, lane * stride :][: kernel.local_bytes],
            PARAM_WINDOW: memory.bytes[PARAM_WINDOW:][: kernel.param_bytes],
        }

        def read(address: int) -> Array:
            for start, contents in windows.items():
                if 0 <= address - start < len(contents):
                    return contents[address - start :]
            allocation = memory.find(address)
            return memory.bytes[address : allocation.end] if allocation else memory.bytes[:0]

        return read


class _Call:
    """One thread's call. Each argument is aligned to its own size."""

    def __init__(self, read: _Reader, arguments: int) -> None:
        self.read, self.next, self.count = read, arguments, 0

    def format(self, address: int) -> bytes:
        return _CONVERSION.sub(self._convert, self._string(address)) if address else b""

    def _string(self, address: int) -> bytes:
        text, end, _ = self.read(address)[:_MAX_TEXT_BYTES].tobytes().partition(b"\0")
        if not end and len(text) < _MAX_TEXT_BYTES:
            raise AddressError(f"the string at {address:#x} is out of bounds")
        return text

    def _take(self, layout: str) -> int | float:
        size = struct.calcsize(layout)
        address = -(-self.next // size) * size
        raw = self.read(address)[:size].tobytes()
        if len(raw) < size:
            raise AddressError(f"argument {self.count + 1}, at {address:#x}, is out of bounds")
        self.next, self.count = address + size, self.count + 1
        value: int | float = struct.unpack(layout, raw)[0]
        return value

    def _size(self, text: bytes) -> int:
        size = int(self._take("<i") if text == b"*" else text or 0)
        return max(-_MAX_TEXT_BYTES, min(size, _MAX_TEXT_BYTES))

    def _convert(self, conversion: re.Match[bytes]) -> bytes:
        flags, width, precision, length, kind = conversion.groups()
        if kind == b"%":
            return kind
        sizes = self._size(width), -1 if precision is None else self._size(precision)
        value: object
        if kind in b"fFeEgGaA":
            value, length = ctypes.c_double(self._take("<d")), b""
        elif kind == b"s":
            address, length = int(self._take("<Q")), b""
            value = self._text(address, sizes[1]) if address else b"(null)"
        elif kind == b"p" or (length[:1] not in b"h" and kind != b"c"):
            value = ctypes.c_int64(int(self._take("<q")))
        else:
            value, length = self._take("<i"), b"" if kind == b"c" else length
        text = ctypes.create_string_buffer(2 * _MAX_TEXT_BYTES)
        specification = b"%" + flags + b"*.*" + length + kind
        count = _LIBC.snprintf(text, ctypes.c_size_t(len(text)), specification, *sizes, value)
        return text.raw[: max(count, 0)]

    def _text(self, address: int, precision: int) -> bytes:
        """With a precision, a string needs no zero at its end."""
        head = self.read(address)[: max(precision, 0)].tobytes()
        return head if len(head) == precision else self._string(address)
