"""The SASS opcode that stands for a PTX instruction.

Each is one that Accel-Sim knows in all of `_BINARY_VERSIONS`, so one table serves them all.
The exception is HMMA, which needs a machine with tensor units.
"""

from synth.gpus import Gpu
from synth.ptx.opcodes import Effect, Timing, effect, timing_class
from synth.ptx.syntax import Instruction, Special
from synth.ptx.types import F32, F64, PRED

NO_OPERATION = "NOP"

# Kepler's 35 is left out, as it has no global store. Its machines run Pascal's opcodes as well.
_BINARY_VERSIONS = (60, 61, 70, 75, 80, 86)
_FIRST_WITH_TENSOR_UNITS = 70
_WIDEST_ACCESS_BYTES = 16

_BY_TIMING = {
    Timing.MOVE: "MOV",
    Timing.INT_ADD: "IADD3",
    Timing.INT_MINMAX: "IMNMX",
    Timing.INT_MUL: "IMAD",
    Timing.INT_MAD: "IMAD",
    Timing.INT_DIV: "MUFU.RCP",
    Timing.FP32_ADD: "FADD",
    Timing.FP32_MINMAX: "FMNMX",
    Timing.FP32_MUL: "FMUL",
    Timing.FP32_MAD: "FFMA",
    Timing.FP32_DIV: "MUFU.RCP",
    Timing.FP64_ADD: "DADD",
    Timing.FP64_MINMAX: "DSETP",
    Timing.FP64_MUL: "DMUL",
    Timing.FP64_MAD: "DFMA",
    Timing.FP64_DIV: "MUFU.RCP64H",
    Timing.FP16_ADD: "HADD2",
    Timing.FP16_MINMAX: "HSETP2",
    Timing.FP16_MUL: "HMUL2",
    Timing.FP16_MAD: "HFMA2",
    Timing.TENSOR: "HMMA",
    Timing.SFU: "MUFU",
    Timing.SHUFFLE: "SHFL",
    Timing.BRANCH: "BRA",
    Timing.BARRIER: "BAR.SYNC",
    Timing.FENCE: "MEMBAR",
    # Only a parameter that is loaded by name gets here. SASS reads it as an operand.
    Timing.LOAD: "MOV",
}
_BY_OPCODE = {
    **dict.fromkeys(("and", "or", "xor", "not", "cnot", "lop3", "copysign"), "LOP3.LUT"),
    **dict.fromkeys(("shl", "shr", "shf", "bfe", "bfi", "bmsk", "szext"), "SHF"),
    **dict.fromkeys(("clz", "bfind"), "FLO"),
    **dict.fromkeys(("selp", "slct"), "SEL"),
    **dict.fromkeys(("vote", "activemask"), "VOTE"),
    **dict.fromkeys(("ret", "exit"), "EXIT"),
    **dict.fromkeys(("sqrt", "rsqrt"), "MUFU.RSQ"),
    **{name: f"MUFU.{name.upper()}" for name in ("rcp", "sin", "cos", "ex2", "lg2", "tanh")},
    "popc": "POPC",
    "brev": "BREV",
    "prmt": "PRMT",
    "sad": "VABSDIFF",
    **dict.fromkeys(("dp4a", "dp2a"), "IDP"),
    "isspacep": "QSPC",
    "nanosleep": "NANOSLEEP",
    "prefetch": "CCTL",
}
# For integers, f32 and f64.
_BY_TYPE = {
    **dict.fromkeys(("setp", "set", "testp"), ("ISETP", "FSETP", "DSETP")),
    "abs": ("IABS", "FADD", "DADD"),
    "neg": ("IADD3", "FADD", "DADD"),
}
_ACCESSES = {
    "global": {Effect.LOAD: "LDG.E", Effect.STORE: "STG.E", Effect.ATOMIC: "ATOMG.E"},
    "shared": {Effect.LOAD: "LDS", Effect.STORE: "STS", Effect.ATOMIC: "ATOMS"},
    "local": {Effect.LOAD: "LDL", Effect.STORE: "STL", Effect.ATOMIC: "LDL"},
}
_WIDTHS = {1: ".U8", 2: ".U16", 4: "", 8: ".64", 16: ".128"}


def binary_version(gpu: Gpu) -> int:
    """The latest that Accel-Sim knows and that is no later than the machine."""
    major, minor = gpu.compute_capability
    earlier = (each for each in _BINARY_VERSIONS if each <= 10 * major + minor)
    return max(earlier, default=min(_BINARY_VERSIONS))


def plain_opcode(at: Instruction, version: int) -> str:
    """For an instruction that does not access memory."""
    if "warp" in at.modifiers:
        return "WARPSYNC"
    if timing_class(at) is Timing.TENSOR and version < _FIRST_WITH_TENSOR_UNITS:
        return "HFMA2"
    if "arrive" in at.modifiers:
        # Accel-Sim would make the warp wait for the whole block.
        return NO_OPERATION
    if at.opcode == "cvt":
        result, source = ("F" if each.is_float else "I" for each in at.types)
        return f"{source}2{result}"
    if at.opcode in _BY_TYPE:
        return _BY_TYPE[at.opcode][{F32: 1, F64: 2}.get(at.types[-1], 0)]
    if at.types == (PRED,) and effect(at) is Effect.NONE:
        return "PLOP3.LUT"
    if at.opcode == "mov" and isinstance(at.sources[0], Special):
        return "S2R"
    return _BY_OPCODE.get(at.opcode) or _BY_TIMING[timing_class(at)]


def access_opcode(at: Instruction, space: str) -> str:
    """For an access whose addresses are in this space."""
    width = _WIDTHS[access_bytes(at)]
    if space not in _ACCESSES:
        return f"LDC{width}"
    skips_l1 = space == "global" and effect(at) is Effect.LOAD and "cg" in at.modifiers
    return _ACCESSES[space][effect(at)] + width + ".STRONG.GPU" * skips_l1


def access_bytes(at: Instruction) -> int:
    return min(at.access_bytes, _WIDEST_ACCESS_BYTES)
