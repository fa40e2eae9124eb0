"""Builds a host program, runs it against a stand-in runtime, and records what it asks for."""

lazy from synth.frontend.capturing import capture
lazy from synth.frontend.compiler import Compilation, cc
lazy from synth.frontend.doctor import Check, checks
lazy from synth.frontend.host import HostProgram, prepare
lazy from synth.frontend.recording import Recording
lazy from synth.frontend.registers import kernel_registers
lazy from synth.frontend.toolkit import Toolkit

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
