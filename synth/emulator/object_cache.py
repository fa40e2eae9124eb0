"""Keeps generated machine code on disk, for the processes that come later."""

import contextlib
import functools
import hashlib
import tempfile
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from synth.cache import cache_folder

_PACKAGE = Path(__file__).parent.parent
_CHECKSUM_BYTES = 32


@functools.cache
def _version() -> str:
    """Changes with anything that the code depends on: our sources, LLVM and the processor."""
    host = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    digest = hashlib.sha256(repr((llvmlite.__version__, host)).encode())
    for folder in ("ptx", "emulator"):
        for path in sorted((_PACKAGE / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _path(name: str) -> Path:
    return cache_folder() / f"handlers-{_version()}" / name


def load(name: str) -> bytes | None:
    try:
        stored = _path(name).read_bytes()
    except OSError:
        return None
    # LLVM ends the process on a damaged object file.
    checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else None


def store(name: str, code: bytes) -> None:
    """A cache that cannot be written costs only time."""
    path = _path(name)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete_on_close=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
            file.close()
            Path(file.name).replace(path)
