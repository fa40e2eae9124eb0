"""Special registers and literals, which any instruction may have."""

from dataclasses import replace

from synth.ptx.opcodes import source_types
from synth.ptx.portable.replacement import Replacement
from synth.ptx.syntax import Group, Imm, Instruction, Operand, Reg, Special
from synth.ptx.types import PRED, TYPES, Type

_MASKS_AT_LANE_ZERO = {"eq": 1, "ge": -1, "gt": -2, "lt": -1, "le": -2}
_STAND_INS = {"%smid": 0, "%nsmid": 1, "%warpid": 0, "%nwarpid": 32, "%dynamic_smem_size": 0}


def special_register(out: Replacement, at: Instruction) -> None:
    name = next((each.name for each in at.sources if isinstance(each, Special)), "")
    if name in _STAND_INS:
        out.approximate(at.mnemonic, at.operands[0], _STAND_INS[name])
    elif name in ("%clock64", "%globaltimer"):
        out.approximate(f"cvt.u{at.types[0].bits}.u32", at.operands[0], Special("%clock"))
    elif name.startswith("%lanemask_"):
        relation, lane = name[-2:], out.temporary(32, "mov.u32", Special("%laneid"))
        last: tuple[str, *tuple[Operand | int, ...]]
        last = ("shl.b32", _MASKS_AT_LANE_ZERO[relation], lane)
        if relation in ("lt", "le"):
            last = ("not.b32", out.temporary(32, *last))
        if at.opcode == "mov":
            out.emit(last[0], at.operands[0], *last[1:])
        else:
            out.emit(at.mnemonic, at.operands[0], out.temporary(32, *last))


def _is_long(operand: Operand, type_: Type) -> bool:
    """Whether it is an integer that the parser, which keeps 32 bits and a sign, would change."""
    if not isinstance(operand, Imm) or operand.float_bits or type_.bits < 64:
        return False
    return (operand.value + 2**31) % 2**64 >= 2**32 or operand.value >= 2**63


def plain_operands(out: Replacement, at: Instruction) -> None:
    """Long integers, negated or literal predicates, and literals in a vector."""
    if at.opcode == "selp" and isinstance(test := at.operands[3], Reg) and test.negated:
        result, if_true, if_false, _ = at.operands
        out.emit(at.mnemonic, result, if_false, if_true, Reg(test.name))
        return
    if at.opcode in ("cp.async", "mma"):
        return
    in_vector = [item for each in at.operands[1:] if isinstance(each, Group) for item in each.items]
    takes_bits = at.opcode in ("mov", "and", "or", "xor", "selp", "st") and not in_vector
    modifiers = at.modifiers
    changed: dict[Operand, Reg | Imm] = {}
    for source, type_ in dict(zip(at.sources, source_types(at), strict=True)).items():
        if isinstance(source, Reg):
            if source.negated and at.opcode != "vote":
                changed[source] = out.temporary(1, "not.pred", Reg(source.name))
        elif type_ == PRED and at.opcode != "mov":
            changed[source] = out.temporary(1, "mov.pred", source)
        elif source in in_vector or (_is_long(source, type_) and not takes_bits):
            bits = max(type_.bits, 16) if at.opcode == "st" else type_.bits
            kind = "f" if type_.is_float else "b"
            changed[source] = out.temporary(bits, f"mov.{kind}{bits}", source)
        elif isinstance(source, Imm) and _is_long(source, type_):
            # The literal of a double keeps all its bits.
            changed[source] = Imm(source.value % 2**64, 64)
            modifiers = tuple("b64" if each in TYPES else each for each in modifiers)
    if changed:
        operands = tuple(_replaced(each, changed) for each in at.operands)
        out.add(Instruction(at.opcode, modifiers, operands))


def _replaced(operand: Operand, changed: dict[Operand, Reg | Imm]) -> Operand:
    if isinstance(operand, Group):
        return replace(operand, items=tuple(changed.get(each, each) for each in operand.items))
    return changed.get(operand, operand)
