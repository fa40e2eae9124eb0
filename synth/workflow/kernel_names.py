"""Kernels' names as the source has them, and the kernels that a user means by one."""

import ctypes
import functools
import re
from collections.abc import Collection


def is_named(symbol: str, name: str) -> bool:
    return name in (symbol, source_name(symbol))


def kernels_named(symbols: Collection[str], name: str) -> list[str]:
    """Those with this source or mangled name; failing that, those with it in their signature."""
    exact = [each for each in symbols if is_named(each, name)]
    return exact or [each for each in symbols if name in signature(each)]


@functools.cache
def signature(symbol: str) -> str:
    """What c++filt prints, from the library behind it, so that `show` needs no compiler."""
    # An `extern "C"` kernel named `f` would be read as the type float.
    if not symbol.startswith("_Z"):
        return symbol
    library = ctypes.CDLL("libstdc++.so.6")
    demangle = library["__cxa_demangle"]
    demangle.restype = ctypes.POINTER(ctypes.c_char)
    if not (text := demangle(symbol.encode(), None, None, None)):
        return symbol
    demangled = ctypes.string_at(text).decode()
    library.free(text)
    return demangled


def source_name(symbol: str) -> str:
    """The signature without its result and parameters."""
    return re.sub(r"^void |\((?:[^()]|\([^()]*\))*\)$", "", signature(symbol))
