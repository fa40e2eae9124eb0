"""Narrow floats. GPGPU-Sim has only the plainest arithmetic on halves, in its integer unit."""

from dataclasses import replace

from synth.ptx.portable import memory
from synth.ptx.portable.replacement import Replacement, Rule, has, space_suffix
from synth.ptx.syntax import Imm, Instruction, Reg

_PLAIN = {"f16", "rn"}
_HALF_CONVERSIONS = {("f32", "f16"), ("rn", "f16", "f32")}
_INTEGER_TWINS = {"mul": "mul.lo", "fma": "mad.lo"}


def _arithmetic(out: Replacement, at: Instruction) -> None:
    """The integer instruction of the same class."""
    if at.opcode in ("min", "max", "abs") or not _PLAIN.issuperset(at.modifiers):
        opcode = _INTEGER_TWINS.get(at.opcode, at.opcode)
        out.approximate(f"{opcode}.s{at.types[0].bits}", *at.operands)


def _compare(out: Replacement, at: Instruction) -> None:
    """As signed integers, which order floats that are not negative."""
    relation = next(each for each in at.modifiers if each not in ("ftz", "and", "or", "xor"))
    relation = {"num": "eq", "nan": "ne"}.get(relation, relation[:2])
    test = ".".join(filter(None, [relation, has(at, "and", "or", "xor")]))
    source = f"s{at.types[-1].bits}"
    if at.opcode == "setp":
        out.approximate(f"setp.{test}.{source}", *at.operands)
    else:
        holds = out.temporary(1, f"setp.{test}.{source}", *at.sources)
        out.approximate(f"selp.b{at.types[0].bits}", at.operands[0], 1, 0, holds)


def _convert(out: Replacement, at: Instruction) -> None:
    if at.modifiers in _HALF_CONVERSIONS:
        return
    wanted, given = at.types
    if len(at.sources) == 1 and isinstance(at.sources[0], Reg):
        out.approximate(f"cvt.u{wanted.bits}.u{given.bits}", *at.operands)
    else:
        out.stand_in(at)


def _function(out: Replacement, at: Instruction) -> None:
    result, source = at.operands[0], out.resized(at.sources[0], 32)
    if at.types[0].bits == 32:
        out.approximate("ex2.approx.f32", result, source)
    else:
        out.approximate("cvt.u16.u32", result, out.temporary(32, "ex2.approx.f32", source))


def _atomic(out: Replacement, at: Instruction) -> None:
    assert at.address
    if at.access_bytes > 2:
        memory.one_word_atomic(out, at)
        return
    # It has no atomic of 16 bits, so this adds to the word that holds them.
    base = at.address.base
    bits = out.registers.widths[base.name] if isinstance(base, Reg) else 64
    start = out.temporary(bits, f"mov.u{bits}", base) if not isinstance(base, Reg) else base
    start = (
        out.temporary(bits, f"add.s{bits}", start, at.address.offset)
        if at.address.offset
        else start
    )
    word = replace(at.address, base=out.temporary(bits, f"and.b{bits}", start, Imm(-4)), offset=0)
    old = out.temporary(32, f"atom{space_suffix(at)}.add.u32", word, out.resized(at.sources[0], 32))
    out.exact = False
    for name in at.writes:
        out.emit("cvt.u16.u32", Reg(name), old)


RULES: dict[str, Rule] = {
    **dict.fromkeys(("add", "sub", "mul", "fma", "min", "max", "abs", "neg"), _arithmetic),
    **dict.fromkeys(("setp", "set"), _compare),
    **dict.fromkeys(("ex2", "tanh"), _function),
    **dict.fromkeys(("atom", "red"), _atomic),
    "cvt": _convert,
}
