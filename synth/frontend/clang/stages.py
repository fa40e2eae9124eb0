"""Runs clang: from OpenCL C to LLVM's text, which is our program binary, and from that to PTX."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from synth.errors import CompileError
from synth.frontend.artifacts import cached_folder
from synth.frontend.clang.installation import Clang
from synth.frontend.clang.options import BuildOptions
from synth.frontend.tools import run_tool
from synth.leftovers import scratch_folder
from synth.rendering import render

RANGE_PARAM = "__ndrange"
TRIPLE = "nvptx64-nvidia-nvcl"
EXTENSIONS = (
    "cl_khr_byte_addressable_store",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
)

# One target for every machine: OpenCL C has nothing that a later one would compile otherwise.
_TARGET = (f"--target={TRIPLE}", "-march=sm_70", "--cuda-feature=+ptx70", "-nogpulib", "-O3")
_QUIET = ("-fno-crash-diagnostics", "-Wno-linker-warnings", "-Wno-unused-command-line-argument")
_LANGUAGE = (
    *("-x", "cl", "-cl-std=CL1.2", "-cl-kernel-arg-info", "-D__OPENCL_VERSION__=120"),
    *("-Xclang", "-cl-ext=-all," + ",".join(f"+{each}" for each in EXTENSIONS)),
)
# Later releases of clang reject what the drivers that programs were written for only warn of.
_LENIENT = ("-Wno-error=int-conversion", "-Wno-error=incompatible-pointer-types")
_UNOPTIMISED_TEXT = ("-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes")

_HELPER = re.compile(
    r"^define (?!.* !kernel_arg_addr_space )"
    r"(?:(?:internal|private|available_externally|linkonce_odr|weak|dso_local|hidden) )*",
    re.MULTILINE,
)
_ATTRIBUTES = re.compile(r"^attributes #.*", re.MULTILINE)


def compile_source(
    clang: Clang,
    source: bytes,
    name: str,
    options: BuildOptions,
    folder: Path,
    headers: Mapping[str, bytes] | None = None,
) -> tuple[str, str]:
    """LLVM's text and the warnings. Includes are found from `folder`, and messages say `name`."""
    with scratch_folder() as scratch:
        for header, text in (headers or {}).items():
            path = Path(scratch, "headers", header).resolve()
            if not path.is_relative_to(scratch.resolve()):
                raise CompileError(f"the name of the header {header} is not a plain relative path")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
        unit = Path(scratch, "source", name)
        unit.parent.mkdir()
        unit.write_bytes(source)
        includes = (f"-I{scratch}/headers", *options.flags, "-I.")
        libraries = _linking("-mlink-builtin-bitcode", [_builtins(clang), clang.libclc])
        flags = (*_LANGUAGE, *_LENIENT, "-gline-directives-only", *includes, *libraries)
        prefix = f"{unit.parent}/"
        flags += (f"-ffile-prefix-map={prefix}=", *_UNOPTIMISED_TEXT)
        return _run(clang, [*flags, unit], folder, prefix)


def link_units(clang: Clang, units: Sequence[str]) -> str:
    with scratch_folder() as scratch:
        first, *others = paths = [scratch / f"{index}.ll" for index in range(len(units))]
        for path, unit in zip(paths, units, strict=True):
            path.write_text(unit)
        packed = [path.with_suffix(".bc") for path in others]
        for path, output in zip(others, packed, strict=True):
            _run(clang, [*_UNOPTIMISED_TEXT[1:], "-c", path], output=output)
        return _run(clang, [*_UNOPTIMISED_TEXT, *_linking("-mlink-bitcode-file", packed), first])[0]


def generate_ptx(clang: Clang, ir: str) -> str:
    """Every call is inlined, as NVIDIA's driver does it, so only kernels are left."""
    ir = _HELPER.sub("define internal ", ir)
    ir = _ATTRIBUTES.sub(lambda each: re.sub(r" (noinline|optnone)\b", "", each[0]), ir)
    with scratch_folder() as scratch:
        path = scratch / "program.ll"
        path.write_text(ir)
        flags = ("-mllvm", "-inline-threshold=10000000", "-fno-vectorize", "-fno-slp-vectorize")
        return _run(clang, ["-S", *flags, path], prefix=f"{scratch}/")[0]


def _builtins(clang: Clang) -> Path:
    def build(folder: Path) -> None:
        flags = (*_LANGUAGE, "-c", "-emit-llvm", folder / "builtins.cl")
        _run(clang, flags, output=folder / "builtins.bc")

    source = render("runtime/builtins.cl.j2", range_param=RANGE_PARAM)
    files = {"builtins.cl": source, "compiler": f"{clang.path} {clang.version} {_TARGET}"}
    return cached_folder("builtins", files, build) / "builtins.bc"


def _linking(option: str, files: Sequence[Path]) -> list[str]:
    return [word for file in files for word in ("-Xclang", option, "-Xclang", str(file))]


def _run(
    clang: Clang,
    arguments: Sequence[str | Path],
    folder: Path | None = None,
    prefix: str = "",
    output: str | Path = "-",
) -> tuple[str, str]:
    result = run_tool([clang.path, *_TARGET, *_QUIET, *arguments, "-o", output], folder)
    messages = result.stderr.replace(prefix, "").partition("PLEASE submit a bug report")[0].strip()
    if result.returncode:
        raise CompileError(f"{clang.name} failed:\n{messages}")
    return result.stdout, messages
