"""Streams a simulator's log, mending the lines that its own child processes broke."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from synth.errors import LogError

# GPGPU-Sim runs md5sum and cuobjdump while its own output is half flushed, so what they print lands
# at any byte of the option dump.
_CHILD_OUTPUT = re.compile(r"[0-9a-f]{32}  \S.*\n|Extracting PTX file and ptxas options.*\n")
_LAUNCH_HEADING = "kernel_name = "
_LONGEST_LINE = 1 << 20
"""A longer one is read in pieces, so that no file can fill the memory."""
_COUNT = re.compile(r"[-+]?[0-9]{1,20}")


def log_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
            broken, lines = "", iter(functools.partial(file.readline, _LONGEST_LINE), "")
            for line in lines:
                if found := _CHILD_OUTPUT.search(line):
                    broken += line[: found.start()]
                    continue
                yield broken + line
                broken = ""
                if _LAUNCH_HEADING in line:
                    break
            yield from lines
    except OSError as error:
        raise LogError(f"cannot read the log {path}: {error.strerror}") from None


def kernels_headed(line: str) -> list[str] | None:
    """The kernels whose statistics this line begins, if it begins any launch's."""
    _, heading, names = line.partition(_LAUNCH_HEADING)
    return names.split() if heading else None


def logged_count(digits: str) -> int:
    """Raises a ValueError for what no counter of 64 bits prints."""
    if not _COUNT.fullmatch(digits):
        raise ValueError(f"`{digits:.40}` is not a count")
    return int(digits)


def increase(before: int, now: int) -> int:
    """Of a cumulative counter. Many are 32 bits wide, and are printed signed or unsigned."""
    return now - before if now >= before else (now - before) % (1 << 32)
