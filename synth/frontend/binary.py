"""Reads what a built program, with its shared libraries, needs from NVIDIA's."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from synth.errors import CaptureError
from synth.frontend.libraries import library_named
from synth.frontend.tools import run_tool


@dataclass(frozen=True)
class Binary:
    cuda_major: int | None
    """The release of the shared runtime that it links, if it links one."""
    imports: dict[str, frozenset[str]]
    """By soname, the functions that it takes from each of NVIDIA's libraries."""
    device_code: tuple[Path, ...]
    """The files that embed fat binaries."""
    links_opencl: bool


def read_binary(program: Path) -> Binary:
    with program.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            raise CaptureError(f"{program} is not a built program, nor a .cu, .c or .cpp source")
    description = _describe(program)
    if not re.search(r"Type: +EXEC|program interpreter", description):
        raise CaptureError(f"{program} is an object, a library or damaged; it is not a program")
    if "X86-64" not in description:
        raise CaptureError(f"{program} was not built for x86-64")
    if not os.access(program, os.X_OK):
        raise CaptureError(f"{program} is not executable")
    descriptions = {program: description} | {each: _describe(each) for each in _libraries(program)}
    everything = "\n".join(descriptions.values())
    runtimes = {int(each) for each in re.findall(r"\[libcudart\.so\.(\d+)[\d.]*\]", everything)}
    if len(runtimes) > 1:
        raise CaptureError(f"{program} links the runtimes of several CUDA releases")
    return Binary(
        cuda_major=min(runtimes, default=None),
        imports=_imports(everything),
        device_code=tuple(path for path, text in descriptions.items() if " .nv_fatbin " in text),
        links_opencl="[libOpenCL.so" in everything,
    )


def is_runtime(soname: str) -> bool:
    return _stem(soname) == "cudart"


def _stem(soname: str) -> str:
    return soname.removeprefix("lib").partition(".so")[0]


def _is_replaced(soname: str) -> bool:
    return _stem(soname) in ("cudart", "OpenCL") or library_named(_stem(soname)) is not None


def _describe(path: Path) -> str:
    return run_tool(["readelf", "-W", "-h", "-l", "-S", "-d", "--dyn-syms", path]).stdout


def _libraries(program: Path) -> list[Path]:
    found = re.findall(r"^\s(\S+) => (.+) \(0x", run_tool(["ldd", program]).stdout, re.MULTILINE)
    return [Path(path) for soname, path in found if not _is_replaced(soname)]


def _imports(description: str) -> dict[str, frozenset[str]]:
    undefined = re.findall(r" UND (\w+)(?:@(\S+))?", description)
    imports = {}
    for soname in sorted(set(re.findall(r"\(NEEDED\).*\[(.+)\]", description))):
        if is_runtime(soname):
            imports[soname] = frozenset(name for name, version in undefined if version == soname)
        elif library := library_named(_stem(soname)):
            # By name, because the driver's symbols have no versions.
            imports[soname] = frozenset(
                name for name, _ in undefined if re.match(library.functions, name)
            )
    return imports
