"""What a handle stands for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from synth.frontend.clang import Executable, Signature
from synth.frontend.opencl.status import Status

COMPLETE, SUBMITTED, QUEUED = 0, 2, 3


@dataclass(eq=False, kw_only=True)
class Object:
    invalid: ClassVar[Status]
    """The status for a handle that is not one of these."""
    handle: int = 0
    references: int = 1
    """The program's, and one from each object or command that needs this one."""
    holds: list[Object] = field(default_factory=list)
    destructors: list[Callable[[], object]] = field(default_factory=list)
    """Run last to first."""


@dataclass(eq=False)
class Platform(Object):
    invalid = Status.INVALID_PLATFORM


@dataclass(eq=False)
class Device(Object):
    invalid = Status.INVALID_DEVICE


@dataclass(eq=False)
class Context(Object):
    invalid = Status.INVALID_CONTEXT
    properties: tuple[int, ...]


@dataclass(eq=False)
class Queue(Object):
    invalid = Status.INVALID_COMMAND_QUEUE
    context: Context
    properties: int


@dataclass(eq=False)
class Event(Object):
    invalid = Status.INVALID_EVENT
    context: Context
    queue: Queue | None
    command: int
    status: int = QUEUED
    """Negative if it failed."""
    start_ns: int = 0
    end_ns: int = 0
    callbacks: list[Callable[[], object]] = field(default_factory=list)


@dataclass(eq=False)
class Buffer(Object):
    invalid = Status.INVALID_MEM_OBJECT
    context: Context
    flags: int
    address: int
    size: int
    host_pointer: int = 0
    """The program's own memory, with CL_MEM_USE_HOST_PTR."""
    parent: Buffer | None = None
    shadow: int = 0
    """The host memory in which it is mapped, once it has been."""
    mappings: list[tuple[int, int, bool]] = field(default_factory=list)
    """Each one's offset and size, and whether it is for writing."""


@dataclass(eq=False)
class Program(Object):
    invalid = Status.INVALID_PROGRAM
    context: Context
    source: bytes | None = None
    binary: str = ""
    executable: Executable | None = None
    is_library: bool = False
    build_status: int = -1
    options: str = ""
    log: str = ""


@dataclass(eq=False)
class Kernel(Object):
    invalid = Status.INVALID_KERNEL
    program: Program
    executable: Executable
    signature: Signature
    values: dict[int, bytes | Buffer] = field(default_factory=dict)
    """By argument. That of a `__local` pointer is its size."""
    refused: dict[int, str] = field(default_factory=dict)
    """Why the last attempt to set each of these failed."""
