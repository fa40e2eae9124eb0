"""The files of a proxy's folder."""

import re
from dataclasses import dataclass

from synth.emulator.memory import ALIGNMENT, HEAP_START
from synth.errors import UnsupportedError
from synth.gpus import Gpu
from synth.proxy.emit.host_tables import HostTables
from synth.proxy.emit.occupancy import keep_occupancy
from synth.proxy.emit.opencl import OpenClKernel
from synth.proxy.emit.registers import RegisterCounter
from synth.proxy.emit.statements import CONSTANT_ADDRESS
from synth.proxy.emit.symbols import Symbols, round_up
from synth.proxy.script import Script
from synth.ptx.capability import least_capability
from synth.ptx.meanings.addresses import WINDOWS
from synth.rendering import render

_FILES = ("proxy.cu", "proxy.cl", "proxy_host.c", "Makefile", "README.md", "define-proxy.yml")
_APP_PROGRAM_CHARACTERS = 32
_OLDEST_BUILT = (7, 5)
# OpenCL promises room for 1,024 bytes of arguments, and a kernel's others take 32.
_MOST_BYTES_BY_VALUE = 960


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
    _check_capability(script, gpu)
    symbols = Symbols(script)
    major, minor = gpu.compute_capability
    values = {
        "header": Header(_inert(header.id), _inert(header.program), header.thread_instructions),
        "app": _app_name(header),
        "arena_bytes": round_up(max(script.arena_bytes, 1), ALIGNMENT),
        "capability": 10 * major + minor,
        "symbols": symbols,
        "tables": HostTables(script, symbols, gpu),
        "cuda_kernels": keep_occupancy(script, symbols, gpu, count_registers),
        "opencl_kernels": [
            OpenClKernel(index, kernel, symbols) for index, kernel in enumerate(script.kernels)
        ],
        "params_by_value": symbols.param_bytes <= _MOST_BYTES_BY_VALUE,
        "addresses": WINDOWS | {"const": CONSTANT_ADDRESS, "arena": HEAP_START},
    }
    return {name: render(f"proxy/{name}.j2", **values) for name in _FILES}


def _check_capability(script: Script, gpu: Gpu) -> None:
    """The proxy is built for the machine, and a kernel given as PTX may be newer than that."""
    for kernel in script.kernels:
        newest = max({at.mnemonic: at for at in kernel.body}.values(), key=least_capability)
        if (needed := least_capability(newest)) > max(gpu.compute_capability, _OLDEST_BUILT):
            raise UnsupportedError(
                f"kernel {kernel.name} has {newest.mnemonic}, which needs compute capability "
                f"{needed[0]}.{needed[1]}, and {gpu.name} is older. Choose a newer --gpu, or "
                "leave out --target native"
            )


def _app_name(header: Header) -> str:
    """Accel-Sim's scripts tell apps apart by this, and put it in paths and shell commands."""
    name = f"proxy_{header.program[:_APP_PROGRAM_CHARACTERS]}_{header.id}"
    return re.sub(r"[^A-Za-z0-9]", "_", name)


def _inert(text: str) -> str:
    """One word that means nothing to C, make or Markdown."""
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", text) or "_"
