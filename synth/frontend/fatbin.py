"""Extracts PTX from the fat binaries that nvcc embeds, one for each translation unit."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from synth.frontend.toolkit import cuobjdump
from synth.frontend.tools import run_tool, tool_output

_SECTION = re.compile(r"^Fatbin (\w+) code:\n=+\n((?:.+\n)+)", re.MULTILINE)


@dataclass(frozen=True)
class EmbeddedPtx:
    text: str
    target: int
    max_registers: int | None
    """From -maxrregcount, which nvcc keeps beside the PTX and not in it."""


def extract_ptx(fatbin: bytes) -> EmbeddedPtx | None:
    """The PTX for the highest target, or None if there is only SASS."""
    with tempfile.NamedTemporaryFile(suffix=".fatbin") as file:
        file.write(fatbin)
        file.flush()
        _, *fields = _SECTION.split(tool_output([cuobjdump(), "-ptx", file.name]))
    sections = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    found = [_embedded(header, text) for kind, header, text in sections if kind == "ptx"]
    return max(found, key=lambda ptx: ptx.target, default=None)


def holds_ptx(program: Path) -> bool:
    listing = run_tool([cuobjdump(), "-all", "-lptx", program]).stdout
    return any(line.startswith("PTX file") for line in listing.splitlines())


def _embedded(header: str, text: str) -> EmbeddedPtx:
    (target,) = re.findall(r"^arch = sm_(\d+)", header, re.MULTILINE)
    limits = re.findall(r"-maxrregcount[= ]+(\d+)", header)
    return EmbeddedPtx(text.strip() + "\n", int(target), int(limits[-1]) if limits else None)
