"""Asks a toolkit how many registers the kernels of a CUDA source take."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from synth.frontend import Toolkit, cc, kernel_registers
from synth.gpus import Gpu
from synth.ptx.module import Module

type RegisterCounter = Callable[[str], dict[str, int]]
"""From a CUDA source to each of its kernels' registers."""


def register_counter(toolkit: Toolkit, gpu: Gpu) -> RegisterCounter:
    def count_registers(source: str) -> dict[str, int]:
        ptx = compile_to_ptx(source, toolkit, gpu)
        return {name: kernel_registers(ptx, name, toolkit) for name in Module(ptx).kernel_names}

    return count_registers


def compile_to_ptx(source: str, toolkit: Toolkit, gpu: Gpu) -> str:
    with tempfile.TemporaryDirectory() as folder:
        cuda, ptx = Path(folder, "proxy.cu"), Path(folder, "proxy.ptx")
        cuda.write_text(source)
        cc(["-ptx", str(cuda), "-o", str(ptx)], toolkit, gpu)
        return ptx.read_text()
