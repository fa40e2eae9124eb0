"""Prints a script as programs that need nothing of ours, and reads what they print."""

from synth.proxy.emit.files import Header, emit
from synth.proxy.emit.opencl import opencl_stand_ins
from synth.proxy.emit.output import ProxyLaunch, ProxyOutput, parse_output
from synth.proxy.emit.registers import RegisterCounter, register_counter

__all__ = [
    "Header",
    "ProxyLaunch",
    "ProxyOutput",
    "RegisterCounter",
    "emit",
    "opencl_stand_ins",
    "parse_output",
    "register_counter",
]
