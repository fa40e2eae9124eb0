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

    def __post_init__(self) -> None:
        if not _is_count(self.bytes, 1):
            raise UsageError(f"local memory has a whole number of bytes, not {self.bytes!r}")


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
        is_path = isinstance(self.source, str | os.PathLike)
        if not is_path or not os.fspath(self.source).endswith(SOURCE_SUFFIXES):
            raise UsageError(f"a kernel's source is a .cu, .cl or .ptx file, not {self.source}")
        if not isinstance(self.kernel, str | None):
            raise UsageError(f"a kernel is given by its name, not as {self.kernel!r}")
        shape("grid", self.grid)
        if self.block is not None:
            shape("block", self.block)
        for name, least in (("shared_bytes", 0), ("repeat", 1)):
            if not _is_count(value := getattr(self, name), least):
                raise UsageError(f"{name} is a whole number from {least} to 2^32, not {value!r}")
        if not all(isinstance(each, list | tuple) for each in (self.args, self.flags)):
            raise UsageError("a launch's args and flags are each a list")
        if not isinstance(self.symbols, Mapping):
            raise UsageError("a launch's symbols are a dict of arrays, by name")

    @property
    def grid_shape(self) -> tuple[int, ...]:
        return shape("grid", self.grid)


def shape(what: str, sizes: int | Sequence[int]) -> tuple[int, ...]:
    given: Any = sizes.tolist() if hasattr(sizes, "tolist") else sizes
    listed = given if isinstance(given, list | tuple) else (given,)
    if not 1 <= len(listed) <= 3 or not all(_is_count(each, 1) for each in listed):
        raise UsageError(f"the {what} is one to three whole numbers above zero, not {sizes!r}")
    return tuple(map(int, listed))


def _is_count(value: object, least: int) -> bool:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        return False
    return least <= int(value) < 2**32
