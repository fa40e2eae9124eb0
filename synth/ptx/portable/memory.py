"""Loads, stores, atomics and addresses."""

import itertools
from dataclasses import replace

from synth.ptx.portable.replacement import Replacement, Rule, has, space_suffix, type_name
from synth.ptx.syntax import SINK, Address, Group, Instruction, Reg
from synth.ptx.types import F64

_ORDERS = ("volatile", "relaxed", "acquire", "release", "acq_rel")
_SCOPES = ("weak", "mmio", "cta", "gpu", "sys", "cluster")


def _plain_modifiers(at: Instruction) -> tuple[str, ...]:
    """Without orders, scopes, hints and the parts of spaces."""
    names = (each.partition("::")[0] for each in at.modifiers)
    return tuple(each for each in names if each not in (*_ORDERS, *_SCOPES, "L1", "L2"))


def _convert_address(out: Replacement, at: Instruction) -> None:
    if (plain := _plain_modifiers(at)) != at.modifiers:
        out.add(replace(at, modifiers=plain))
    elif has(at, "const", "param"):
        out.approximate(f"mov.{at.modifiers[-1]}", *at.operands)


def _is_in_space(out: Replacement, at: Instruction) -> None:
    out.approximate(f"setp.{'ne' if 'global' in at.modifiers else 'eq'}.u64", *at.operands, 0)


def _access(out: Replacement, at: Instruction) -> None:
    plain = ("volatile",) * bool(has(at, *_ORDERS)) + _plain_modifiers(at)
    type_, widths = at.types[-1], out.registers.widths
    extended = [name for name in at.writes if widths[name] > type_.bits]
    if plain != at.modifiers:
        out.add(replace(at, modifiers=plain))
    elif at.width > 1 and SINK in at.destinations:
        # It drops the whole vector if that begins with a sink.
        bits = max((widths[name] for name in at.writes), default=type_.bits)
        named = (out.registers.new(bits) if each == SINK else each for each in at.destinations)
        out.add(replace(at, operands=(Group(tuple(named)), *at.operands[1:])))
    elif at.width == 8 or at.access_bytes > 16:
        _in_halves(out, at)
    elif type_.is_signed and extended and (type_.bits == 8 or len(at.destinations) > 1):
        # It extends the sign only of a single value of 16 or 32 bits.
        out.emit(at.mnemonic.replace(type_name(type_), type_name(type_.unsigned)), *at.operands)
        for name in extended:
            out.emit(f"cvt.s{widths[name]}.{type_name(type_)}", Reg(name), Reg(name))


def _in_halves(out: Replacement, at: Instruction) -> None:
    assert at.address
    mnemonic, half = at.mnemonic.replace(f".v{at.width}", f".v{at.width // 2}"), at.width // 2
    for index, values in enumerate(
        itertools.batched(at.destinations or at.sources, half, strict=True)
    ):
        place = Address(at.address.base, at.address.offset + index * at.access_bytes // 2)
        out.emit(mnemonic, *((Group(values), place) if at.destinations else (place, Group(values))))


def one_word_atomic(out: Replacement, at: Instruction) -> None:
    """Stands for an atomic on a vector, or on a pair of halves."""
    assert at.address
    added, own = out.resized(at.sources[0], 32), at.destinations[:1] * (at.width == 1)
    old = own[0] if own else out.registers.new(32)
    out.approximate(f"atom{space_suffix(at)}.add.u32", old, at.address, added)
    for name in () if own else at.writes:
        out.emit(f"cvt.u{out.registers.widths[name]}.u32", Reg(name), old)


def _atomic(out: Replacement, at: Instruction) -> None:
    plain, type_ = _plain_modifiers(at), at.types[-1]
    space = space_suffix(at)
    if at.width > 1:
        one_word_atomic(out, at)
    elif at.opcode == "red" or at.operands[0] == SINK:
        rest = at.operands[at.opcode == "atom" :]
        out.temporary(type_.bits, ".".join(("atom", *plain)), *rest)
    elif plain != at.modifiers:
        out.add(replace(at, modifiers=plain))
    elif type_.bits == 16:
        out.approximate(f"ld.volatile{space}.u16", *at.operands[:2])
    elif type_ == F64 or (type_.bits == 64 and not has(at, "add", "cas", "exch")):
        out.approximate(f"atom{space}.exch.b64", *at.operands)


RULES: dict[str, Rule] = {
    **dict.fromkeys(("ld", "ldu", "st"), _access),
    **dict.fromkeys(("atom", "red"), _atomic),
    "cvta": _convert_address,
    "isspacep": _is_in_space,
}
