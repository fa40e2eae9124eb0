"""Opcodes against Python's integers and exact fractions."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

COUNT = 256
REGISTERS = {16: "h", 32: "r", 64: "d"}


@pytest.fixture
def compute(run):
    """Applies an instruction to columns of bit patterns. `widths` begins with the result's."""

    def compute(mnemonic, widths, *columns):
        names = [f"{REGISTERS[bits]}{n}" for n, bits in enumerate(widths)]
        loads = (f"ld.global.b{widths[n]} {names[n]}, [d7+{8 * n}];" for n in range(1, len(names)))
        rows = np.zeros((len(columns[0]), 5), np.uint64)
        for n, column in enumerate(columns, 1):
            rows[:, n] = [each % 2**64 for each in column]
        body = f"""mad.wide.u32 d7, %t, 40, %a; {" ".join(loads)}
            {mnemonic} {", ".join(names)}; st.global.b{widths[0]} [d7], {names[0]};"""
        run(body, flat := rows.ravel(), block=len(rows))
        return flat[::5].tolist()

    return compute


def integers(rng, bits, signed):
    def one():
        edge = rng.choice([0, 1 << bits - 1, 1 << rng.randrange(bits)]) + rng.randint(-1, 1)
        value = rng.choice([edge, rng.getrandbits(bits), rng.randrange(70)]) % (1 << bits)
        return value - (value >> bits - 1 << bits) * signed

    return [one() for _ in range(COUNT)]


def quotient(a, b):
    return math.trunc(Fraction(a, b))


def field(n, signed, a, position, length):
    position, length = position & 255, length & 255
    fill = a >> min(position + length - 1, n - 1) & 1 if signed and length else 0
    inside = range(min(length, n - position))
    return sum((a >> position + i & 1 if i in inside else fill) << i for i in range(n))


def top_bit(a):
    return (~a if a < 0 else a).bit_length() - 1


# A letter for the result and each source: t the type, w twice as wide, u u32. None is undefined.
INTEGER = {
    "add": ("ttt", lambda n, s, a, b: a + b),
    "sub": ("ttt", lambda n, s, a, b: a - b),
    "mul.lo": ("ttt", lambda n, s, a, b: a * b),
    "mul.hi": ("ttt", lambda n, s, a, b: a * b >> n),
    "mad.hi": ("tttt", lambda n, s, a, b, c: (a * b >> n) + c),
    "mad.wide": ("wttw", lambda n, s, a, b, c: a * b + c),
    "div": ("ttt", lambda n, s, a, b: quotient(a, b) if b else None),
    "rem": ("ttt", lambda n, s, a, b: a - b * quotient(a, b) if b else None),
    "min": ("ttt", lambda n, s, a, b: min(a, b)),
    "sad": ("tttt", lambda n, s, a, b, c: abs(a - b) + c),
    "shl": ("ttu", lambda n, s, a, b: a << min(b, n)),
    "shr": ("ttu", lambda n, s, a, b: a >> min(b, n)),
    "bfe": ("ttuu", field),
    "bfind": ("ut", lambda n, s, a: top_bit(a)),
    "popc": ("ut", lambda n, s, a: (a % 2**n).bit_count()),
    "clz": ("ut", lambda n, s, a: n - (a % 2**n).bit_length()),
    "brev": ("tt", lambda n, s, a: int(f"{a % 2**n:0{n}b}"[::-1], 2)),
    "set.lt.u32": ("utt", lambda n, s, a, b: -(a < b)),
    "cvt.sat.s16": ("ut", lambda n, s, a: max(-(2**15), min(a, 2**15 - 1))),
}


@pytest.mark.parametrize("opcode", INTEGER)
def test_integers(compute, opcode):
    letters, oracle = INTEGER[opcode]
    rng = random.Random(opcode)
    for type_ in ("u16", "s16", "u32", "s32", "u64", "s64")[: 4 if "w" in letters else 6]:
        bits, signed = int(type_[1:]), type_[0] == "s"
        widths = [{"t": bits, "w": 2 * bits, "u": 32}[each] for each in letters]
        columns = [
            integers(rng, width, signed and letter != "u")
            for width, letter in zip(widths[1:], letters[1:], strict=True)
        ]
        results = compute(f"{opcode}.{type_}", widths, *columns)
        for result, *sources in zip(results, *columns, strict=True):
            expected = oracle(bits, signed, *sources)
            assert expected is None or result == expected % 2 ** widths[0], (type_, sources)


def floats(rng, dtype):
    def one():
        scale = rng.choice([0, 0, rng.randint(-30, 30), np.finfo(dtype).minexp])
        return math.ldexp(rng.choice([rng.uniform(-2, 2), rng.randint(1, 9) / 2]), int(scale))

    return np.array([one() for _ in range(COUNT)], dtype)


def bits_of(array):
    return array.view(f"u{array.itemsize}").tolist()


def from_bits(patterns, dtype):
    return np.array(patterns, f"u{np.dtype(dtype).itemsize}").view(dtype)


def is_rounded(result, exact, mode):
    """Whether no neighbour of the result is a better answer."""
    value = Fraction(float(result))
    below, above = (Fraction(float(np.nextafter(result, to))) for to in (-math.inf, math.inf))
    if mode == "rn":
        low, high = (below + value) / 2, (value + above) / 2
        return low < exact < high or (exact in (low, high) and bits_of(result) % 2 == 0)
    down = mode == "rm" or (mode == "rz" and exact >= 0)
    return value <= exact < above if down else below < exact <= value


EXACT = {
    "add": (2, lambda a, b: a + b),
    "mul": (2, lambda a, b: a * b),
    "div": (2, lambda a, b: a / b),
    "rcp": (1, lambda a: 1 / a),
    "fma": (3, lambda a, b, c: a * b + c),
}


@pytest.mark.parametrize("mode", ["rn", "rz", "rm", "rp"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding(compute, mode, dtype):
    rng, bits = random.Random(1), np.finfo(dtype).bits
    for opcode, (count, oracle) in EXACT.items():
        columns = [floats(rng, dtype) for _ in range(count)]
        results = compute(f"{opcode}.{mode}.f{bits}", [bits] * (count + 1), *map(bits_of, columns))
        for result, *sources in zip(from_bits(results, dtype), *columns, strict=True):
            exact = oracle(*(Fraction(float(each)) for each in sources))
            if abs(exact) < float(np.finfo(dtype).max) / 2:
                assert is_rounded(result, exact, mode), (opcode, sources)
    for source in ("u32", "s32", "u64", "s64"):
        column = integers(rng, int(source[1:]), source[0] == "s")
        results = compute(f"cvt.{mode}.f{bits}.{source}", [bits, int(source[1:])], column)
        for result, exact in zip(from_bits(results, dtype), column, strict=True):
            assert is_rounded(result, exact, mode), (source, exact)


@pytest.mark.parametrize("target", ["u16", "s32", "u32", "s64", "u64"])
def test_floats_become_integers_with_saturation(compute, target):
    bits, column = int(target[1:]), floats(random.Random(2), np.float32)
    column[:128] *= 2.0**40
    lowest = -(1 << bits - 1) * (target[0] == "s")
    modes = {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}
    for mode, whole in modes.items():
        expected = [max(lowest, min(whole(x), lowest + 2**bits - 1)) for x in column.tolist()]
        results = compute(f"cvt.{mode}.{target}.f32", [bits, 32], bits_of(column))
        assert results == [each % 2**bits for each in expected]


ONE, NAN = 0x3F800000, "0f7FC00000"
CASES = {
    "mad.hi.u32 r0, 0x10000, 0x10000, 5;": 6,
    "bfe.u32 r0, 0xFFFFFFFF, 32, 8;": 0,
    "cvt.rz.f32.s32 r1, 16777219; cvt.rzi.s32.f32 r0, r1;": 16777218,
    "add.rm.f32 r0, 1.0, 0f30800000;": ONE,
    "add.rp.f32 r0, 1.0, 0f30800000;": ONE + 1,
    "add.rp.f32 r1, 1.0, 0f30800000; add.f32 r0, 1.0, 0f30800000;": ONE,
    "setp.eq.u32 p0, 1, 1; selp.u32 r0, 7, 9, !p0;": 9,
    "add.u64 d0, 0xFFFFFFFFFFFFFFFF, 0x300000002; mov.b64 {_, r0}, d0;": 3,
    "add.cc.u32 r1, -1, 1; addc.cc.u32 r1, -1, 0; addc.u32 r0, 5, 0;": 6,
    "sub.cc.u32 r1, 0, 1; subc.cc.u32 r1, 0, 0; subc.u32 r0, 5, 0;": 4,
    "sub.cc.u32 r1, 1, 1; subc.cc.u32 r1, 0, 0; subc.u32 r0, 5, 0;": 5,
    "sub.cc.u32 r1, 0, 1; addc.u32 r0, 0, 0;": 0,
    "shf.l.wrap.b32 r0, 0x80000000, 1, 33;": 3,
    "shf.r.clamp.b32 r0, 1, 2, 40;": 2,
    "bfi.b32 r0, 0xFF, 0, 28, 8;": 0xF0000000,
    "prmt.b32 r0, 0x00008011, 0x00000022, 0x9140;": 0xFF802211,
    "lop3.b32 r0, 0xF0, 0xCC, 0xAA, 0x96;": 0x96,
    "mul24.lo.s32 r0, 0x00FFFFFF, 2;": 2**32 - 2,
    "add.sat.s32 r0, 0x7FFFFFFF, 1;": 0x7FFFFFFF,
    "mul.ftz.f32 r0, 0f80000001, 1.0;": 0x80000000,
    f"add.sat.f32 r0, {NAN}, 1.0;": 0,
    f"min.f32 r0, {NAN}, 1.0;": ONE,
    f"set.ltu.f32.f32 r0, {NAN}, 1.0;": ONE,
    f"set.ne.u32.f32 r0, {NAN}, 1.0;": 0,
    f"cvt.rzi.s32.f32 r0, {NAN};": 0,
    "cvt.rzi.s32.f64 r0, 0d7FF8000000000000;": 0x80000000,
    "cvt.rm.f32.u32 r0, 0;": 0,
    "copysign.f32 r0, -2.0, 1.0;": ONE + 0x80000000,
    "sqrt.rp.f32 r1, 2.0; sqrt.rm.f32 r2, 2.0; sub.u32 r0, r1, r2;": 1,
    "div.u32 r0, 1, 0;": 0xFFFFFFFF,
    "mov.b32 r0, 1.0;": ONE,
}


@pytest.mark.parametrize("statements", CASES)
def test_known_results(run, statements):
    run(f"{statements} st.global.u32 [%a], r0;", out := np.ones(1, np.uint32), block=1)
    assert out == CASES[statements]
