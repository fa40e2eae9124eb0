"""Logic, shifts, bit fields, and moves that pack or unpack."""

from synth.ptx.types import S32, U32, U64, Type
from synth.ptx.values import Form, Value


def move(form: Form, *parts: Value) -> Value | tuple[Value, ...]:
    whole = form.types[0]
    if form.pick("v2", "v4", "v8"):
        return parts
    if form.destinations > 1:
        piece = Type("u", whole.bits // form.destinations)
        return tuple((parts[0] >> i * piece.bits).to(piece) for i in range(form.destinations))
    packed = parts[0].to(whole)
    for index, part in enumerate(parts[1:], 1):
        packed |= part.to(whole) << index * part.type.bits
    return packed


def shift_left(_form: Form, a: Value, amount: Value) -> Value:
    return (a << (amount & a.type.bits - 1)).where(amount < a.type.bits, 0)


def shift_right(_form: Form, a: Value, amount: Value) -> Value:
    shifted = a >> amount.call("min", a.type.bits - 1)
    return shifted if a.type.is_signed else shifted.where(amount < a.type.bits, 0)


def funnel_shift(form: Form, low: Value, high: Value, amount: Value) -> Value:
    amount = _amount(form, amount)
    both = high.to(U64) << 32 | low
    return (both << amount >> 32 if "l" in form else both >> amount).to(U32)


def low_mask(form: Form, like: Value, length: Value) -> Value:
    return ~shift_left(form, like.bits.like(-1), length)


def extract_field(form: Form, a: Value, position: Value, length: Value) -> Value:
    position, length = position & 0xFF, length & 0xFF
    mask = low_mask(form, a, length)
    field = shift_right(form, a, position) & mask
    if not a.type.is_signed:
        return field
    negative = (shift_right(form, a, position + length - 1) & 1).ne(0) & length.ne(0)
    return field.unless(negative, field | ~mask)


def insert_field(form: Form, a: Value, b: Value, position: Value, length: Value) -> Value:
    mask = shift_left(form, low_mask(form, a, length & 0xFF), position & 0xFF)
    return b & ~mask | shift_left(form, a, position & 0xFF) & mask


def _amount(form: Form, amount: Value) -> Value:
    return amount.call("min", 32) if "clamp" in form else amount & 31


def bit_mask(form: Form, position: Value, length: Value) -> Value:
    return shift_left(
        form, low_mask(form, position, _amount(form, length)), _amount(form, position)
    )


def extend(form: Form, a: Value, length: Value) -> Value:
    return extract_field(form, a, length.like(0), _amount(form, length))


def find_nth_bit(form: Form, mask: Value, base: Value, offset: Value) -> Value:
    """Counting up from the base, or down from it if the offset is negative."""
    offset, down = offset.to(S32), offset.to(S32) < 0
    candidates = mask & low_mask(form, mask, base + 1).where(down, ~low_mask(form, mask, base))
    count = candidates.call("popcount").to(S32)
    rank = (count + offset + 1).where(down, offset.call("max", 1))
    exists, place = (rank > 0) & (rank <= count), mask.like(0)
    for width in (16, 8, 4, 2, 1):
        passed = (candidates >> place & (1 << width) - 1).call("popcount").to(S32)
        place, rank = (
            place.unless(passed < rank, place + width),
            rank.unless(passed < rank, rank - passed),
        )
    return place.where(exists & (offset.ne(0) | place.eq(base)), -1)


def find_top_bit(form: Form, a: Value) -> Value:
    significant = a.unless(a < 0, ~a) if a.type.is_signed else a
    zeros = significant.call("clz").to(U32)
    found = zeros if "shiftamt" in form else zeros.like(a.type.bits - 1) - zeros
    return found.unless(significant.eq(0), -1)


def reverse(_form: Form, a: Value) -> Value:
    a, width = a.bits, a.type.bits // 2
    while width:
        mask = a.type.highest // ((1 << width) + 1)
        a = (a & mask) << width | a >> width & mask
        width //= 2
    return a


_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def permute_bytes(form: Form, a: Value, b: Value, selectors: Value) -> Value:
    if mode := form.pick(*_PERMUTATIONS):
        table = sum(row << 16 * index for index, row in enumerate(_PERMUTATIONS[mode]))
        selectors = (form.constant(U64, table) >> (selectors & 3) * 16).to(U32)
    both, result = b.to(U64) << 32 | a, a.like(0)
    for index in range(4):
        selector = selectors >> 4 * index
        byte = (both >> (selector & 7) * 8).to(U32) & 0xFF
        result |= byte.where((selector & 8).eq(0), (byte >> 7) * 0xFF) << 8 * index
    return result


def truth_table(_form: Form, a: Value, b: Value, c: Value, table: Value) -> Value:
    result = a.like(0)
    for row in range(8):
        term = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        result |= term.where((table >> row & 1).ne(0), 0)
    return result
