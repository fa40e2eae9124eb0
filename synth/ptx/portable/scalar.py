"""Integer, f32 and f64 instructions, ordinary accesses, and those through which threads meet."""

import functools
import itertools
import math
import struct
from dataclasses import replace

from synth.ptx.opcodes import VIDEO_OPCODES, source_types
from synth.ptx.portable.replacement import Replacement, Rule, has, space_suffix, without
from synth.ptx.syntax import SINK, Address, Group, Imm, Instruction, Operand, Reg, Special
from synth.ptx.types import F32, F64, PRED, TYPES, Type


def _name(type_: Type) -> str:
    return f"{type_.kind}{type_.bits}"


def _float(number: float, type_: Type) -> Imm:
    packed = struct.pack("<f" if type_ == F32 else "<d", number)
    return Imm(int.from_bytes(packed, "little"), type_.bits)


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
        product = out.temporary(total.bits, f"mul.{half}.{_name(type_)}", *sources[:2])
        carry = ".cc" * ("cc" in at.modifiers)
        out.emit(f"add{carry}.{_name(total)}", result, product, sources[2])


def _with_carry(out: Replacement, at: Instruction) -> None:
    out.approximate(".".join((at.opcode.removesuffix("c"), *at.modifiers)), *at.operands)


def _remainder(out: Replacement, at: Instruction) -> None:
    if at.types[0].bits == 16:
        narrow, wide = _name(at.types[0]), _name(at.types[0].wide)
        sources = [
            out.temporary(32, f"cvt.{wide}.{narrow}", each) if isinstance(each, Reg) else each
            for each in at.sources
        ]
        out.emit("cvt.u16.u32", at.operands[0], out.temporary(32, f"rem.{wide}", *sources))


def _extreme(out: Replacement, at: Instruction) -> None:
    if has(at, "NaN", "xorsign", "relu"):
        out.approximate(without(at, "NaN", "xorsign", "abs", "relu"), *at.operands)


def _move(out: Replacement, at: Instruction) -> None:
    if at.width > 1:
        move = without(at, f"v{at.width}")
        held = [out.temporary(at.types[0].bits, move, each) for each in at.sources]
        for result, value in zip(at.destinations, held, strict=True):
            out.emit(move, value if result == SINK else result, value)


def _bit_mask(out: Replacement, at: Instruction) -> None:
    out.approximate("bfi.b32", at.operands[0], -1, 0, *at.sources)


def _extend(out: Replacement, at: Instruction) -> None:
    out.approximate(f"bfe.{_name(at.types[0])}", *at.operands[:2], 0, at.operands[2])


def _convert(out: Replacement, at: Instruction) -> None:
    wanted, given = at.types
    if "sat" in at.modifiers and not wanted.is_float and not given.is_float:
        value = at.operands[1]
        if given.bits == 8:
            value, given = out.temporary(16, f"cvt.s16.{_name(given)}", value), TYPES["s16"]
        if wanted.lowest > given.lowest:
            value = out.temporary(given.bits, f"max.{_name(given)}", value, wanted.lowest)
        if wanted.highest < given.highest:
            value = out.temporary(given.bits, f"min.{_name(given)}", value, wanted.highest)
        out.emit(f"cvt.{_name(wanted)}.{_name(given)}", at.operands[0], value)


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


def _convert_address(out: Replacement, at: Instruction) -> None:
    if (plain := _plain_modifiers(at)) != at.modifiers:
        out.add(replace(at, modifiers=plain))
    elif has(at, "const", "param"):
        out.approximate(f"mov.{at.modifiers[-1]}", *at.operands)


def _is_in_space(out: Replacement, at: Instruction) -> None:
    out.approximate(f"setp.{'ne' if 'global' in at.modifiers else 'eq'}.u64", *at.operands, 0)


def _shuffle(out: Replacement, at: Instruction) -> None:
    """Each lane keeps its own value, in the slowest of the integer unit's pipelined classes."""
    out.approximate("mad.lo.u32", at.destinations[0], at.sources[1], 0, at.sources[0])
    for in_range in at.destinations[1:]:
        out.emit("mov.pred", in_range, 1)


def _among_lanes(out: Replacement, at: Instruction) -> None:
    """In the same class as a shuffle's replacement."""
    out.stand_in(at, "mad.lo.u{}")


def _vote(out: Replacement, at: Instruction) -> None:
    if "uni" in at.modifiers:
        out.approximate(at.mnemonic.replace(".uni", ".all"), *at.operands)


_ORDERS = ("volatile", "relaxed", "acquire", "release", "acq_rel")
_SCOPES = ("weak", "mmio", "cta", "gpu", "sys", "cluster")


def _plain_modifiers(at: Instruction) -> tuple[str, ...]:
    """Without orders, scopes, hints and the parts of spaces."""
    names = (each.partition("::")[0] for each in at.modifiers)
    return tuple(each for each in names if each not in (*_ORDERS, *_SCOPES, "L1", "L2"))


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
        out.emit(at.mnemonic.replace(_name(type_), _name(type_.unsigned)), *at.operands)
        for name in extended:
            out.emit(f"cvt.s{widths[name]}.{_name(type_)}", Reg(name), Reg(name))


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


def _barrier(out: Replacement, at: Instruction) -> None:
    if has(at, "aligned", "cta"):
        opcode = "bar" if "aligned" in at.modifiers else at.opcode
        out.emit(without(replace(at, opcode=opcode), "aligned", "cta"), *at.operands)
    elif "popc" in at.modifiers:
        some = out.temporary(1, f"{at.opcode}.red.or.pred", *at.sources)
        out.approximate("selp.u32", at.operands[0], 1, 0, some)


def _fence(out: Replacement, at: Instruction) -> None:
    out.emit(f"membar.{has(at, 'cta', 'sys') or 'gl'}")


def _wait(out: Replacement, at: Instruction) -> None:
    """A hint that computes nothing becomes a move, which takes its turn to issue."""
    bits = out.registers.widths[at.reads[0]] if at.reads else 32
    out.temporary(bits, f"mov.b{bits}", Reg(at.reads[0]) if at.reads else 0)


RULES: dict[str, Rule] = {
    **dict.fromkeys(("add", "sub", "mul", "mad", "fma"), _arithmetic),
    **dict.fromkeys(("addc", "subc", "madc"), _with_carry),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("setp", "set"), _compare),
    **dict.fromkeys(("ld", "ldu", "st"), _access),
    **dict.fromkeys(("atom", "red"), _atomic),
    **dict.fromkeys(("bar", "barrier"), _barrier),
    **dict.fromkeys(("nanosleep", "prefetch", "griddepcontrol", "mbarrier.inval"), _wait),
    **dict.fromkeys(("match", "redux", "movmatrix"), _among_lanes),
    **dict.fromkeys(("dp2a", "fns", "cvt.pack", "elect", *VIDEO_OPCODES), Replacement.stand_in),
    "mov": _move,
    "bmsk": _bit_mask,
    "szext": _extend,
    "rem": _remainder,
    "cvt": _convert,
    "copysign": _copy_sign,
    "testp": _classify,
    "tanh": lambda out, at: out.approximate("ex2.approx.f32", *at.operands),
    "dp4a": lambda out, at: out.approximate("sad.u32", *at.operands),
    "shr": _shift_right,
    "bfi": _insert_field,
    "bfind": _find_top_bit,
    "brev": _reverse,
    "prmt": _permute_bytes,
    "lop3": _truth_table,
    "cvta": _convert_address,
    "isspacep": _is_in_space,
    "shfl": _shuffle,
    "vote": _vote,
    "fence": _fence,
    "printf": lambda out, at: out.approximate("mov.u32", at.operands[0], 0),
    "trap": lambda out, _at: out.emit("exit"),
}
