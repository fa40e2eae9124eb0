"""Asynchronous copies, and the barriers in shared memory that await them.

A copy is made at once, and only the simulator makes a warp wait for it.
"""

from collections.abc import Callable

from synth.ptx.meanings.bits import low_mask
from synth.ptx.types import S32, U32
from synth.ptx.values import Form, Value

# An mbarrier's bits are opaque. Ours count down the arrivals of a phase in the low word.
_EXPECTED_SHIFT = 32
_PHASE_SHIFT = 63
_COUNT_MASK = (1 << 20) - 1


def copied(form: Form, _to: Value, _size: Value, kept: Value, *words: Value) -> tuple[Value, ...]:
    """Bytes past the first `kept` become zeros."""
    lengths = ((kept.to(S32) - 4 * n).call("max", 0).to(U32) << 3 for n in range(len(words)))
    return tuple(w & low_mask(form, w, each) for w, each in zip(words, lengths, strict=True))


def new_barrier(_form: Form, count: Value) -> Value:
    return (count & _COUNT_MASK) * (1 << _EXPECTED_SHIFT | 1)


def arrive(leaves: bool) -> Callable[..., Value]:
    def meaning(_form: Form, old: Value, count: Value | int = 1) -> Value:
        new = old - old.like(count) * (leaves << _EXPECTED_SHIFT | 1)
        next_phase = new ^ 1 << _PHASE_SHIFT | new >> _EXPECTED_SHIFT & _COUNT_MASK
        return new.where((new & _COUNT_MASK).ne(0), next_phase)

    return meaning


def arrive_after_copies(form: Form, old: Value) -> Value:
    """Without `.noinc`, it adds an arrival to those awaited, and then makes it."""
    return arrive(leaves=False)(form, old) if "noinc" in form else old


def phase_has_ended(form: Form, state: Value, barrier: Value) -> Value:
    phase = state & 1 if "parity" in form else state >> _PHASE_SHIFT
    return phase.ne(barrier >> _PHASE_SHIFT)
