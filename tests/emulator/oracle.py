"""What the PTX manual says that one thread computes, in Python's integers and exact fractions.

It shares no code with the opcode table. A result is its bits, or None where it is undefined.
"""

import math
import operator
import re
from fractions import Fraction

import numpy as np

from tests.emulator.forms import FLOATS, bits_of

FORMATS = FLOATS | {"tf32": (8, 10)}
_TYPE = re.compile(r"([bus]\d+|b?f\d+|tf32|e\dm\d)(x2)?")


def number(type_, bits):
    if type_ not in FLOATS:
        width = bits_of(type_)
        bits %= 1 << width
        return bits - (bits >> width - 1 << width) * (type_[0] == "s")
    e, m = FLOATS[type_]
    sign, exponent, mantissa = (-1) ** (bits >> e + m & 1), bits >> m & 2**e - 1, bits % 2**m
    if exponent == 2**e - 1 and (type_ != "e4m3" or mantissa == 7):
        return math.nan if mantissa else sign * math.inf
    return sign * math.ldexp(
        mantissa + 2**m * (exponent > 0), max(exponent, 1) + 1 - 2 ** (e - 1) - m
    )


def numbers(type_, bits):
    name, _, count = type_.partition("x")
    return [number(name, bits >> n * bits_of(name)) for n in range(int(count or 1))]


def rounded(type_, value, words):
    """The bits of a float. A NaN has all but its sign set."""
    e, m = FORMATS[type_]
    if value != value:
        return 0 if "sat" in words else 2 ** (e + m) - 1
    if {"sat", "relu"} & set(words):
        value = 0.0 if value <= 0 else min(value, 1) if "sat" in words else value
    negative = value < 0 or (value == 0 and math.copysign(1, value) < 0)
    truncates = "rz" in words or ("rp" if negative else "rm") in words
    largest, least = 2 ** (e + m) - (2 if type_ == "e4m3" else 2**m + 1), 2 - 2 ** (e - 1)
    if abs(value) == math.inf:
        return negative << e + m | largest + ("satfinite" not in words)
    size = abs(Fraction(value))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), least) if size else least
    whole = math.floor if truncates else math.ceil if {"rm", "rp"} & set(words) else round
    units = size / Fraction(2) ** (exponent - m)
    bits = (exponent - least << m) + (
        math.floor(units + Fraction(1, 2)) if "rna" in words else whole(units)
    )
    return negative << e + m | min(bits, largest + (not truncates and "satfinite" not in words))


def _flushed(type_, value):
    tiny = abs(value) < 2.0 ** (2 - 2 ** (FORMATS[type_][0] - 1))
    return math.copysign(0, value) if tiny else value


def _root(a):
    """Exact, or else strictly between two neighbours that are far closer than any floats."""
    scaled = int(a * 4**700)
    root = math.isqrt(scaled)
    return Fraction(2 * root + (root * root != scaled), 2**701)


_EXACT = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
    **dict.fromkeys(("fma", "mad"), lambda a, b, c: a * b + c),
    "div": operator.truediv,
    "rcp": lambda a: 1 / a,
    "sqrt": lambda a: _root(a) if isinstance(a, Fraction) else np.sqrt(a),
}
APPROXIMATE = _EXACT | {"rsqrt": lambda a: 1 / np.sqrt(a), "ex2": np.exp2, "lg2": np.log2}
APPROXIMATE |= {"sin": np.sin, "cos": np.cos, "tanh": np.tanh}


def _arithmetic(opcode, words, values):
    with np.errstate(all="ignore"):
        plain = float(_EXACT[opcode](*map(np.longdouble, values)))
    divides_by_zero = opcode in ("div", "rcp") and not values[-1]
    if divides_by_zero or plain != plain or not all(map(math.isfinite, values)):
        return plain
    if exact := _EXACT[opcode](*map(Fraction, values)):
        return exact
    if "rm" in words and opcode in ("add", "sub", "fma"):
        first = values[0] * values[1] if opcode == "fma" else values[0]
        return -(-first + (values[-1] if opcode == "sub" else -values[-1])) if not first else -0.0
    return plain


def _extreme(opcode, words, a, b):
    present = [abs(each) if "abs" in words else each for each in (a, b) if each == each]
    if not present or ("NaN" in words and len(present) < 2):
        return math.nan
    return {"min": min, "max": max}[opcode](present, key=lambda x: (x, math.copysign(1, x)))


def _float(opcode, words, type_, sources):
    values = [number(type_, each) for each in sources]
    values = [_flushed(type_, each) for each in values] if "ftz" in words else values
    signs = [each >> bits_of(type_) - 1 & 1 for each in sources]
    if opcode in ("min", "max"):
        value = _extreme(opcode, words, *values)
        value = -value if "xorsign" in words and signs[0] != signs[1] else value
    elif opcode in ("abs", "neg", "copysign"):
        value = math.copysign(
            values[-1], 1 if opcode == "abs" or signs[0] == (opcode == "neg") else -1
        )
    else:
        value = _arithmetic(opcode, words, values)
    bits = rounded(type_, value, words)
    return rounded(type_, _flushed(type_, number(type_, bits)), ()) if "ftz" in words else bits


def _clamped(type_, value):
    bits = bits_of(type_)
    lowest = -(1 << bits - 1) * (type_[0] == "s")
    return max(lowest, min(value, lowest + 2**bits - 1))


def _holds(words, a, b):
    relation = words[0]
    if a != a or b != b:
        return relation == "nan" or (len(relation) == 3 and relation[2] == "u")
    relation = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(relation, relation)
    return relation == "num" or (relation != "nan" and getattr(operator, relation[:2])(a, b))


def _compare(opcode, words, types, a, b, *combined):
    sides = [numbers(types[-1], each) for each in (a, b)]
    if "ftz" in words:
        sides = [[_flushed(types[-1], each) for each in side] for side in sides]
    holds = [_holds(words, *each) for each in zip(*sides, strict=True)]
    if opcode == "set":
        width, name = bits_of(types[0]) // len(holds), types[0].removesuffix("x2")
        true = rounded(name, 1, ()) if name in FLOATS else 2**width - 1
        return [sum(true * each << n * width for n, each in enumerate(holds))]
    holds += [not holds[0]]
    return (
        [getattr(operator, f"__{words[1]}__")(each, *combined) for each in holds]
        if combined
        else holds
    )


def _convert(words, types, sources):
    wanted, given = types[0].removesuffix("x2"), types[1]
    values = [value for each in reversed(sources) for value in numbers(given, each)]
    if "pack" in words:
        width, (b, a) = bits_of(wanted), (_clamped(wanted, each) for each in values[-2:])
        return a % 2**width << width | b % 2**width | sum(sources[2:]) << 2 * width
    values = [_flushed(given, each) for each in values] if "ftz" in words else values
    modes = {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}
    if (whole := modes.get(words[0])) and math.isfinite(values[0]):
        values = [math.copysign(whole(values[0]), values[0])]
    if wanted in FORMATS:
        shifts = [13] if wanted == "tf32" else [0, bits_of(wanted)]
        return sum(
            rounded(wanted, each, words) << n for each, n in zip(values, shifts, strict=False)
        )
    if values[0] != values[0]:
        return (64 in (bits_of(wanted), bits_of(given))) << bits_of(wanted) - 1
    return int(_clamped(wanted, values[0])) if whole or "sat" in words else values[0]


def _field(n, signed, a, position, length):
    fill = a >> min(position + length - 1, n - 1) & 1 if signed and length else 0
    inside = range(min(length, n - position))
    return sum((a >> position + i & 1 if i in inside else fill) << i for i in range(n))


def _permuted(words, a, b, selectors):
    low = selectors & 3
    chosen = {
        "f4e": [low + n for n in range(4)],
        "b4e": [(low - n) % 8 for n in range(4)],
        "rc8": [low] * 4,
        "ecl": [max(low, n) for n in range(4)],
        "ecr": [min(low, n) for n in range(4)],
        "rc16": [low % 2 * 2 + n % 2 for n in range(4)],
    }.get(words[-1], [selectors >> 4 * n & 15 for n in range(4)])
    both = (b << 32 | a).to_bytes(8, "little")
    return int.from_bytes(
        [both[n] if n < 8 else 255 * (both[n - 8] > 127) for n in chosen], "little"
    )


def _nth_bit(mask, base, offset):
    places = range(base, -1, -1) if offset < 0 else range(base, 32 if offset else base + 1)
    found = [each for each in places if mask >> each & 1][max(abs(offset), 1) - 1 :]
    return found[0] if found else -1


def _integer(opcode, words, type_, sources):
    n, signed = bits_of(type_), type_[0] == "s"
    a, b, c, *_ = (number(type_, each) for each in (*sources, 0, 0))
    counts = [min(each, 32) if "clamp" in words else each % 32 for each in sources]
    if "24" in opcode:
        product = number(f"{type_[0]}24", a) * number(f"{type_[0]}24", b) >> 16 * ("hi" in words)
        product = number(type_, product)
    else:
        product = a * b >> n * ("hi" in words)
    quotient = math.trunc(Fraction(a, b)) if b else None
    top = (~a if a < 0 else a).bit_length() - 1
    value = {
        **{name: lambda: product for name in ("mul", "mul24")},
        **{
            name: lambda: product + (sources[2] if "wide" in words else c)
            for name in ("mad", "mad24")
        },
        **{
            name: lambda: getattr(operator, f"__{opcode}__")(a, b)
            for name in ("add", "sub", "and", "or", "xor")
        },
        "div": lambda: quotient,
        "rem": lambda: a - b * quotient if b else None,
        "min": lambda: min(a, b),
        "max": lambda: max(a, b, *[0] * ("relu" in words)),
        "sad": lambda: abs(a - b) + c,
        "abs": lambda: abs(a),
        "neg": lambda: -a,
        "not": lambda: ~a,
        "cnot": lambda: a == 0,
        "selp": lambda: a if c else b,
        "popc": a.bit_count,
        "clz": lambda: n - a.bit_length(),
        "brev": lambda: int(f"{a:0{n}b}"[::-1], 2),
        "bfind": lambda: n - 1 - top if "shiftamt" in words and top >= 0 else top,
        "shl": lambda: a << sources[1],
        "shr": lambda: a >> sources[1],
        "shf": lambda: (
            (b << 32 | a) << counts[2] >> 32 if "l" in words else (b << 32 | a) >> counts[2]
        ),
        "bfe": lambda: _field(n, signed, a, *sources[1:]),
        "bfi": lambda: b ^ (b ^ a << c) & 2 ** sources[3] - 1 << c,
        "bmsk": lambda: 2 ** counts[1] - 1 << counts[0],
        "szext": lambda: _field(n, signed, a, 0, counts[1]),
        "fns": lambda: _nth_bit(*sources),
        "prmt": lambda: _permuted(words, a, b, c),
        "lop3": lambda: sum(
            (sources[3] >> 4 * (a >> i & 1) + 2 * (b >> i & 1) + (c >> i & 1) & 1) << i
            for i in range(32)
        ),
        "inc": lambda: 0 if a >= b else a + 1,
        "dec": lambda: b if a == 0 or a > b else a - 1,
        "exch": lambda: b,
    }[opcode]()
    return _clamped(type_, value) if "sat" in words else value


def _video(opcode, words, types, a, b, c=0):
    count = int(opcode[-1]) if opcode[-1].isdigit() else 1
    width = 32 // count
    pairs = zip(
        *(numbers(f"{t[0]}{width}x{count}", x) for t, x in zip(types[-2:], (a, b), strict=True)),
        strict=True,
    )
    amount = min(b, 32) if "clamp" in words else b % 32
    operation = {
        "vadd": operator.add,
        "vsub": operator.sub,
        "vabsdiff": lambda x, y: abs(x - y),
        "vmin": min,
        "vmax": max,
        "vavrg": lambda x, y: math.ceil((x + y) / 2) if x + y >= 0 else math.floor((x + y) / 2),
        "vset": lambda x, y: _holds(words[2:], x, y),
        "vshl": lambda x, _: x << amount,
        "vshr": lambda x, _: x >> amount,
    }[opcode.rstrip("24")]
    parts = [operation(*each) for each in pairs]
    parts = [_clamped(f"{types[0][0]}{width}", each) for each in parts] if "sat" in words else parts
    return (
        c + sum(parts)
        if "add" in words
        else sum(x % 2**width << n * width for n, x in enumerate(parts))
    )


def _results(mnemonic, sources):
    opcode, *words = mnemonic.split(".")
    types = list(filter(_TYPE.fullmatch, words))
    name = types[-1].removesuffix("x2")
    if opcode in ("set", "setp"):
        return _compare(opcode, words, types, *sources)
    if opcode == "cvt":
        return [_convert(words, types, sources)]
    if opcode == "slct":
        return [sources[0] if number(name, sources[2]) >= 0 else sources[1]]
    if opcode == "testp":
        a = number(name, sources[0])
        kinds = {"finite": math.isfinite(a), "infinite": math.isinf(a), "number": a == a}
        kinds |= {"notanumber": a != a, "subnormal": a == a != _flushed(name, a)}
        return [kinds.get(words[0], kinds["finite"] and not kinds["subnormal"])]
    if opcode in ("dp2a", "dp4a"):
        count = int(opcode[2])
        left = numbers(f"{types[0][0]}{32 // count}x{count}", sources[0])
        right = numbers(f"{name[0]}8x{count}", sources[1] >> 16 * ("hi" in words))
        return [sources[2] + math.sumprod(left, right)]
    if opcode[0] == "v":
        return [_video(opcode, words, types, *sources)]
    compute, width = _float if name in FLOATS else _integer, bits_of(name)
    if name == types[-1]:
        return [compute(opcode, words, name, sources)]
    halves = (compute(opcode, words, name, [x >> at & 0xFFFF for x in sources]) for at in (0, 16))
    return [sum(each % 2**width << n * width for n, each in enumerate(halves))]


def _carried(first, second, type_, sources):
    """The carry of the first instruction goes into the second."""
    n, count = bits_of(type_), len(sources) // 2
    low, high = sources[:count], sources[count:]
    if second == "madc":
        low, high = (low[0] * low[1] % 2**n, low[2]), (high[0] * high[1] >> n, high[2])
    combine = operator.sub if first == "sub" else operator.add
    total = combine(high[0] << n | low[0], high[1] << n | low[1])
    return [total, total >> n]


def expected(form, sources):
    """The results of a form, for one thread's drawn values."""
    mnemonics = [each.split()[0] for each in form.split(";")]
    if len(mnemonics) == 2:
        first, second = (each.split(".") for each in mnemonics)
        return _carried(first[0], second[0], first[-1], sources)
    if len(mnemonics) == 3:
        # Global memory adds f32 without subnormals.
        update = (
            mnemonics[1].removeprefix("atom.global.").replace(".v2", "").replace("f32", "ftz.f32")
        )
        count = len(sources) // 2
        news = (_results(update, sources[n::count])[0] for n in range(count))
        return [*sources[:count], sum(each << 32 * n for n, each in enumerate(news))]
    literals = [int(each) for each in re.findall(r", (-?\d+)$", form)]
    return _results(mnemonics[0], [*sources, *literals])
