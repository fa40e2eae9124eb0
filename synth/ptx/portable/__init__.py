"""Replacements for the instructions that stock GPGPU-Sim refuses, or gives wrong values for.

An instruction that it gets wrong only in rounding, or at the edge of its range, is left alone:
the original runs there with the same flaw and the same timing.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from synth.ptx.kernel import RegisterPool
from synth.ptx.portable import (
    arithmetic,
    bits,
    cooperation,
    copies,
    memory,
    narrow,
    operands,
    tensor,
)
from synth.ptx.portable.replacement import Replacement, Rule, Setting, Speeds
from synth.ptx.syntax import Imm, Instruction, Label, instruction

type Target = Literal["stock", "native"]
"""Where a proxy must run: on stock GPGPU-Sim too, or only where all of PTX does."""

_RULES = arithmetic.RULES | bits.RULES | memory.RULES
_RULES |= cooperation.RULES | tensor.RULES | copies.RULES


def _rules(at: Instruction) -> list[Rule]:
    own = narrow.RULES.get(at.opcode) if at.is_narrow else None
    return [
        operands.special_register,
        operands.plain_operands,
        *filter(None, [own or _RULES.get(at.opcode)]),
    ]


def _native_rules(at: Instruction) -> list[Rule]:
    """No proxy prints, or stops at an assertion that drawn data fails."""
    return [_RULES[at.opcode]] if at.opcode in ("printf", "trap") else []


class Substitutes(NamedTuple):
    opening: list[Instruction]
    """What must run before the first statement."""
    parts: list[list[Instruction] | None]
    """For each statement, what to run in its place; or None if it is fine as it is."""


def substitutes(
    statements: Sequence[Instruction | Label],
    registers: RegisterPool,
    target: Target = "stock",
    speeds: Speeds | None = None,
) -> Substitutes:
    rules = _rules if target == "stock" else _native_rules
    setting = Setting(statements, registers, rules, speeds or Speeds())
    made = (
        None if isinstance(at, Label) else Replacement(setting, place).instructions
        for place, at in enumerate(statements)
    )
    parts = [None if each == [at] else each for at, each in zip(statements, made, strict=True)]
    return Substitutes(list(setting.opening.values()), parts)


def substitute(at: Instruction, registers: RegisterPool) -> list[Instruction] | None:
    """As if the instruction stood alone."""
    opening, (parts,) = substitutes([at], registers)
    return parts and opening + parts


def is_exact(at: Instruction) -> bool:
    """Whether its replacement, if it has one, leaves the same values in registers and memory."""
    registers = RegisterPool(dict.fromkeys((*at.reads, *at.writes), 64))
    return Replacement(Setting([at], registers, _rules), 0).exact


def guard_divisor(at: Instruction, registers: RegisterPool) -> list[Instruction] | None:
    """For an integer division, the same with a divisor of zero made one; otherwise None.

    Zero kills the simulator. This costs an instruction, so it is for divisors that data decides.
    """
    if at.opcode not in ("div", "rem") or at.types[0].is_float or isinstance(at.sources[1], Imm):
        return None
    divisor = registers.new(at.types[0].bits)
    raised = instruction(f"max.u{at.types[0].bits}", divisor, at.operands[2], 1)
    return [replace(raised, where=at.where), replace(at, operands=(*at.operands[:2], divisor))]
