"""Turns the user's input into a program that can be captured."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from synth.errors import CaptureError
from synth.frontend.binary import Binary, read_binary
from synth.frontend.clang import Clang
from synth.frontend.compiler import cc
from synth.frontend.fatbin import holds_ptx
from synth.frontend.native import host_cc, is_opencl_build
from synth.frontend.toolkit import NEWEST_CUDA, OLDEST_CUDA, Toolkit
from synth.gpus import Gpu

_SOURCE_SUFFIXES = (".cu", ".c", ".cc", ".cpp", ".cxx")
_DEVICE_CODE_SUFFIXES = (".cu", ".o", ".a", ".so")
_REBUILD = 'build it with `synth cc` in place of nvcc, as in `make NVCC="synth cc"`'


@dataclass(frozen=True)
class HostProgram:
    name: str
    path: Path
    compiler: str
    """Such as "nvcc 13.5.79", "clang 19.1.7", or "CUDA 11", which is all that a program tells."""
    toolkit: Toolkit
    """Its ptxas counts the kernels' registers."""
    cuda_major: int | None
    imports: dict[str, frozenset[str]]
    clang: Clang | None = None
    """It compiles the program's OpenCL kernels, if it can have any."""


def prepare(
    input: Path, gpu: Gpu, toolkit: Toolkit, flags: Sequence[str], workdir: Path
) -> HostProgram:
    """Builds a source file into `workdir`, or checks a built program."""
    try:
        input.open("rb").close()
    except OSError as error:
        raise CaptureError(f"cannot read {input}: {error.strerror}") from None
    if input.suffix in _SOURCE_SUFFIXES:
        return _built(input, gpu, toolkit, flags, workdir)
    program = input.absolute()
    binary = read_binary(program)
    if flags:
        raise CaptureError(f"{input} is already built, so it takes no compiler flags")
    if binary.links_opencl and not binary.device_code:
        return _opencl_host(input.name, program, toolkit, binary)
    major = _runtime_release(input, binary)
    if not any(holds_ptx(path) for path in binary.device_code):
        raise CaptureError(f"{input} holds no PTX; {_REBUILD}")
    return HostProgram(
        input.name, program, f"CUDA {major}", toolkit, major, binary.imports, _clang_for(binary)
    )


def _opencl_host(name: str, program: Path, toolkit: Toolkit, binary: Binary) -> HostProgram:
    clang = Clang.find()
    return HostProgram(name, program, clang.name, toolkit, binary.cuda_major, binary.imports, clang)


def _clang_for(binary: Binary) -> Clang | None:
    return Clang.find() if binary.links_opencl else None


def _built(
    source: Path, gpu: Gpu, toolkit: Toolkit, flags: Sequence[str], workdir: Path
) -> HostProgram:
    program = workdir.absolute() / source.stem
    files = [str(source.absolute()), *flags]
    if is_opencl := is_opencl_build(files):
        host_cc([*files, "-o", str(program)])
    else:
        # nvcc takes a .c or .cpp file for plain host code, but the kernels must be somewhere.
        has_kernels = any(each.endswith(_DEVICE_CODE_SUFFIXES) for each in files)
        cc([*([] if has_kernels else ["-x", "cu"]), *files, "-o", str(program)], toolkit, gpu)
    if not program.exists():
        raise CaptureError(f"with these flags, no program was built: {' '.join(flags)}")
    binary = read_binary(program)
    if is_opencl:
        return _opencl_host(source.name, program, toolkit, binary)
    return HostProgram(
        source.name,
        program,
        toolkit.name,
        toolkit,
        toolkit.major,
        binary.imports,
        _clang_for(binary),
    )


def _runtime_release(program: Path, binary: Binary) -> int:
    if binary.cuda_major is None and binary.device_code:
        raise CaptureError(
            f"{program} has a static CUDA runtime, which we can't replace; {_REBUILD}"
        )
    if binary.cuda_major is None:
        raise CaptureError(
            f"{program} is not a CUDA or OpenCL program: it links neither libcudart nor libOpenCL"
        )
    if not OLDEST_CUDA <= binary.cuda_major <= NEWEST_CUDA:
        raise CaptureError(
            f"{program} was built by CUDA {binary.cuda_major}, and CUDA {OLDEST_CUDA} to "
            f"{NEWEST_CUDA} are supported; {_REBUILD}"
        )
    return binary.cuda_major
