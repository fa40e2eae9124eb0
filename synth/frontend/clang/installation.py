"""Finds clang, and the libclc that holds OpenCL C's built-in functions for PTX."""

import functools
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from synth.errors import ToolError
from synth.frontend.tools import tool_output

CLANG_VARIABLE, LIBCLC_VARIABLE = "SYNTH_CLANG", "SYNTH_LIBCLC"
REMEDY = "apt install clang-19 libclc-19"

_LIBRARY = "nvptx64--nvidiacl.bc"
_LIBRARY_FOLDERS = ("lib/clc", "lib64/clc", "share/clc")


@dataclass(frozen=True)
class Clang:
    path: Path
    version: str
    libclc: Path

    @staticmethod
    def find() -> Clang:
        path, version = find_clang()
        return Clang(path, version, find_libclc(path))

    @property
    def name(self) -> str:
        return f"clang {self.version}"


def find_clang() -> tuple[Path, str]:
    """The chosen one, or else the newest on the PATH: it reads the libclc of any older release."""
    if chosen := os.environ.get(CLANG_VARIABLE):
        if not (found := shutil.which(chosen)):
            raise ToolError(f"{CLANG_VARIABLE} names {chosen}, which is not a program")
        path = Path(found).absolute()
        return path, _version(path)
    numbered = (each for folder in os.get_exec_path() for each in Path(folder).glob("clang-[0-9]*"))
    newest = max(numbered, key=lambda each: _numbers(each.name), default=None)
    paths = [Path(each).absolute() for each in (newest, shutil.which("clang")) if each]
    if not paths:
        raise ToolError("clang is missing, and OpenCL kernels need it; see `synth doctor`")
    return max(((each, _version(each)) for each in paths), key=lambda each: _numbers(each[1]))


def find_libclc(clang: Path | None) -> Path:
    if chosen := os.environ.get(LIBCLC_VARIABLE):
        path = Path(chosen, _LIBRARY) if Path(chosen).is_dir() else Path(chosen)
        if not path.is_file():
            raise ToolError(f"{LIBCLC_VARIABLE} names {chosen}, but there is no file {path}")
        return path.absolute()
    prefixes = [*([clang.resolve().parent.parent] if clang else []), Path("/usr")]
    for path in (prefix / each / _LIBRARY for prefix in prefixes for each in _LIBRARY_FOLDERS):
        if path.is_file():
            return path
    raise ToolError(f"libclc's {_LIBRARY} is missing, and OpenCL needs it; see `synth doctor`")


def _numbers(text: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", text)]


@functools.cache
def _version(path: Path) -> str:
    version = re.search(r"clang version (\d+(?:\.\d+)*)", tool_output([path, "--version"]))
    if version is None:
        raise ToolError(f"{path} is not clang: its --version names no release of it")
    return version[1]
