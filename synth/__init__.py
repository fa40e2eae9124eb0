"""Shrink a CUDA program into a miniature proxy with the same IPC, with no GPU.

The calls are in `synth.workflow.api`, which is imported on first use since it brings in the compilers.
"""

from synth.errors import SynthError

__all__ = ["SynthError"]
