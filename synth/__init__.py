"""Shrink a CUDA program into a miniature proxy with the same IPC, with no GPU.

Each call is imported on first use, since most bring in Numba. `synth.profile` is a subpackage, so
the call behind `synth profile` is `profile_program`.
"""

from synth.errors import SynthError
lazy from synth.workflow.api import profile as profile_program
lazy from synth.workflow.api import score, shrink, simulate, synthesize
lazy from synth.workflow.tools import cc, doctor, show

__all__ = [
    "SynthError",
    "cc",
    "doctor",
    "profile_program",
    "score",
    "show",
    "shrink",
    "simulate",
    "synthesize",
]
