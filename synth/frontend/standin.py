"""Builds the shared libraries that take the place of NVIDIA's and forward every call to us."""

from collections.abc import Collection, Sequence
from pathlib import Path

from synth.frontend.artifacts import cached_folder
from synth.frontend.channel import CALL_WORDS, NAME_BYTES
from synth.frontend.tools import tool_output
from synth.rendering import render


def standin_library(soname: str, functions: Collection[str], versions: Sequence[str] = ()) -> Path:
    """Without `versions`, every function has the soname as its version, as NVIDIA's do."""
    files = {
        "standin.c": render(
            "runtime/standin.c.j2",
            soname=soname,
            functions=sorted(functions),
            words=CALL_WORDS,
            name_bytes=NAME_BYTES,
        ),
        "standin.map": render(
            "runtime/standin.map.j2", soname=soname, functions=sorted(functions), versions=versions
        ),
    }

    def build(folder: Path) -> None:
        tool_output(
            [
                *("gcc", "-shared", "-fPIC", "-pthread", folder / "standin.c"),
                *("-Xlinker", f"--version-script={folder / 'standin.map'}"),
                *(f"-Wl,-soname,{soname}", "-o", folder / soname),
            ]
        )

    return cached_folder("standin", files, build) / soname
