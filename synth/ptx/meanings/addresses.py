"""Generic addresses: each state space is a window of one flat address space."""

from synth.ptx.syntax import named_space
from synth.ptx.values import Form, Value

WINDOW_BYTES = 0x0100_0000
SHARED_WINDOW = 0x0100_0000
LOCAL_WINDOW = 0x0200_0000
PARAM_WINDOW = 0x0300_0000
WINDOWS = {"shared": SHARED_WINDOW, "local": LOCAL_WINDOW, "param": PARAM_WINDOW}
"""Global and constant memory have no window: their addresses are generic already."""


def convert_address(form: Form, address: Value) -> Value:
    window = WINDOWS.get(named_space(form.modifiers) or "", 0)
    return address - window if "to" in form else address + window


def is_in_space(form: Form, address: Value) -> Value:
    if window := WINDOWS.get(named_space(form.modifiers) or ""):
        return address - window < WINDOW_BYTES
    return address >= PARAM_WINDOW
