"""The oldest GPU that has an instruction, for those that came after Volta's first."""

import re

from synth.ptx.syntax import Instruction

# The first pattern that matches a mnemonic gives its compute capability.
_FIRST_SEEN = {
    r"stmatrix|elect|griddepcontrol|mbarrier\.try_wait|fence.*async|.*\.[us]16x2": (9, 0),
    r"(add|sub|mul|setp?|ex2|tanh|atom|red)\..*bf16|(atom|red)\..*\.v\d": (9, 0),
    r"(min|max).*relu|mma.*m16n8.*f64": (9, 0),
    r".*\.e(4m3|5m2)": (8, 9),
    r".*xorsign": (8, 6),
    r"cp\.async|mbarrier|redux|.*\.(bf16|tf32|relu|NaN)|(min|max).*f16|cvt.*f16x2": (8, 0),
    r"w?mma.*(f64|\.and)|mma.*m16n8k(?!8)": (8, 0),
    r"ldmatrix|movmatrix|tanh|ex2.*f16|mma(?!.*m8n8k4)": (7, 5),
    r"wmma.*\.([us]4|b1)\b|cvt\.pack.*[us][24]\.": (
        7,
        5,
    ),
}


def least_capability(at: Instruction) -> tuple[int, int]:
    found = (first for pattern, first in _FIRST_SEEN.items() if re.match(pattern, at.mnemonic))
    return next(found, (0, 0))
