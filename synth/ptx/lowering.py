"""Brings the several ways of writing an instruction to the one that the opcode table has."""

from dataclasses import replace

from synth.ptx import fragments
from synth.ptx.kernel import RegisterPool
from synth.ptx.syntax import Imm, Instruction, Reg, instruction

_CACHE_HINT = "L2::cache_hint"


def lowered(at: Instruction, registers: RegisterPool) -> list[Instruction]:
    """What is already in that form stays as it is. So does what is malformed, to be refused."""
    if _CACHE_HINT in at.modifiers:
        modifiers = tuple(each for each in at.modifiers if each != _CACHE_HINT)
        at = replace(at, modifiers=modifiers, operands=at.operands[:-1])
    if at.modifiers[-1:] == ("b128",) and at.opcode in ("ld", "st", "mov"):
        at = replace(at, modifiers=(*at.modifiers[:-1], "v2", "b64"))
    match at.opcode, at.operands:
        case "createpolicy", (policy, *_):
            at = replace(at, opcode="mov", modifiers=("b64",), operands=(policy, Imm(0)))
        case "mbarrier.try_wait", _:
            at = replace(at, operands=at.operands[:3])
        case "cp.async", (_, _, size):
            at = replace(at, operands=(*at.operands, size))
        case "cp.async", (to, source, size, Reg() as skips) if registers.widths[skips.name] == 1:
            kept = registers.new(32)
            choice = replace(instruction("selp.u32", kept, 0, size, skips), where=at.where)
            return [choice, replace(at, operands=(to, source, size, kept))]
        case "wmma.load" | "wmma.store", (_, _) if at.access_bytes:
            (matrix, _), by_rows = fragments.transfer(at.modifiers)
            at = replace(at, operands=(*at.operands, Imm(matrix.line_length(by_rows))))
    return [at]
