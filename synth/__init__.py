"""Shrink a CUDA or OpenCL program into a miniature proxy with the same IPC, with no GPU.

Each call is imported on first use, since most bring in Numba. `synth.profile`, `synth.gpus` and
`synth.study` are subpackages, so the calls behind those commands are `profile_program`,
`list_gpus`, `describe_gpu` and `run_study`.
"""

from synth.errors import SynthError
lazy from synth.frontend.bare.description import KernelLaunch, LocalMemory
lazy from synth.report.program_page import write_report
lazy from synth.study.api import run_study
lazy from synth.workflow.api import profile as profile_program
lazy from synth.workflow.api import shrink, synthesize
lazy from synth.workflow.corunning import corun
lazy from synth.workflow.estimating import estimate
lazy from synth.workflow.machines import describe_gpu, list_gpus
lazy from synth.workflow.predicting import predict
lazy from synth.workflow.scoring import score
lazy from synth.workflow.simulating import simulate
lazy from synth.workflow.tools import cc, doctor, show
lazy from synth.workflow.tracing import trace

__all__ = [
    "KernelLaunch",
    "LocalMemory",
    "SynthError",
    "cc",
    "corun",
    "describe_gpu",
    "doctor",
    "estimate",
    "list_gpus",
    "predict",
    "profile_program",
    "run_study",
    "score",
    "show",
    "shrink",
    "simulate",
    "synthesize",
    "trace",
    "write_report",
]
