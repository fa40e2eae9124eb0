"""Arithmetic, conversions and comparisons of integers, f32 and f64."""

import math
import struct
from dataclasses import replace

from synth.ptx.opcodes import VIDEO_OPCODES
from synth.ptx.portable.replacement import Replacement, Rule, has, type_name, without
from synth.ptx.syntax import SINK, Imm, Instruction, Reg
from synth.ptx.types import F32, F64, TYPES, Type


def _float(number: float, type_: Type) -> Imm:
    packed = struct.pack("<f" if type_ == F32 else "<d", number)
    return Imm(int.from_bytes(packed, "little"), type_.bits)


def _arithmetic(out: Replacement, at: Instruction) -> None:
    type_, (result, *sources) = at.types[-1], at.operands
    refuses_rounding = at.opcode in ("add", "mul") or (type_ == F64 and len(sources) == 3)
    if refuses_rounding and (mode := has(at, "rm", "rp")):
        out.approximate(at.mnemonic.replace(f".{mode}", ".rn"), *at.operands)
    elif "sat" in at.modifiers and not type_.is_float:
        out.approximate(without(at, "sat"), *at.operands)
    elif "sat" in at.modifiers and at.opcode in ("add", "sub"):
        out.emit("cvt.sat.f32.f32", result, out.temporary(32, without(at, "sat"), *sources))
    elif "hi" in at.modifiers and type_.bits == 64:
        out.approximate(at.mnemonic.replace(".hi", ".lo"), *at.operands)
    elif at.opcode == "mad" and (half := has(at, "hi", "wide")):
        # Its product has only 32 bits, which is enough to scale an index.
        if half == "wide" and isinstance(sources[1], Imm) and abs(sources[1].value) < 2**16:
            return
        total = type_.wide if half == "wide" else type_
        product = out.temporary(total.bits, f"mul.{half}.{type_name(type_)}", *sources[:2])
        carry = ".cc" * ("cc" in at.modifiers)
        out.emit(f"add{carry}.{type_name(total)}", result, product, sources[2])


def _with_carry(out: Replacement, at: Instruction) -> None:
    out.approximate(".".join((at.opcode.removesuffix("c"), *at.modifiers)), *at.operands)


def _remainder(out: Replacement, at: Instruction) -> None:
    if at.types[0].bits == 16:
        narrow, wide = type_name(at.types[0]), type_name(at.types[0].wide)
        sources = [
            out.temporary(32, f"cvt.{wide}.{narrow}", each) if isinstance(each, Reg) else each
            for each in at.sources
        ]
        out.emit("cvt.u16.u32", at.operands[0], out.temporary(32, f"rem.{wide}", *sources))


def _extreme(out: Replacement, at: Instruction) -> None:
    if has(at, "NaN", "xorsign", "relu"):
        out.approximate(without(at, "NaN", "xorsign", "abs", "relu"), *at.operands)


def _convert(out: Replacement, at: Instruction) -> None:
    wanted, given = at.types
    if "sat" in at.modifiers and not wanted.is_float and not given.is_float:
        value = at.operands[1]
        if given.bits == 8:
            value, given = out.temporary(16, f"cvt.s16.{type_name(given)}", value), TYPES["s16"]
        if wanted.lowest > given.lowest:
            value = out.temporary(given.bits, f"max.{type_name(given)}", value, wanted.lowest)
        if wanted.highest < given.highest:
            value = out.temporary(given.bits, f"min.{type_name(given)}", value, wanted.highest)
        out.emit(f"cvt.{type_name(wanted)}.{type_name(given)}", at.operands[0], value)


def _copy_sign(out: Replacement, at: Instruction) -> None:
    result, sign, magnitude = at.operands
    if at.types[0] == F32:
        out.emit("bfi.b32", result, magnitude, sign, 0, 31)
    else:
        top = out.temporary(64, "and.b64", sign, 1 << 63)
        out.emit("or.b64", result, top, out.temporary(64, "abs.f64", magnitude))


def _classify(out: Replacement, at: Instruction) -> None:
    (result, value), (kind, suffix), type_ = at.operands, at.modifiers, at.types[0]
    if kind in ("number", "notanumber"):
        out.emit(f"setp.{'num' if kind == 'number' else 'nan'}.{suffix}", result, value, value)
        return
    size = out.temporary(type_.bits, f"abs.{suffix}", value)
    if kind == "subnormal":
        below = out.temporary(type_.bits, f"sub.u{type_.bits}", size, 1)
        out.emit(f"setp.lt.u{type_.bits}", result, below, 2 ** (23 if type_ == F32 else 52) - 1)
    else:
        emit = out.approximate if kind == "normal" else out.emit
        relation = "eq" if kind == "infinite" else "lt"
        emit(f"setp.{relation}.{suffix}", result, size, _float(math.inf, type_))


def _compare(out: Replacement, at: Instruction) -> None:
    combination, suffix = has(at, "and", "or", "xor"), at.modifiers[-1]
    if suffix in ("b16", "b32"):
        # It would compare all 64 bits of its registers, whose upper parts hold leftovers.
        out.add(replace(at, modifiers=(*at.modifiers[:-1], f"u{suffix[1:]}")))
    elif combination or len(at.destinations) > 1:
        test = [each for each in at.modifiers if each not in TYPES and each != combination]
        holds = out.temporary(1, ".".join(("setp", *test, suffix)), *at.sources[:2])
        if at.opcode == "set":
            holds = out.temporary(1, f"{combination}.pred", holds, at.sources[2])
            true = _float(1, F32) if at.types[0].is_float else -1
            out.emit("selp.b32", at.operands[0], true, 0, holds)
            return
        results = zip(at.destinations, (holds, Reg(holds.name, negated=True)), strict=False)
        # A destination that the instruction also reads is written last.
        reads = out.original.reads
        for result, outcome in sorted(results, key=lambda each: str(each[0]) in reads):
            if result != SINK and combination:
                out.emit(f"{combination}.pred", result, outcome, at.sources[2])
            elif result != SINK:
                out.emit("not.pred" if outcome.negated else "mov.pred", result, holds)


RULES: dict[str, Rule] = {
    **dict.fromkeys(("add", "sub", "mul", "mad", "fma"), _arithmetic),
    **dict.fromkeys(("addc", "subc", "madc"), _with_carry),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("setp", "set"), _compare),
    **dict.fromkeys(("dp2a", "fns", "cvt.pack", "elect", *VIDEO_OPCODES), Replacement.stand_in),
    "rem": _remainder,
    "cvt": _convert,
    "copysign": _copy_sign,
    "testp": _classify,
    "tanh": lambda out, at: out.approximate("ex2.approx.f32", *at.operands),
    "dp4a": lambda out, at: out.approximate("sad.u32", *at.operands),
}
