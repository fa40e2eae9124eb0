"""Moves, shifts, fields and truth tables."""

import functools
import itertools

from synth.ptx.portable.replacement import Replacement, Rule, type_name, without
from synth.ptx.syntax import SINK, Group, Imm, Instruction, Operand, Reg


def _move(out: Replacement, at: Instruction) -> None:
    if at.width > 1:
        move = without(at, f"v{at.width}")
        held = [out.temporary(at.types[0].bits, move, each) for each in at.sources]
        for result, value in zip(at.destinations, held, strict=True):
            out.emit(move, value if result == SINK else result, value)


def _bit_mask(out: Replacement, at: Instruction) -> None:
    out.approximate("bfi.b32", at.operands[0], -1, 0, *at.sources)


def _extend(out: Replacement, at: Instruction) -> None:
    out.approximate(f"bfe.{type_name(at.types[0])}", *at.operands[:2], 0, at.operands[2])


def _shift_right(out: Replacement, at: Instruction) -> None:
    result, value, amount = at.operands
    if at.modifiers == ("s64",) and isinstance(amount, Reg) and not out.instructions:
        # It would take leftovers above the amount's 32 bits for part of it.
        out.emit("shr.s64", result, value, out.temporary(32, "min.u32", amount, 63))


def _insert_field(out: Replacement, at: Instruction) -> None:
    result, inserted, base, position, length = at.operands
    if at.types[0].bits == 64 and position == length == Imm(32):
        halves = tuple(out.temporary(32, "cvt.u32.u64", each) for each in (base, inserted))
        out.emit("mov.b64", result, Group(halves))
    elif at.types[0].bits == 64:
        out.approximate("or.b64", result, out.temporary(64, "shl.b64", inserted, position), base)


def _find_top_bit(out: Replacement, at: Instruction) -> None:
    (result, value), bits = at.operands, at.types[0].bits
    out.exact &= not at.types[0].is_signed
    zeros = out.temporary(32, f"clz.b{bits}", value)
    if "shiftamt" in at.modifiers:
        out.emit("selp.b32", result, -1, zeros, out.temporary(1, "setp.eq.u32", zeros, bits))
    else:
        out.emit("sub.u32", result, bits - 1, zeros)


def _reverse(out: Replacement, at: Instruction) -> None:
    if at.types[0].bits == 64:
        out.approximate("not.b64", *at.operands)


def _permute_bytes(out: Replacement, at: Instruction) -> None:
    """It is right only for plain bytes of the first source."""
    result, low, high, selectors = at.operands
    digits = selectors.value if isinstance(selectors, Imm) and len(at.modifiers) == 1 else -1
    first, *rest = (digits >> shift & 15 for shift in (0, 4, 8, 12))
    if first < 4 and high == Imm(0) and 4 <= min(rest) <= max(rest) < 8:
        out.emit("bfe.u32", result, low, 8 * first, 8)
    elif first < 4 and set(rest) == {first + 8}:
        out.emit("bfe.s32", result, low, 8 * first, 8)
    elif digits == 0x5410:
        out.emit("bfi.b32", result, high, low, 16, 16)
    elif max(first, *rest) >= 4:
        out.approximate("sad.u32", *at.operands)


type _Formula = int | tuple[str, *tuple[_Formula, ...]]


@functools.cache
def _formulas() -> dict[int, _Formula]:
    """For each truth table of three sources, a shortest formula in their indexes."""
    found: dict[int, _Formula] = {0xF0: 0, 0xCC: 1, 0xAA: 2}
    by_length = [list(found)]
    while len(found) < 256:
        known = len(found)
        for a in by_length[-1]:
            found.setdefault(a ^ 0xFF, ("not", found[a]))
        for left, right in zip(by_length, reversed(by_length), strict=True):
            for a, b in itertools.product(left, right):
                for opcode, table in (("and", a & b), ("or", a | b), ("xor", a ^ b)):
                    found.setdefault(table, (opcode, found[a], found[b]))
        by_length.append(list(found)[known:])
    return found


def _truth_table(out: Replacement, at: Instruction) -> None:
    def value(formula: _Formula) -> Operand:
        if isinstance(formula, int):
            return at.sources[formula]
        return out.temporary(32, f"{formula[0]}.b32", *map(value, formula[1:]))

    table = at.sources[3]
    formula = _formulas()[table.value & 0xFF if isinstance(table, Imm) else 0]
    opcode, *parts = ("mov", formula) if isinstance(formula, int) else formula
    out.emit(f"{opcode}.b32", at.operands[0], *map(value, parts))


RULES: dict[str, Rule] = {
    "mov": _move,
    "bmsk": _bit_mask,
    "szext": _extend,
    "shr": _shift_right,
    "bfi": _insert_field,
    "bfind": _find_top_bit,
    "brev": _reverse,
    "prmt": _permute_bytes,
    "lop3": _truth_table,
}
