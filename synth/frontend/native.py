"""Builds OpenCL hosts, which need gcc and g++ but not nvcc."""

import re
from collections.abc import Sequence
from pathlib import Path

from synth.errors import CompileError, ToolError
from synth.frontend import opencl
from synth.frontend.artifacts import cached_folder
from synth.frontend.compiler import Compilation, cc
from synth.frontend.standin import standin_library
from synth.frontend.toolkit import Toolkit
from synth.frontend.tools import run_tool
from synth.gpus import Gpu

HOST_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".C")
HEADERS_REMEDY = "apt install opencl-c-headers opencl-clhpp-headers"

_HEADER = re.compile(r"\b(?:Open)?CL/(?:cl|cl2|opencl)\.h(?:pp)?\b")
_FOR_NVCC = re.compile(r"unrecognized command-line option|undefined reference to .(__)?cuda")
_FOR_GCC = re.compile(r"nvcc fatal +: (Unknown option|Value .* is not defined|'.*': expected a)")
_NOT_LINKING = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--version", "-v"}
_SEARCH_OPTIONS = ("-I", "-D", "-U", "-isystem", "-include")


def opencl_library() -> Path:
    return standin_library(opencl.SONAME, opencl.functions(), opencl.VERSIONS)


def is_opencl_build(args: Sequence[str]) -> bool:
    """Whether a compiler's arguments have no CUDA source, and include or link OpenCL."""
    if _has_cuda(args):
        return False
    if "-lOpenCL" in args:
        return True
    sources = [each for each in args if each.endswith(HOST_SUFFIXES) and not each.startswith("-")]
    searches = [
        word
        for word, before in zip(args, ["", *args], strict=False)
        if word.startswith(_SEARCH_OPTIONS) or before in _SEARCH_OPTIONS
    ]
    if not sources:
        return False
    headers = run_tool(["g++", "-x", "c++", "-M", "-MG", *searches, *sources]).stdout
    return _HEADER.search(headers) is not None


def either_cc(args: Sequence[str], toolkit: Toolkit, gpu: Gpu | None) -> Compilation:
    """nvcc or gcc. A Makefile's plain files and objects show which only by the other's failure."""
    is_opencl = is_opencl_build(args)
    try:
        return host_cc(args) if is_opencl else cc(args, toolkit, gpu)
    except CompileError as error:
        if _has_cuda(args) or not (_FOR_NVCC if is_opencl else _FOR_GCC).search(str(error)):
            raise
    return cc(args, toolkit, gpu) if is_opencl else host_cc(args)


def _has_cuda(args: Sequence[str]) -> bool:
    return any(each == "cu" or each.endswith((".cu", "=cu")) for each in args)


def host_cc(args: Sequence[str], compiler: str | None = None) -> Compilation:
    """Runs gcc, or this compiler, with a libOpenCL to link even where none is installed."""
    libraries: list[str] = []
    if not _NOT_LINKING & set(args):
        library = opencl_library()
        folder = cached_folder(
            "link", {"target": str(library)}, lambda new: (new / "libOpenCL.so").symlink_to(library)
        )
        libraries = [f"-L{folder}", "-Wl,--as-needed", "-lOpenCL", "-lstdc++", "-lm", "-pthread"]
    command = (compiler or "gcc", *args, *libraries)
    result = run_tool(command)
    # Many a Makefile builds its .c files with g++, and they are C++ in all but name.
    if result.returncode and not compiler and any(each.endswith(".c") for each in args):
        as_cpp = run_tool(["g++", *command[1:]])
        result = result if as_cpp.returncode else as_cpp
    if result.returncode:
        messages = (result.stdout + result.stderr).strip()
        if missing := re.search(rf"({_HEADER.pattern}): No such file", messages):
            raise ToolError(f"OpenCL's header {missing[1]} is missing: {HEADERS_REMEDY}")
        raise CompileError(f"{command[0]} failed:\n{messages}")
    return Compilation(tuple(result.args), result.stdout, result.stderr)
