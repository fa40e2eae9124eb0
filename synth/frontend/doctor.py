"""What is installed, what is missing, and how to get it."""

import ctypes
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from synth.cache import cache_folder
from synth.errors import ToolError
from synth.frontend.clang import installation
from synth.frontend.native import HEADERS_REMEDY
from synth.frontend.toolkit import Toolkit, cuobjdump
from synth.frontend.tools import run_tool, tool_output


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
            required=False,
        ),
        _check(
            "make",
            lambda: _tool("make"),
            "runs a proxy's Makefile",
            "apt install make",
            required=False,
        ),
        _check(
            "clang",
            _clang,
            "compiles OpenCL kernels",
            f"{installation.REMEDY}, or set {installation.CLANG_VARIABLE} to one",
            required=False,
        ),
        _check(
            "libclc",
            _libclc,
            "holds OpenCL's built-in functions",
            f"{installation.REMEDY}, or set {installation.LIBCLC_VARIABLE} to its folder",
            required=False,
        ),
        _check("OpenCL headers", _headers, "build OpenCL hosts", HEADERS_REMEDY, required=False),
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


def _clang() -> _Found:
    path, version = installation.find_clang()
    return version, str(path)


def _libclc() -> _Found:
    try:
        clang, _ = installation.find_clang()
    except ToolError:
        return None, str(installation.find_libclc(None))
    return None, str(installation.find_libclc(clang))


def _headers() -> _Found:
    listed = run_tool(["gcc", "-M", "-x", "c", "-include", "CL/cl.h", os.devnull]).stdout
    if not (header := re.search(r"\S*CL/cl\.h", listed)):
        raise ToolError("gcc finds no CL/cl.h")
    return None, header[0]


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
