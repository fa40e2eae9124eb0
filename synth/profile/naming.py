"""Takes out of a kernel what nvcc derives from the source's path and its own process."""

import re

from synth.emulator.memory import ALIGNMENT

_PRIVATE_SCOPE = re.compile(r"\d?(\d\d)(?=(_GLOBAL__N_|_INTERNAL_)_?[0-9a-f]{8}_(\d+)_)")
_LEAST_OVERHEAD = 20
"""What the name of such a scope has beyond the name of its file."""


def stable(text: str) -> str:
    """Each anonymous namespace gets the name that g++ gives it."""
    done = ""
    while found := _PRIVATE_SCOPE.search(text):
        # A third digit is part of the length only if two are too few. Else it ends the last name.
        start = found.start(1 if int(found[1]) >= int(found[3]) + _LEAST_OVERHEAD else 0)
        scope = f"{found[2]}1"
        done += f"{text[:start]}{len(scope)}{scope}"
        text = text[found.end() + int(text[start : found.end()]) :]
    return done + text


def stable_size(name: str | None, size: int) -> int:
    """A string literal takes its whole slot, since that of an assertion is the source's path."""
    return size + -size % ALIGNMENT if name and name.startswith("$str") else size
