"""The table from a function's name to what serves it."""

import inspect
import re
from collections.abc import Callable
from typing import NamedTuple

from synth.errors import AddressError, UnsupportedError
from synth.frontend.channel import CALL_WORDS, Call
from synth.frontend.cudart.runtime import Runtime, Status
from synth.frontend.libraries import library_of

type CInt = int
"""A 32-bit argument. The upper half of its word holds rubbish."""

type Handler = Callable[..., int | None]

# Builds with a default stream for each thread, and CUDA 12, call the same functions by other names.
_SUFFIXES = ("", "_ptsz", "_ptds", "_v2")


class Failure(Exception):
    """A status that the program is left to handle, as it would be on a GPU."""

    def __init__(self, status: Status) -> None:
        self.status = status


class _Entry(NamedTuple):
    handler: Handler
    masks: tuple[int, ...]


_ENTRIES: dict[str, _Entry] = {}


def serves[F: Handler](*names: str) -> Callable[[F], F]:
    """Registers a handler, which takes the runtime and as many arguments as it needs.

    What it returns is the function's result, and None is success.
    """

    def register(handler: F) -> F:
        _, *parameters = inspect.signature(handler).parameters.values()
        masks = tuple(2**32 - 1 if each.annotation is CInt else 2**64 - 1 for each in parameters)
        if parameters and parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL:
            masks += masks[-1:] * CALL_WORDS
        for name in names:
            _ENTRIES.update({name + suffix: _Entry(handler, masks) for suffix in _SUFFIXES})
        return handler

    return register


def accept(*names: str) -> None:
    """Registers calls that have nothing to do, because all work is done when it is asked for."""
    serves(*names)(_succeed)


def served() -> frozenset[str]:
    return frozenset(_ENTRIES)


def serve(runtime: Runtime, call: Call) -> int:
    entry = _ENTRIES.get(call.name)
    if entry is None:
        return _refuse_unless_marker(call.name)
    runtime.thread = runtime.threads[call.thread]
    arguments = [word & mask for word, mask in zip(call.words, entry.masks, strict=False)]
    try:
        return entry.handler(runtime, *arguments) or 0
    except Failure as failure:
        runtime.thread.last_error = failure.status
        return failure.status
    except AddressError as error:
        raise AddressError(f"{_public(call.name)}: {error}") from None


def _succeed(_runtime: Runtime) -> None:
    return None


def _refuse_unless_marker(name: str) -> int:
    library = library_of(name)
    if library is None:
        raise UnsupportedError(f"the program called {_public(name)}, which is not supported")
    if library.refusal:
        raise UnsupportedError(
            f"the program called {_public(name)} from {library.title}, which {library.refusal}"
        )
    return 0


def _public(name: str) -> str:
    return re.sub(r"(_v\d|_pt[sd][sz])+$", "", name)
