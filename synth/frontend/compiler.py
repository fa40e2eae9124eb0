"""Runs nvcc with the flags that make a program capturable."""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from synth.errors import CompileError, ToolError, UnsupportedError
from synth.frontend.artifacts import cached_folder
from synth.frontend.cudart.headers import cuda_home, header_flags, texture_flags
from synth.frontend.libraries import library_named, library_of
from synth.frontend.toolkit import Toolkit
from synth.frontend.tools import run_tool
from synth.gpus import Gpu

_DEFAULT_CAPABILITY = (7, 5)

_OVERRIDDEN_OPTIONS = {
    *("-arch", "--gpu-architecture", "-code", "--gpu-code"),
    *("-gencode", "--generate-code", "-cudart", "--cudart"),
}

# Old Makefiles name the driver whether or not they call it, and few machines without a GPU have it.
_DROPPED_LIBRARIES = {"cudart_static", "cuda"}


@dataclass(frozen=True)
class Compilation:
    command: tuple[str, ...]
    stdout: str
    stderr: str
    """nvcc's warnings."""


def cc(args: Sequence[str], toolkit: Toolkit, gpu: Gpu | None = None) -> Compilation:
    """Runs nvcc on these arguments, with our target and runtime in place of theirs."""
    if shutil.which("g++") is None:
        raise ToolError("g++ is missing, and nvcc needs it; see `synth doctor`")
    major, minor = gpu.compute_capability if gpu else _DEFAULT_CAPABILITY
    if list(args) == ["--print-home"]:
        return Compilation((), f"{cuda_home(toolkit, (major, minor))}\n", "")
    target = toolkit.target_for(10 * major + minor)
    # CUDA 13 has no NVTX library; our header's markers need none.
    dropped = _DROPPED_LIBRARIES | ({"nvToolsExt"} if toolkit.major >= 13 else set())
    command = (
        str(toolkit.nvcc),
        *("-gencode", f"arch=compute_{target},code=compute_{target}", "-cudart", "shared"),
        *([] if {"-G", "--device-debug"} & set(args) else ["-lineinfo"]),
        *header_flags(toolkit),
        *_runtime_flags(toolkit),
        *_kept(args, dropped),
    )
    result = run_tool(command)
    if result.returncode and (textures := texture_flags(result.stdout + result.stderr)):
        command += tuple(textures)
        result = run_tool(command)
    if result.returncode:
        messages = (result.stdout + result.stderr).strip()
        _refuse_missing_library(messages)
        raise CompileError(f"{toolkit.name} failed:\n{messages}")
    return Compilation(command, result.stdout, result.stderr)


def _kept(args: Sequence[str], dropped_libraries: set[str]) -> Iterator[str]:
    remaining = iter(args)
    for arg in remaining:
        option, equals, value = arg.partition("=")
        if option in _OVERRIDDEN_OPTIONS:
            if not equals:
                next(remaining, None)
        elif option in ("-l", "--library"):
            yield from _kept_libraries(value if equals else next(remaining, ""), dropped_libraries)
        elif arg.startswith("-l") and set(arg[2:].split(",")) & dropped_libraries:
            yield from _kept_libraries(arg[2:], dropped_libraries)
        elif arg in ("-Xcompiler", "-Xlinker", "-Xptxas", "-Xnvlink"):
            yield from (arg, next(remaining, ""))
        else:
            yield arg


def _kept_libraries(names: str, dropped: set[str]) -> list[str]:
    return [f"-l{name}" for name in names.split(",") if name not in dropped]


def _runtime_flags(toolkit: Toolkit) -> list[str]:
    """The wheels have libcudart.so.13 but not the libcudart.so that the linker looks for."""
    runtime = toolkit.nvcc.parent.parent / "lib" / f"libcudart.so.{toolkit.major}"
    if not runtime.exists():
        return []

    def link(folder: Path) -> None:
        (folder / "libcudart.so").symlink_to(runtime)

    return ["-L", str(cached_folder("link", {"target": str(runtime)}, link))]


def _refuse_missing_library(messages: str) -> None:
    """Installing such a library would only lead to a later refusal, so say so now."""
    named = re.findall(r"error: (\w+?)(?:_v2)?\.h: No such file|cannot find -l(\w+)", messages)
    called = re.findall(r"undefined reference to .(\w+)", messages)
    suspects = [library_named(header or stem) for header, stem in named if "_kernel" not in header]
    for library in [*suspects, *map(library_of, called)]:
        if library and library.refusal:
            raise UnsupportedError(
                f"the program needs {library.title}, which {library.refusal}:\n{messages}"
            )
