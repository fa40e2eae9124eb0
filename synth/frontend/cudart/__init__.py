"""The CUDA runtime API, served from a Device. Each module here registers its own calls."""

from synth.frontend.cudart import (
    arrays,
    copies,
    devices,
    kernels,
    launches,
    memory,
    status,
    streams,
    unified,
)
from synth.frontend.cudart.calls import serve, served
from synth.frontend.cudart.runtime import Runtime

__all__ = [
    "Runtime",
    "arrays",
    "copies",
    "devices",
    "kernels",
    "launches",
    "memory",
    "serve",
    "served",
    "status",
    "streams",
    "unified",
]
