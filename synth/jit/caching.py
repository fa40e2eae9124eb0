"""Keeps an entry point's machine code on disk.

Numba's own cache misses a change to a callee or a constant in another file, fails on a damaged or
read-only folder, and prepares its whole compiler before it loads anything.
"""

import functools
import hashlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from synth import cache

_SHARED_SOURCES = ("jit/*.py", "emulator/*.py", "ptx/meanings/addresses.py", "gpus/granules.py")
_OWN_SOURCES = {
    "emulator": (),
    "profile": ("profile/*.py",),
    "timing": ("timing/*.py",),
    "models": ("timing/*.py", "models/*.py"),
    "proxy": ("proxy/tables.py",),
}
"""The files whose functions and constants a subpackage's compiled code may hold."""


@functools.cache
def _folder(subpackage: str) -> str:
    sources = (*_SHARED_SOURCES, *_OWN_SOURCES[subpackage])
    return f"{subpackage}-{cache.sources_digest(*sources, salt=(numba.__version__, sys.version))}"


class DiskCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._function = function.__module__, function.__name__

    def _entry(self, signature: Any, codegen: Any) -> str:
        variant = repr((self._module, signature, codegen.magic_tuple())).encode()
        name = f"{self._function}-{hashlib.sha256(variant).hexdigest()[:16]}"
        return f"{_folder(self._module.split('.')[1])}/{name}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        stored = cache.load(self._entry(sig, target_context.codegen()))
        return stored and CompileResult._rebuild(target_context, *pickle.loads(stored))

    def save_overload(self, sig: Any, cres: Any) -> None:
        cache.store(self._entry(sig, cres.codegen), serialize.dumps(cres._reduce()))
