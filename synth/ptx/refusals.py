"""The features that we do not run, by the names that their users know."""

import re

_TEXTURES = "textures and surfaces are not supported"
_MATRICES = "tensor-core instructions (mma) are not supported"
_OPCODES = {
    **dict.fromkeys(("tex", "tld4", "txq", "suld", "sust", "sured", "suq"), _TEXTURES),
    **dict.fromkeys(("mma", "wmma", "wgmma", "ldmatrix", "stmatrix", "movmatrix"), _MATRICES),
}
_FUNCTIONS = {
    r"malloc|free|__nv_aligned_device_malloc.*": "device malloc and free are not supported",
    r"(__)?cuda(CDP\d)?(GetParameterBuffer|LaunchDevice).*": (
        "dynamic parallelism (a launch from a kernel) is not supported"
    ),
    r"(__)?cuda[A-Z].*": "the device runtime of dynamic parallelism is not supported",
}


def refused_opcode(opcode: str) -> str | None:
    return _OPCODES.get(opcode)


def refused_call(function: str) -> str | None:
    return next((why for name, why in _FUNCTIONS.items() if re.fullmatch(name, function)), None)
