"""Reads a list of programs, in the format of `workloads/workloads.toml`."""

import contextlib
import re
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

BUNDLED = Path(__file__).parents[1] / "workloads" / "workloads.toml"


@dataclass(frozen=True)
class Workload:
    name: str
    input: Path
    args: list[str]
    flags: list[str]
    passed: str | None
    """What the program's own check prints when it is right, as a regular expression."""
    folder: Path
    """Where it runs: the list's folder, or the entry's `folder` under that."""
    size: str | None
    """Words for the size of its input, where the arguments don't tell it."""

    @contextlib.contextmanager
    def checked_output(self) -> Iterator[TextIO]:
        """Moves to its folder, and gives a file for the program to print to."""
        with contextlib.chdir(self.folder), tempfile.TemporaryFile("w+") as printed:
            yield printed
            printed.seek(0)
            if self.passed and not re.search(self.passed, printed.read()):
                raise SystemExit(f"{self.name} did not pass its own check")


def read_suite(path: Path, size: str = "large") -> list[Workload]:
    """An entry gives `args`, or arguments for each size."""
    folder = path.resolve().parent
    return [
        Workload(
            entry["name"],
            folder / entry["input"],
            [str(each) for each in entry.get("args", entry.get(size, []))],
            entry.get("flags", []),
            entry.get("passed", "PASSED" if size in entry else None),
            folder / entry.get("folder", ""),
            entry.get("size"),
        )
        for entry in tomllib.loads(path.read_text())["workloads"]
    ]
