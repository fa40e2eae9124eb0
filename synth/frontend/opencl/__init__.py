"""The OpenCL 1.2 API, served from a Device. Each module here registers its own calls."""

from synth.frontend.opencl import buffers, kernels, platform, programs, queues, transfers
from synth.frontend.opencl.calls import functions, serve
from synth.frontend.opencl.runtime import Runtime

SONAME = "libOpenCL.so.1"
VERSIONS = tuple(f"OPENCL_{each}" for each in ("1.0", "1.1", "1.2", "2.0", "2.1", "2.2", "3.0"))
"""The symbol versions that a program may have been linked against."""

__all__ = [
    "SONAME",
    "VERSIONS",
    "Runtime",
    "buffers",
    "functions",
    "kernels",
    "platform",
    "programs",
    "queues",
    "serve",
    "transfers",
]
