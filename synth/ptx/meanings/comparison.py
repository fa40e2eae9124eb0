"""Comparisons and selections."""

import operator
from collections.abc import Callable

from synth.ptx.meanings.arithmetic import flushed
from synth.ptx.values import Form, Value

RELATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "eq": Value.eq,
    "ne": Value.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "lo": lambda a, b: a.bits < b.bits,
    "ls": lambda a, b: a.bits <= b.bits,
    "hi": lambda a, b: a.bits > b.bits,
    "hs": lambda a, b: a.bits >= b.bits,
    "equ": lambda a, b: ~a.ne(b),
    "neu": lambda a, b: ~a.eq(b),
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: a.eq(a) & b.eq(b),
    "nan": lambda a, b: ~(a.eq(a) & b.eq(b)),
}
_COMBINATIONS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def set_predicate(form: Form, a: Value, b: Value, c: Value | None = None) -> tuple[Value, ...]:
    holds = RELATIONS[form.pick(*RELATIONS) or ""](flushed(form, a), flushed(form, b))
    results = (holds, ~holds)[: form.destinations]
    if c is None:
        return results
    return tuple(_COMBINATIONS[form.pick(*_COMBINATIONS) or ""](each, c) for each in results)


def set_value(form: Form, a: Value, b: Value, c: Value | None = None) -> Value:
    true = form.constant(form.types[0], 1 if form.types[0].is_float else -1)
    return true.where(set_predicate(form, a, b, c)[0], 0)


def select_by_sign(form: Form, a: Value, b: Value, c: Value) -> Value:
    return a.where(flushed(form, c) >= 0, b)
