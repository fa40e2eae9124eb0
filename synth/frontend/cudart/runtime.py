"""What the runtime remembers about one host program."""

import enum
from collections import defaultdict
from dataclasses import dataclass

from synth.errors import AddressError
from synth.frontend.channel import Channel
from synth.frontend.cudart.mirrors import Mirrors
from synth.frontend.cudart.modules import Kernel, Unit, Variable
from synth.frontend.recording import Recorder
from synth.frontend.toolkit import Toolkit

# Handles below this are the default streams.
_FIRST_HANDLE = 0x1000


class Status(enum.IntEnum):
    cudaSuccess = 0
    cudaErrorInvalidValue = 1
    cudaErrorMemoryAllocation = 2
    cudaErrorInitializationError = 3
    cudaErrorInvalidConfiguration = 9
    cudaErrorInvalidSymbol = 13
    cudaErrorInvalidMemcpyDirection = 21
    cudaErrorInvalidDeviceFunction = 98
    cudaErrorNoDevice = 100
    cudaErrorInvalidDevice = 101
    cudaErrorUnsupportedLimit = 215
    cudaErrorInvalidResourceHandle = 400
    cudaErrorNotReady = 600
    cudaErrorIllegalAddress = 700
    cudaErrorLaunchFailure = 719
    cudaErrorNotSupported = 801
    cudaErrorUnknown = 999


@dataclass
class HostThread:
    last_error: Status = Status.cudaSuccess


@dataclass(frozen=True)
class Array:
    format: tuple[int, ...]
    """A cudaChannelFormatDesc: the bits of four channels, and their kind."""
    extent: tuple[int, int, int]
    """In texels, with 0 along an axis that it lacks."""

    @property
    def texel_bytes(self) -> int:
        return sum(self.format[:4]) // 8

    @property
    def row_bytes(self) -> int:
        return self.extent[0] * self.texel_bytes

    @property
    def rows(self) -> int:
        return max(self.extent[1], 1)


class Runtime:
    def __init__(self, host: Channel, device: Recorder, toolkit: Toolkit, cuda_major: int) -> None:
        self.host = host
        self.device = device
        self.toolkit = toolkit
        self.cuda_major = cuda_major
        self.threads: defaultdict[int, HostThread] = defaultdict(HostThread)
        self.thread = HostThread()
        """The thread whose call is being served."""
        self.units: dict[int, Unit] = {}
        self.kernels: dict[int, Kernel] = {}
        self.variables: dict[int, Variable] = {}
        self.allocations: dict[int, int] = {}
        """Sizes by address, as are `pinned` and `registered` for the host's memory."""
        self.pinned: dict[int, int] = {}
        self.registered: dict[int, int] = {}
        self.arrays: dict[int, Array] = {}
        self.mirrors = Mirrors(host, device)
        self.mapper = 0
        """The host's function that maps pages for managed memory, as far as `mapped_end` yet."""
        self.mapped_end = 0
        self.streams: dict[int, int] = {}
        """Each stream's flags."""
        self.events: dict[int, int | None] = {}
        """The clock at which each event was last recorded."""
        self.clock_us = 0
        self.settings: dict[str, int] = {}
        self.strings: dict[str, int] = {}
        self._last_handle = _FIRST_HANDLE

    def new_handle(self) -> int:
        self._last_handle += 16
        return self._last_handle

    def allocate(self, size: int) -> int:
        address = self.device.allocate(size)
        self.allocations[address] = size
        return address

    def variable(self, symbol: int) -> Variable | None:
        """Given the variable itself or, as before CUDA 5, its name."""
        if symbol in self.variables:
            return self.variables[symbol]
        try:
            name = self.host.string(symbol)
        except AddressError, UnicodeDecodeError:
            return None
        return next((each for each in self.variables.values() if each.name == name), None)

    def is_pinned(self, address: int) -> bool:
        ranges = (self.pinned | self.registered).items()
        return any(0 <= address - start < size for start, size in ranges)

    def tick(self) -> None:
        """Each launch and copy takes a nominal millisecond, so that timed runs are repeatable."""
        self.clock_us += 1000
