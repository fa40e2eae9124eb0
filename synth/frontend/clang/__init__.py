"""Compiles OpenCL C, with clang and libclc, to PTX that launches as a CUDA kernel does."""

from synth.frontend.clang.installation import Clang
from synth.frontend.clang.kernels import DeviceKernel, Executable, Loader, NdRange
from synth.frontend.clang.options import BuildOptions
from synth.frontend.clang.signatures import Argument, Signature, Space
from synth.frontend.clang.stages import compile_source, link_units

__all__ = [
    "Argument",
    "BuildOptions",
    "Clang",
    "DeviceKernel",
    "Executable",
    "Loader",
    "NdRange",
    "Signature",
    "Space",
    "compile_source",
    "link_units",
]
