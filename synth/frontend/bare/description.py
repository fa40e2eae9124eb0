"""What a user says of one launch."""

import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from synth.errors import UsageError

SOURCE_SUFFIXES = (".cu", ".cl", ".ptx")


@dataclass(frozen=True)
class LocalMemory:
    """The value of an OpenCL kernel's `__local` pointer."""

    bytes: int


@dataclass(frozen=True, eq=False)
class KernelLaunch:
    """A kernel of a `.cu`, `.cl` or `.ptx` file, and how to launch it.

    A NumPy array among `args` becomes a device buffer, and holds the kernel's results afterwards.
    """

    source: str | os.PathLike[str]
    kernel: str | None = None
    """Needed if the file has several."""
    _: KW_ONLY
    grid: int | Sequence[int]
    """In blocks, which OpenCL calls work-groups."""
    block: int | Sequence[int] | None = None
    """In threads. Needed unless the kernel requires one size."""
    args: Sequence[Any] = ()
    shared_bytes: int = 0
    """Dynamic shared memory."""
    symbols: Mapping[str, Any] = field(default_factory=dict)
    """Arrays for `__constant__` and `__device__` variables, by name."""
    flags: Sequence[str] = ()
    repeat: int = 1

    def __post_init__(self) -> None:
        if not os.fspath(self.source).endswith(SOURCE_SUFFIXES):
            raise UsageError(f"a kernel's source is a .cu, .cl or .ptx file, not {self.source}")
        shape("grid", self.grid)
        if self.block is not None:
            shape("block", self.block)
        for name, least in (("shared_bytes", 0), ("repeat", 1)):
            if not _is_count(value := getattr(self, name), least):
                raise UsageError(f"{name} is a whole number from {least} to 2^32, not {value!r}")
        if isinstance(self.flags, str) or not isinstance(self.args, list | tuple):
            raise UsageError("a launch's args and flags are each a list")

    @property
    def grid_shape(self) -> tuple[int, ...]:
        return shape("grid", self.grid)


def shape(what: str, sizes: int | Sequence[int]) -> tuple[int, ...]:
    listed: Sequence[Any] = sizes if isinstance(sizes, list | tuple) else (sizes,)
    if not 1 <= len(listed) <= 3 or not all(_is_count(each, 1) for each in listed):
        raise UsageError(f"the {what} is one to three whole numbers above zero, not {sizes!r}")
    return tuple(map(int, listed))


def _is_count(value: object, least: int) -> bool:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        return False
    return least <= int(value) < 2**32
