"""The arguments that several calls of the API share."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from synth.errors import CaptureError, OutputError, UsageError
from synth.frontend import Toolkit
from synth.frontend.bare.description import KernelLaunch
from synth.gpus import Gpu
from synth.proxy.manifest import FILE_NAME, Match, Method
from synth.proxy.synthesis import Settings
from synth.ptx.portable import Target
from synth.workflow.machines import machine_of
from synth.workflow.running import Invocation

type StrPath = str | os.PathLike[str]
type Input = StrPath | KernelLaunch | Sequence[KernelLaunch]

DEFAULT_GPU = "rtx2060"
REPORT_NAME = "report.html"


def toolkit(nvcc: StrPath | None) -> Toolkit:
    return Toolkit.find(Path(nvcc) if nvcc else None)


def invocation(
    input: Input,
    args: Sequence[str],
    flags: Sequence[str],
    nvcc: StrPath | None,
    stdout: TextIO | None,
) -> Invocation:
    launches: tuple[KernelLaunch, ...] = ()
    if isinstance(input, (str, os.PathLike)):
        path = Path(input)
        if path.suffix in (".cl", ".ptx"):
            raise CaptureError(
                f"{path} holds only kernels. Give a host program, or a launch file: TOML with "
                "their `source`, `grid`, `block` and `args`"
            )
    else:
        listed = input if isinstance(input, Sequence) else [input]
        launches = tuple(each for each in listed if isinstance(each, KernelLaunch))
        if not 0 < len(launches) == len(listed):
            raise UsageError("the input is a path, a KernelLaunch or a list of those launches")
        path = Path(launches[0].source)
    made = Invocation(path, tuple(map(str, args)), flags, toolkit(nvcc), stdout, launches)
    if made.args and not made.has_host:
        raise UsageError("only a program takes arguments; a kernel's are the `args` of its launch")
    return made


def settings(
    method: Method | None,
    max_error: float,
    trip_factor: float | None,
    speedup: float | None,
    match: Match,
    all_sms: bool,
    target: Target = "stock",
    panel: Sequence[StrPath | Gpu] = (),
) -> Settings:
    if not 0 < max_error < 1:
        raise UsageError(f"the error bound is a fraction between 0 and 1, not {max_error:g}")
    if method not in (None, "all", "loops"):
        raise UsageError(f"the method is `all` or `loops`, not `{method}`")
    if trip_factor is not None and not 1 <= trip_factor < math.inf:
        raise UsageError(f"the trip factor must be at least 1, not {trip_factor:g}")
    if trip_factor is not None and method == "all":
        raise UsageError("a trip factor sets the cut of the method `loops`, not of `all`")
    method = method or ("loops" if trip_factor else "all")
    if match not in ("estimate", "raw"):
        raise UsageError(f"what must match is `estimate` or `raw`, not `{match}`")
    if speedup is not None and not 1 <= speedup < math.inf:
        raise UsageError(f"the speed-up must be at least 1, not {speedup:g}")
    if speedup and method == "loops":
        raise UsageError("the method `loops` takes a trip factor, not a speed-up")
    if match == "raw" and (speedup or method == "loops"):
        raise UsageError("a raw match has a search of its own, with no speed-up or other method")
    if target not in ("stock", "native"):
        raise UsageError(f"the target is `stock` or `native`, not `{target}`")
    machines = tuple(map(machine_of, panel))
    return Settings(method, max_error, trip_factor, speedup, match, all_sms, target, panel=machines)


def check_folder(folder: Path) -> None:
    """Refuses, before any long work, a folder in which a proxy would replace other files."""
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"cannot write the proxy to {folder}: it is not a folder")
    if not (folder / FILE_NAME).exists() or "kernel-synth" not in _start_of(folder / FILE_NAME):
        names: tuple[str, ...] = ("Makefile", "README.md", "proxy.cu", "proxy.cl", "proxy_host.c")
        names += ("define-proxy.yml", REPORT_NAME, FILE_NAME)
        if taken := [name for name in names if (folder / name).exists()]:
            raise OutputError(
                f"{folder} holds a {taken[0]} that is no proxy's; name another folder"
            )


def check_file(path: Path, input: Path) -> None:
    if path.is_dir():
        raise OutputError(f"cannot write {path}: it is a folder")
    if path.exists() and input.exists() and path.samefile(input):
        raise OutputError(f"cannot write {path}: it is the input")


def _start_of(path: Path) -> str:
    with path.open(errors="replace") as file:
        return file.read(100)
