"""Builds a host program, runs it against a stand-in runtime, and records what it asks for."""

from synth.frontend.capturing import capture
from synth.frontend.compiler import Compilation, cc
from synth.frontend.doctor import Check, checks
from synth.frontend.host import HostProgram, prepare
from synth.frontend.recording import Recording
from synth.frontend.registers import kernel_registers
from synth.frontend.toolkit import Toolkit

__all__ = [
    "Check",
    "Compilation",
    "HostProgram",
    "Recording",
    "Toolkit",
    "capture",
    "cc",
    "checks",
    "kernel_registers",
    "prepare",
]
