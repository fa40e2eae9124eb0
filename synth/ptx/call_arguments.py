"""Moves the `.param` variables of inlined calls into registers, or else into local memory."""

from dataclasses import replace

from synth.ptx.kernel import RegisterPool
from synth.ptx.syntax import Instruction, Label, Reg, Scalar, Sym, Variable, instruction
from synth.ptx.types import Type


def lower_call_arguments(
    statements: list[Instruction | Label], variables: dict[str, Variable], registers: RegisterPool
) -> list[Instruction | Label]:
    """Rewrites every access to a call's argument. Those left in memory become local variables."""
    instructions = [each for each in statements if isinstance(each, Instruction)]
    accesses: dict[str, list[Instruction]] = {
        name: [] for name, each in variables.items() if each.space == "param"
    }
    for at in instructions:
        if at.address and str(at.address.base) in accesses:
            accesses[str(at.address.base)].append(at)
    address_taken = {
        each.name for at in instructions for each in at.sources if isinstance(each, Sym)
    }
    slots: dict[str, dict[int, Reg]] = {}
    for name, uses in accesses.items():
        variables[name] = replace(variables[name], space="local")
        if name not in address_taken and (sizes := _slot_bits(uses)) is not None:
            slots[name] = {offset: registers.new(max(bits, 16)) for offset, bits in sizes.items()}

    lowered: list[Instruction | Label] = []
    for each in statements:
        if isinstance(each, Label) or not each.address or str(each.address.base) not in accesses:
            lowered.append(each)
        elif (slot := slots.get(str(each.address.base))) is None:
            spaces = ("local" if name.startswith("param") else name for name in each.modifiers)
            lowered.append(replace(each, modifiers=tuple(spaces)))
        else:
            for offset, value in _pieces(each):
                to, source = (slot[offset], value) if each.opcode == "st" else (value, slot[offset])
                move = _move(to, source, each.types[-1], registers)
                lowered.append(replace(move, guard=each.guard, where=each.where))
    return lowered


def _pieces(at: Instruction) -> list[tuple[int, Scalar]]:
    assert at.address
    values = at.sources if at.opcode == "st" else at.destinations
    step = at.types[-1].bits // 8
    return [(at.address.offset + index * step, value) for index, value in enumerate(values)]


def _slot_bits(uses: list[Instruction]) -> dict[int, int] | None:
    """The width of the piece at each offset, or None if pieces straddle one another."""
    if not all(at.types and at.opcode in ("ld", "st") for at in uses):
        return None
    widths: dict[int, int] = {}
    for at in sorted(uses, key=lambda each: each.opcode != "st"):
        bits = at.types[-1].bits
        for offset, _ in _pieces(at):
            stored = widths.setdefault(offset, bits)
            if bits > stored or (at.opcode == "st" and bits != stored):
                return None
    offsets = sorted(widths)
    ends = (offset + widths[offset] // 8 for offset in offsets)
    overlap = any(end > after for end, after in zip(ends, offsets[1:], strict=False))
    return None if overlap else widths


def _move(destination: Scalar, source: Scalar, type_: Type, registers: RegisterPool) -> Instruction:
    bits = registers.widths.get(str(destination), type_.bits)
    if not isinstance(source, Reg) or bits == type_.bits == registers.widths.get(source.name):
        return instruction(f"mov.{'f' if type_.is_float else 'b'}{bits}", destination, source)
    kind = "s" if type_.is_signed else "u"
    return instruction(f"cvt.{kind}{bits}.{kind}{type_.bits}", destination, source)
