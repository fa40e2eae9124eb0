"""Asks a toolkit how many registers the kernels of a CUDA source take."""

from collections.abc import Callable

from synth.frontend import Toolkit, cc, kernel_registers
from synth.gpus import Gpu
from synth.leftovers import scratch_folder
from synth.ptx.module import Module

type RegisterCounter = Callable[[str], dict[str, int]]
"""From a CUDA source to each of its kernels' registers."""


def register_counter(toolkit: Toolkit, gpu: Gpu) -> RegisterCounter:
    def count_registers(source: str) -> dict[str, int]:
        ptx = compile_to_ptx(source, toolkit, gpu)
        return {name: kernel_registers(ptx, name, toolkit) for name in Module(ptx).kernel_names}

    return count_registers


def compile_to_ptx(source: str, toolkit: Toolkit, gpu: Gpu) -> str:
    with scratch_folder() as folder:
        cuda, ptx = folder / "proxy.cu", folder / "proxy.ptx"
        cuda.write_text(source)
        cc(["-ptx", str(cuda), "-o", str(ptx)], toolkit, gpu)
        return ptx.read_text()
