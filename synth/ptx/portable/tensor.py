"""Tensor-core instructions. GPGPU-Sim has only `wmma` on 16x16x16 halves."""

import itertools
from dataclasses import replace

from synth.ptx import fragments
from synth.ptx.portable.replacement import Replacement, Rule, has, space_suffix
from synth.ptx.syntax import Address, Group, Instruction, Reg, Scalar, Special, named_space

_SHAPE = "m16n16k16"
_REGISTERS = 8


def _is_supported(at: Instruction) -> bool:
    elements = {each for each in at.modifiers if each in fragments.ELEMENT_BITS}
    return _SHAPE in at.modifiers and elements <= {"f16", "f32"} and not has(at, "satfinite")


def _registers(out: Replacement, values: tuple[Scalar, ...]) -> Group:
    words = {
        each: out.resized(each, 32) if isinstance(each, Reg) else out.temporary(32, "mov.b32", 0)
        for each in dict.fromkeys(values)
    }
    return Group(tuple(itertools.islice(itertools.cycle(words.values()), _REGISTERS)))


def _product(out: Replacement, at: Instruction) -> None:
    """Small products share one `wmma` between them, and a large one takes several, so that the
    tensor unit is as busy. Those that go without write only their first result."""
    if at.opcode == "wmma.mma" and _is_supported(at):
        return
    groups = [each.items for each in at.operands if isinstance(each, Group)]
    out.setting.tensor_work_owed += fragments.tensor_work(at.modifiers)
    count = int(out.setting.tensor_work_owed + 0.5)
    out.setting.tensor_work_owed -= count
    if not count:
        d, a, b, c = groups
        out.stand_in(replace(at, operands=(d[0], a[-1], b[-1], c[0])))
        return
    inputs = [_registers(out, each) for each in groups[1:]]
    own = groups[0] if "f64" not in at.modifiers else ()
    results = Group((*own, *(out.registers.new(32) for _ in range(_REGISTERS - len(own)))))
    for _ in range(count):
        out.approximate(f"wmma.mma.sync.aligned.row.col.{_SHAPE}.f32.f32", results, *inputs)
        inputs[2] = results
    for double, word in zip(() if own else groups[0], results.items, strict=False):
        out.emit("cvt.u64.u32", double, word)


def _piece(out: Replacement, at: Instruction) -> Address:
    """The lane's own part of the matrix, as the emulator divides it."""
    assert at.address
    (matrix, _), by_rows = fragments.transfer(at.modifiers)
    pieces = matrix.line_length(by_rows) * matrix.bits // 8 // matrix.lane_bytes
    lane, base = out.temporary(32, "mov.u32", Special("%laneid")), at.address.base
    line = out.temporary(32, "shr.u32", lane, pieces.bit_length() - 1)
    column = out.temporary(32, "and.b32", lane, pieces - 1)
    column = out.temporary(32, "mul.lo.u32", column, matrix.line_length(by_rows) // pieces)
    element = out.temporary(32, "mad.lo.u32", line, at.sources[-1], column)
    if matrix.bits < 8:
        element = out.temporary(32, "shr.u32", element, (8 // matrix.bits).bit_length() - 1)
    bits = out.registers.widths[base.name] if isinstance(base, Reg) else 64
    base = base if isinstance(base, Reg) else out.temporary(64, "mov.u64", base)
    add = "mad.wide.u32" if bits == 64 else "mad.lo.u32"
    place = out.temporary(bits, add, element, max(matrix.bits // 8, 1), base)
    return Address(place, at.address.offset)


def _move_words(
    out: Replacement, at: Instruction, address: Address, words: tuple[Scalar, ...]
) -> None:
    """An ordinary access of the lane's own words, up to 16 bytes at a time."""
    bits, loads = at.types[0].bits, bool(at.destinations)
    for index, part in enumerate(itertools.batched(words, 128 // bits, strict=False)):
        vector = f".v{len(part)}" * (len(part) > 1)
        operands = [
            Group(part) if vector else part[0],
            replace(address, offset=address.offset + 16 * index),
        ]
        mnemonic = f"{'ld' if loads else 'st'}{space_suffix(at)}{vector}.b{bits}"
        out.approximate(mnemonic, *(operands if loads else reversed(operands)))


def _fragment(out: Replacement, at: Instruction) -> None:
    if not _is_supported(at):
        words = (at.destinations or at.sources)[: 8 * at.access_bytes // at.types[0].bits]
        _move_words(out, at, _piece(out, at), words)
        return
    # Its parser knows the modifiers in one order only.
    space = filter(None, [named_space(at.modifiers)])
    order, element = has(at, "row", "col"), has(at, "f16", "f32")
    usual = (at.modifiers[0], "sync", "aligned", str(order), _SHAPE, *space, str(element))
    if usual != at.modifiers:
        out.add(replace(at, modifiers=usual))


def _tiles(out: Replacement, at: Instruction) -> None:
    assert at.address
    _move_words(out, at, at.address, at.destinations or at.sources)


RULES: dict[str, Rule] = {
    **dict.fromkeys(("mma", "wmma.mma"), _product),
    **dict.fromkeys(("wmma.load", "wmma.store"), _fragment),
    **dict.fromkeys(("ldmatrix", "stmatrix"), _tiles),
}
