"""The video instructions: arithmetic on a word, its halves or its bytes, with no overflow."""

import functools
import operator
from collections.abc import Callable

from synth.ptx.meanings.comparison import RELATIONS
from synth.ptx.types import S32, S64, U32, Type
from synth.ptx.values import Form, Value


def _amount(form: Form, b: Value) -> Value:
    return b.call("min", 32) if "clamp" in form else b & 31


_OPERATIONS: dict[str, Callable[[Form, Value, Value], Value]] = {
    "vadd": lambda _form, a, b: a + b,
    "vsub": lambda _form, a, b: a - b,
    "vabsdiff": lambda _form, a, b: (b - a).where(a < b, a - b),
    "vmin": lambda _form, a, b: a.call("min", b),
    "vmax": lambda _form, a, b: a.call("max", b),
    "vset": lambda form, a, b: a.like(RELATIONS[form.pick(*RELATIONS) or ""](a, b)),
    "vavrg": lambda _form, a, b: a + b + (a + b >= 0) >> 1,
    "vshl": lambda form, a, b: a << _amount(form, b),
    "vshr": lambda form, a, b: a >> _amount(form, b),
}


def _parts(word: Value, type_: Type, count: int) -> list[Value]:
    bits, working = 32 // count, S64 if count == 1 else S32
    shifts = range(32 - bits, -1, -bits)
    return [(word.to(type_) << shift >> 32 - bits).to(working) for shift in shifts]


def meaning(name: str, count: int) -> Callable[..., Value]:
    def video(form: Form, a: Value, b: Value, c: Value | None = None) -> Value:
        pairs = zip(_parts(a, form.types[-2], count), _parts(b, form.types[-1], count), strict=True)
        results = [_OPERATIONS[name](form, *each) for each in pairs]
        part = Type(form.types[0].kind, 32 // count)
        if "sat" in form:
            results = [each.call("max", part.lowest).call("min", part.highest) for each in results]
        if second := form.pick("add", "min", "max"):
            if c is None:
                raise TypeError
            total = results[0].like(c.to(form.types[0]))
            for each in results:
                total = total + each if second == "add" else total.call(second, each)
            return total.to(U32)
        mask = part.unsigned.highest
        placed = ((each.to(U32) & mask) << n * part.bits for n, each in enumerate(results))
        return functools.reduce(operator.or_, placed)

    return video
