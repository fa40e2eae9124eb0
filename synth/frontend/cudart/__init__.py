"""The CUDA runtime API, served from a Device. Each module here registers its own calls."""

from synth.frontend.cudart import copies, devices, kernels, memory, status, streams
from synth.frontend.cudart.calls import serve, served
from synth.frontend.cudart.runtime import Runtime

__all__ = [
    "Runtime",
    "copies",
    "devices",
    "kernels",
    "memory",
    "serve",
    "served",
    "status",
    "streams",
]
