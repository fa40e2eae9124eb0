"""Instructions through which threads meet: atomics, shuffles, votes and reductions."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace

from synth.ptx.fragments import LANES
from synth.ptx.meanings.arithmetic import floating
from synth.ptx.syntax import named_space
from synth.ptx.types import F32, PRED, S32
from synth.ptx.values import Form, Value

UPDATES: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": lambda old, b: old.call("min", b),
    "max": lambda old, b: old.call("max", b),
    "exch": lambda _old, b: b,
    "cas": lambda old, b, c: c.where(old.eq(b), old),
    "inc": lambda old, b: (old + 1).unless(old >= b, 0),
    "dec": lambda old, b: (old - 1).unless(old.eq(0) | (old > b), b),
}


def update(form: Form, old: Value, *operands: Value) -> Value:
    """What an atomic leaves in memory that held `old`."""
    flushes = "add" in form and "noftz" not in form and named_space(form.modifiers) != "shared"
    if old.type == F32 and flushes:
        return floating(replace(form, modifiers=("ftz",)), operator.add, old, *operands)
    return UPDATES[form.pick(*UPDATES) or ""](old, *operands)


def shuffle(form: Form, a: Value, b: Value, c: Value, _members: Value | None = None) -> object:
    lane, b, segment = form.backend.lane().to(S32), b.to(S32) & 31, c.to(S32) >> 8 & 31
    last = lane & segment | c.to(S32) & 31 & ~segment
    source = {
        "up": lane - b,
        "down": lane + b,
        "bfly": lane ^ b,
        "idx": lane & segment | b & ~segment,
    }[form.pick("up", "down", "bfly", "idx") or ""]
    in_range = source >= last if "up" in form else source <= last
    return (form.backend.permute(a, source.where(in_range, lane)), in_range)[: form.destinations]


def vote(form: Form, predicate: Value, members: Value | None = None) -> Value:
    yes, no = form.backend.ballot(predicate), form.backend.ballot(~predicate)
    if members is not None:
        yes, no = yes & members, no & members
    results = {"ballot": yes, "any": yes.ne(0), "all": no.eq(0), "uni": yes.eq(0) | no.eq(0)}
    return results[form.pick(*results) or ""]


def active_mask(form: Form) -> Value:
    return form.backend.ballot(form.constant(PRED, 1))


def _each_lanes(form: Form, a: Value) -> Iterator[Value]:
    return (form.backend.rearrange(a, [lane] * len(LANES)) for lane in LANES)


def match(form: Form, a: Value, members: Value) -> object:
    members, alike = members & active_mask(form), members.like(0)
    for lane, other in enumerate(_each_lanes(form, a)):
        alike |= members.like(1 << lane).where(a.eq(other), 0)
    if "any" in form:
        return alike & members
    unanimous = (alike & members).eq(members)
    return (members.where(unanimous, 0), unanimous)[: form.destinations]


def reduce(form: Form, a: Value, members: Value) -> Value:
    others = members & active_mask(form) & ~(members.like(1) << form.backend.lane())
    total, combine = a, UPDATES[form.pick(*UPDATES) or ""]
    for lane, other in enumerate(_each_lanes(form, a)):
        total = combine(total, other).where((others & 1 << lane).ne(0), total)
    return total


def elect(form: Form, members: Value) -> tuple[Value, Value]:
    members &= active_mask(form)
    lowest = (~members & members - 1).call("popcount")
    return lowest, lowest.eq(form.backend.lane())
