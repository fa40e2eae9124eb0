"""What is installed, what is missing, and how to get it."""

import ctypes
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from synth.cache import cache_folder
from synth.errors import ToolError
from synth.frontend.toolkit import Toolkit, cuobjdump
from synth.frontend.tools import tool_output


@dataclass(frozen=True)
class Check:
    name: str
    required: bool
    found: bool
    version: str | None
    detail: str
    """Where it is, or why it was not found."""
    purpose: str
    remedy: str


type _Found = tuple[str | None, str]


def checks(nvcc: Path | None = None) -> tuple[Check, ...]:
    wheel = "pip install nvidia-cuda-nvcc"
    return (
        _check("g++", lambda: _tool("g++"), "builds host code", "apt install g++"),
        _check("readelf", lambda: _tool("readelf"), "inspects programs", "apt install binutils"),
        _check("nvcc", lambda: _tool(Toolkit.find(nvcc).nvcc), "builds CUDA programs", wheel),
        _check("ptxas", lambda: _tool(Toolkit.find(nvcc).ptxas), "counts registers", wheel),
        _check(
            "cuobjdump",
            lambda: _tool(cuobjdump()),
            "extracts PTX",
            "pip install nvidia-cuda-cuobjdump",
        ),
        _check(
            "cache folder",
            _cache,
            "keeps compiled code",
            "set XDG_CACHE_HOME to a folder that can be written",
        ),
        _check(
            "make",
            lambda: _tool("make"),
            "runs a proxy's Makefile",
            "apt install make",
            required=False,
        ),
        _check(
            "OpenCL runtime",
            _opencl,
            "runs proxy.cl",
            "apt install pocl-opencl-icd ocl-icd-opencl-dev",
            required=False,
        ),
    )


def _check(
    name: str, probe: Callable[[], _Found], purpose: str, remedy: str, required: bool = True
) -> Check:
    try:
        version, detail = probe()
    except (ToolError, OSError) as error:
        reason = str(error).removesuffix("; see `synth doctor`")
        return Check(name, required, False, None, reason, purpose, remedy)
    return Check(name, required, True, version, detail, purpose, remedy)


def _tool(program: str | Path) -> _Found:
    text = tool_output([program, "--version"])
    version = re.search(r"(?:, V| )(\d+(?:\.\d+)+)$", text, re.MULTILINE)
    return version[1] if version else None, str(program)


def _cache() -> _Found:
    cache_folder().mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=cache_folder()).close()
    return None, str(cache_folder())


def _opencl() -> _Found:
    platform_version, platform_name = 0x0901, 0x0902
    loader = ctypes.CDLL("libOpenCL.so.1")
    platform = ctypes.c_void_p()
    if loader.clGetPlatformIDs(1, ctypes.byref(platform), None):
        raise ToolError("the OpenCL loader is installed, but no platform is")

    def describe(key: int) -> str:
        text = ctypes.create_string_buffer(1024)
        loader.clGetPlatformInfo(platform, key, ctypes.c_size_t(len(text)), text, None)
        return text.value.decode()

    return " ".join(describe(platform_version).split()[:2]), describe(platform_name)
