"""The files of a proxy's folder."""

import re
from dataclasses import dataclass

from synth.gpus import Gpu
from synth.proxy.emit.host_tables import HostTables
from synth.proxy.emit.occupancy import keep_occupancy
from synth.proxy.emit.registers import RegisterCounter
from synth.proxy.emit.symbols import Symbols
from synth.proxy.script import Script
from synth.rendering import render

_FILES = ("proxy.cu", "Makefile", "README.md")


@dataclass(frozen=True)
class Header:
    id: str
    program: str
    thread_instructions: int
    """The original's."""


def emit(
    script: Script, header: Header, gpu: Gpu, count_registers: RegisterCounter
) -> dict[str, str]:
    """Each file's name and text."""
    symbols = Symbols(script)
    major, minor = gpu.compute_capability
    values = {
        "header": Header(_inert(header.id), _inert(header.program), header.thread_instructions),
        "arena_bytes": max(script.arena_bytes, 256),
        "capability": 10 * major + minor,
        "symbols": symbols,
        "tables": HostTables(script, symbols, gpu),
        "cuda_kernels": keep_occupancy(script, symbols, gpu, count_registers),
    }
    return {name: render(f"proxy/{name}.j2", **values) for name in _FILES}


def _inert(text: str) -> str:
    """One word that means nothing to C, make or Markdown."""
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", text) or "_"
