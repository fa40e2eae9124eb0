"""Integer and floating-point arithmetic, and conversions."""

import operator
from collections.abc import Callable

from synth.ptx.types import F32, S32, S64, U32, Type
from synth.ptx.values import Form, Value

_SMALLEST_NORMAL = {32: 2.0**-126, 64: 2.0**-1022}
TO_INTEGER = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


def flushed(form: Form, value: Value) -> Value:
    """With `.ftz`, a subnormal becomes a zero of the same sign."""
    if "ftz" not in form or not value.type.is_float or (value.type != F32 and "approx" not in form):
        return value
    zero = (value.bits & 1 << value.type.bits - 1).bits_as(value.type)
    return value.unless(value.call("fabs") < _SMALLEST_NORMAL[value.type.bits], zero)


def _finished(form: Form, result: Value) -> Value:
    result = flushed(form, result)
    return result.where(result > 0, 0).call("min", 1) if "sat" in form else result


def floating(form: Form, operation: Callable[..., Value], *arguments: Value) -> Value:
    """One floating-point operation, with the instruction's rounding, flushing and saturation."""
    inputs = [flushed(form, each) for each in arguments]
    if mode := form.pick("rz", "rm", "rp"):
        return _finished(form, form.backend.rounded(mode, operation, *inputs))
    return _finished(form, operation(*inputs))


def function(name: str) -> Callable[..., Value]:
    return lambda form, *arguments: floating(form, lambda a, *rest: a.call(name, *rest), *arguments)


def clamp(value: Value, type_: Type) -> Value:
    """Converts an integer, saturating."""
    if type_.lowest > value.type.lowest:
        value = value.call("max", type_.lowest)
    if type_.highest < value.type.highest:
        value = value.call("min", type_.highest)
    return value.to(type_)


def add(form: Form, a: Value, b: Value, carry: Value | None = None) -> Value | tuple[Value, Value]:
    if a.type.is_float:
        return floating(form, operator.add, a, b)
    if "sat" in form:
        return clamp(a.to(S64) + b, S32)
    total = a + b if carry is None else a + b + carry
    if "cc" not in form:
        return total
    wrapped = total.bits < a.bits
    return total, wrapped if carry is None else wrapped | carry & total.eq(a)


def subtract(
    form: Form, a: Value, b: Value, carry: Value | None = None
) -> Value | tuple[Value, Value]:
    """On a GPU the carry flag is set when nothing was borrowed, which an `addc` can see."""
    if a.type.is_float:
        return floating(form, operator.sub, a, b)
    if "sat" in form:
        return clamp(a.to(S64) - b, S32)
    if carry is not None:
        return add(form, a, ~b, carry)
    return (a - b, a.bits >= b.bits) if "cc" in form else a - b


def multiply(form: Form, a: Value, b: Value) -> Value:
    if a.type.is_float:
        return floating(form, operator.mul, a, b)
    if "wide" in form:
        return a.to(a.type.wide) * b
    return a.call("mul_hi", b) if "hi" in form else a * b


def multiply_add(
    form: Form, a: Value, b: Value, c: Value, carry: Value | None = None
) -> Value | tuple[Value, Value]:
    if a.type.is_float:
        return function("fma")(form, a, b, c)
    return add(form, multiply(form, a, b), c, carry)


def multiply24(form: Form, a: Value, b: Value) -> Value:
    product = (a << 8 >> 8).to(a.type.wide) * (b << 8 >> 8)
    return (product >> 16 if "hi" in form else product).to(a.type)


def multiply_add24(form: Form, a: Value, b: Value, c: Value) -> Value | tuple[Value, Value]:
    return add(form, multiply24(form, a, b), c)


def _safe_divisor(a: Value, b: Value) -> Value:
    """The host traps where a GPU does not: on zero, and on the one quotient that overflows."""
    overflows = a.eq(a.type.lowest) & b.eq(-1)
    return b.unless(b.eq(0) | overflows if a.type.is_signed else b.eq(0), 1)


def divide(form: Form, a: Value, b: Value) -> Value:
    if a.type.is_float:
        return floating(form, operator.truediv, a, b)
    return (a / _safe_divisor(a, b)).unless(b.eq(0), -1)


def remainder(_form: Form, a: Value, b: Value) -> Value:
    return (a % _safe_divisor(a, b)).unless(b.eq(0), -1)


def absolute(form: Form, a: Value) -> Value:
    return flushed(form, a).call("fabs") if a.type.is_float else a.unless(a < 0, a.like(0) - a)


def negate(form: Form, a: Value) -> Value:
    if a.type.is_float:
        return (flushed(form, a).bits ^ 1 << a.type.bits - 1).bits_as(a.type)
    return a.like(0) - a


def extreme(name: str) -> Callable[[Form, Value, Value], Value]:
    def meaning(form: Form, a: Value, b: Value) -> Value:
        a, b = flushed(form, a), flushed(form, b)
        result = a.call("fabs").call(name, b.call("fabs")) if "abs" in form else a.call(name, b)
        if "xorsign" in form:
            result = copy_sign(form, (a.bits ^ b.bits).bits_as(a.type), result)
        if "relu" in form:
            result = result.call("max", 0)
        return result.where(a.eq(a) & b.eq(b), float("nan")) if "NaN" in form else result

    return meaning


def sum_of_difference(_form: Form, a: Value, b: Value, c: Value) -> Value:
    return c + (b - a).where(a < b, a - b)


def dot_product4(form: Form, a: Value, b: Value, c: Value) -> Value:
    a, b = a.bits_as(form.types[0]), b.bits_as(form.types[1])
    for shift in (0, 8, 16, 24):
        c += (a << shift >> 24).to(U32) * (b << shift >> 24)
    return c


def dot_product2(form: Form, a: Value, b: Value, c: Value) -> Value:
    a, b = a.bits_as(form.types[0]), b.bits_as(form.types[1]) >> 16 * ("hi" in form)
    return c + (a << 16 >> 16).to(U32) * (b << 24 >> 24) + (a >> 16).to(U32) * (b << 16 >> 24)


def convert_and_pack(form: Form, a: Value, b: Value, rest: Value | None = None) -> Value:
    name = form.modifiers[1]
    part = Type("s" if name[0] == "s" else "u", int(name[1:]))
    a, b = (each.to(S32).call("max", part.lowest).call("min", part.highest) for each in (a, b))
    mask = part.unsigned.highest
    pair = ((a & mask) << part.bits | b & mask).to(U32)
    return pair if rest is None or part.bits == 16 else pair | rest << 2 * part.bits


def reciprocal(form: Form, a: Value) -> Value:
    return floating(form, operator.truediv, a.like(1), a)


def reciprocal_root(form: Form, a: Value) -> Value:
    return floating(form, lambda x: x.like(1) / x.call("sqrt"), a)


def copy_sign(_form: Form, sign: Value, magnitude: Value) -> Value:
    top = 1 << sign.type.bits - 1
    return (sign.bits & top | magnitude.bits & top - 1).bits_as(sign.type)


def classify(form: Form, a: Value) -> Value:
    size, infinity = a.call("fabs"), float("inf")
    subnormal = (size > 0) & (size < _SMALLEST_NORMAL[a.type.bits])
    return {
        "finite": size < infinity,
        "infinite": size.eq(infinity),
        "number": a.eq(a),
        "notanumber": ~a.eq(a),
        "normal": (size < infinity) & ~subnormal,
        "subnormal": subnormal,
    }[form.modifiers[0]]


def convert(form: Form, a: Value) -> Value:
    wanted = form.types[0]
    if not a.type.is_float and not wanted.is_float:
        return clamp(a, wanted) if "sat" in form else a.to(wanted)
    if whole := form.pick(*TO_INTEGER):
        a = flushed(form, a).call(TO_INTEGER[whole])
    if not wanted.is_float:
        from_nan = 1 << wanted.bits - 1 if 64 in (a.type.bits, wanted.bits) else 0
        return a.to(wanted).where(a.eq(a), from_nan) if from_nan else a.to(wanted)
    result = floating(form, lambda x: x.to(wanted), a)
    # A host that converts by subtracting a constant makes -0 when it rounds down.
    return result.unless(a.eq(0), 0) if "rm" in form and not a.type.is_float else result
