"""Tensor-core instructions. GPGPU-Sim parses only `wmma`, and crashes on every product."""

import itertools
from dataclasses import replace

from synth.ptx import fragments
from synth.ptx.opcodes import word_count
from synth.ptx.portable.replacement import Replacement, Rule, space_suffix
from synth.ptx.syntax import Address, Group, Instruction, Label, Reg, Scalar, Special

_PRODUCTS = ("mma", "wmma.mma")


def _product(out: Replacement, at: Instruction) -> None:
    """The FP64 unit stands for the tensor unit, and is kept as busy: small products may share a
    multiply-add, and a large one take several. Each sum is followed in a double of its own."""
    setting, out.exact = out.setting, False
    d, a, b, c = (each.items for each in at.operands if isinstance(each, Group))
    total = setting.sums.get(c[0]) or setting.once(64, "mov.b64", 0, key=out.place)
    setting.sums[d[0]] = total
    factors = Group((out.resized(a[-1], 32), out.resized(b[-1], 32)))
    both = out.temporary(64, "mov.b64", factors)
    setting.doubles_owed += fragments.tensor_work(at.modifiers) * setting.speeds.doubles_per_product
    count = int(setting.doubles_owed + 0.5)
    setting.doubles_owed -= count
    for _ in range(count - 1):
        out.temporary(64, "fma.rn.f64", both, both, total)
    if count:
        out.emit("fma.rn.f64", total, both, both, total)
    setting.define(at.writes)
    if first := _first_use(out, set(at.writes)):
        out.emit(f"cvt.u{out.registers.widths[first]}.u64", Reg(first), total)


def _first_use(out: Replacement, results: set[str]) -> str | None:
    """The result that the basic block next reads, unless only further products do."""
    for at in out.setting.statements[out.place + 1 :]:
        if isinstance(at, Label) or at.opcode == "bra":
            break
        if read := [each for each in at.reads if each in results]:
            return None if at.opcode in _PRODUCTS else read[0]
    return None


def _piece(out: Replacement, at: Instruction) -> Address:
    """The lane's own part of the matrix, as the emulator divides it."""
    assert at.address
    (matrix, _), by_rows = fragments.transfer(at.modifiers)
    pieces, once = matrix.pieces_in_line(by_rows), out.setting.once
    lane, base = once(32, "mov.u32", Special("%laneid")), at.address.base
    line = once(32, "shr.u32", lane, pieces.bit_length() - 1)
    column = once(32, "and.b32", lane, pieces - 1)
    column = once(32, "mul.lo.u32", column, matrix.line_length(by_rows) // pieces)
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
    out.setting.define(at.writes[word_count(at) :])
    _move_words(out, at, _piece(out, at), (at.destinations or at.sources)[: word_count(at)])


def _tiles(out: Replacement, at: Instruction) -> None:
    assert at.address
    _move_words(out, at, at.address, at.destinations or at.sources)


RULES: dict[str, Rule] = {
    **dict.fromkeys(_PRODUCTS, _product),
    **dict.fromkeys(("wmma.load", "wmma.store"), _fragment),
    **dict.fromkeys(("ldmatrix", "stmatrix"), _tiles),
}
