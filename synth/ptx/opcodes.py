"""The opcode table: each instruction's operands, meaning and timing class."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Any

from synth.ptx.meanings import addresses, arithmetic, bits, comparison, cooperation
from synth.ptx.syntax import SPACES, Instruction
from synth.ptx.types import F32, F64, PRED, U32, U64, Type
from synth.ptx.values import Backend, Form, Value


class Timing(IntEnum):
    """The classes of instruction that a machine gives a unit, a latency and an issue interval."""

    MOVE = 0
    INT_ADD = auto()
    INT_MINMAX = auto()
    INT_MUL = auto()
    INT_MAD = auto()
    INT_DIV = auto()
    FP32_ADD = auto()
    FP32_MINMAX = auto()
    FP32_MUL = auto()
    FP32_MAD = auto()
    FP32_DIV = auto()
    FP64_ADD = auto()
    FP64_MINMAX = auto()
    FP64_MUL = auto()
    FP64_MAD = auto()
    FP64_DIV = auto()
    SFU = auto()
    SHUFFLE = auto()
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    BRANCH = auto()
    BARRIER = auto()
    FENCE = auto()


class Effect(Enum):
    """What an instruction does beside writing its destinations."""

    NONE = auto()
    COLLECTIVE = auto()
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    BRANCH = auto()
    EXIT = auto()
    BARRIER = auto()
    TRAP = auto()
    PRINT = auto()


@dataclass(frozen=True)
class Opcode:
    operands: str
    """A letter for each source: t the last type named, f the first, w the result's (which
    `.wide` doubles), m a part of t, u u32, a u64, p a predicate. Those after `?` are optional."""
    meaning: Callable[..., Any] | None = None
    timing: Timing = Timing.MOVE
    """For arithmetic, the integer class. The float classes follow from the type."""
    modifiers: str = ""
    """The modifiers that the meaning honours, beside types. Any other is refused."""
    effect: Effect = Effect.NONE


def _plain(operation: Callable[..., Value]) -> Callable[..., Value]:
    return lambda _form, *sources: operation(*sources)


_FLOAT = "rn rz rm rp ftz sat"
_APPROX = "rn rz rm rp ftz approx"
_PRODUCT = f"{_FLOAT} lo hi wide cc"
_COMPARE = " ".join([*comparison.RELATIONS, "and or xor ftz"])
_SPACE = " ".join([*SPACES, "shared::cta param::entry param::func"])
_ORDER = "weak volatile relaxed acquire release acq_rel sc cta gpu sys cluster gl"
_HINTS = (
    "ca cg cs lu cv wb wt nc L2::64B L2::128B L2::256B L1::no_allocate "
    "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last"
)
_ACCESS = f"{_SPACE} {_ORDER} {_HINTS} v2 v4"
_ATOMIC = " ".join([_SPACE, _ORDER, *cooperation.UPDATES])
_BARRIER = "cta aligned sync arrive red popc and or warp"
_SFU, _ADD, _MAD = Timing.SFU, Timing.INT_ADD, Timing.INT_MAD

OPCODES: dict[str, Opcode] = {
    "add": Opcode("tt", arithmetic.add, _ADD, f"{_FLOAT} cc"),
    "addc": Opcode("ttp", arithmetic.add, _ADD, "cc"),
    "sub": Opcode("tt", arithmetic.subtract, _ADD, f"{_FLOAT} cc"),
    "subc": Opcode("ttp", arithmetic.subtract, _ADD, "cc"),
    "mul": Opcode("tt", arithmetic.multiply, Timing.INT_MUL, _PRODUCT),
    "mul24": Opcode("tt", arithmetic.multiply24, Timing.INT_MUL, "lo hi"),
    "mad": Opcode("ttw", arithmetic.multiply_add, _MAD, _PRODUCT),
    "madc": Opcode("tttp", arithmetic.multiply_add, _MAD, "lo hi cc"),
    "mad24": Opcode("ttt", arithmetic.multiply_add24, _MAD, "lo hi sat"),
    "fma": Opcode("ttt", arithmetic.multiply_add, _MAD, _FLOAT),
    "div": Opcode("tt", arithmetic.divide, Timing.INT_DIV, f"{_APPROX} full"),
    "rem": Opcode("tt", arithmetic.remainder, Timing.INT_DIV),
    "min": Opcode("tt", arithmetic.extreme("min"), Timing.INT_MINMAX, "ftz NaN"),
    "max": Opcode("tt", arithmetic.extreme("max"), Timing.INT_MINMAX, "ftz NaN"),
    "abs": Opcode("t", arithmetic.absolute, modifiers="ftz"),
    "neg": Opcode("t", arithmetic.negate, modifiers="ftz"),
    "sad": Opcode("ttt", arithmetic.sum_of_difference),
    "dp4a": Opcode("uuu", arithmetic.dot_product4),
    "copysign": Opcode("tt", arithmetic.copy_sign),
    "testp": Opcode(
        "t", arithmetic.classify, modifiers="finite infinite number notanumber normal subnormal"
    ),
    "cvt": Opcode("t", arithmetic.convert, modifiers=f"{_FLOAT} rni rzi rmi rpi"),
    "rcp": Opcode("t", arithmetic.reciprocal, _SFU, _APPROX),
    "rsqrt": Opcode("t", arithmetic.reciprocal_root, _SFU, _APPROX),
    "sqrt": Opcode("t", arithmetic.function("sqrt"), _SFU, _APPROX),
    "sin": Opcode("t", arithmetic.function("sin"), _SFU, _APPROX),
    "cos": Opcode("t", arithmetic.function("cos"), _SFU, _APPROX),
    "ex2": Opcode("t", arithmetic.function("exp2"), _SFU, _APPROX),
    "lg2": Opcode("t", arithmetic.function("log2"), _SFU, _APPROX),
    "tanh": Opcode("t", arithmetic.function("tanh"), _SFU, _APPROX),
    "mov": Opcode("m?mmm", bits.move),
    "and": Opcode("tt", _plain(operator.and_)),
    "or": Opcode("tt", _plain(operator.or_)),
    "xor": Opcode("tt", _plain(operator.xor)),
    "not": Opcode("t", _plain(operator.invert)),
    "cnot": Opcode("t", _plain(lambda a: a.like(a.eq(0)))),
    "popc": Opcode("t", _plain(lambda a: a.call("popcount").to(U32))),
    "clz": Opcode("t", _plain(lambda a: a.call("clz").to(U32))),
    "shl": Opcode("tu", bits.shift_left),
    "shr": Opcode("tu", bits.shift_right),
    "shf": Opcode("ttu", bits.funnel_shift, modifiers="l r clamp wrap"),
    "bfe": Opcode("tuu", bits.extract_field),
    "bfi": Opcode("ttuu", bits.insert_field),
    "bfind": Opcode("t", bits.find_top_bit, modifiers="shiftamt"),
    "brev": Opcode("t", bits.reverse),
    "prmt": Opcode("ttt", bits.permute_bytes, modifiers="f4e b4e rc8 ecl ecr rc16"),
    "lop3": Opcode("tttt", bits.truth_table),
    "setp": Opcode("tt?p", comparison.set_predicate, modifiers=_COMPARE),
    "set": Opcode("tt?p", comparison.set_value, modifiers=_COMPARE),
    "selp": Opcode("ttp", _plain(lambda a, b, condition: a.where(condition, b))),
    "slct": Opcode("fft", comparison.select_by_sign, modifiers="ftz"),
    "cvta": Opcode("t", addresses.convert_address, modifiers=f"{_SPACE} to"),
    "isspacep": Opcode("a", addresses.is_in_space, modifiers=_SPACE),
    "shfl": Opcode(
        "ttt?u", cooperation.shuffle, Timing.SHUFFLE, "sync up down bfly idx", Effect.COLLECTIVE
    ),
    "vote": Opcode(
        "p?u", cooperation.vote, Timing.MOVE, "sync all any uni ballot", Effect.COLLECTIVE
    ),
    "activemask": Opcode("", cooperation.active_mask),
    "ld": Opcode("", None, Timing.LOAD, _ACCESS, Effect.LOAD),
    "ldu": Opcode("", None, Timing.LOAD, _ACCESS, Effect.LOAD),
    "st": Opcode("t?ttt", None, Timing.STORE, _ACCESS, Effect.STORE),
    "atom": Opcode("t?t", cooperation.update, Timing.ATOMIC, _ATOMIC, Effect.ATOMIC),
    "red": Opcode("t", cooperation.update, Timing.ATOMIC, _ATOMIC, Effect.ATOMIC),
    "bra": Opcode("u", None, Timing.BRANCH, "uni", Effect.BRANCH),
    "ret": Opcode("", None, Timing.BRANCH, "uni", Effect.EXIT),
    "exit": Opcode("", None, Timing.BRANCH, "", Effect.EXIT),
    "trap": Opcode("", None, Timing.BRANCH, "", Effect.TRAP),
    "bar": Opcode("u?uu", None, Timing.BARRIER, _BARRIER, Effect.BARRIER),
    "barrier": Opcode("u?uu", None, Timing.BARRIER, _BARRIER, Effect.BARRIER),
    "membar": Opcode("", None, Timing.FENCE, _ORDER),
    "fence": Opcode("", None, Timing.FENCE, _ORDER),
    # Not PTX: linking makes it from a call of vprintf, whose result and two pointers it has.
    "printf": Opcode("aa", effect=Effect.PRINT),
    "nanosleep": Opcode("u"),
    "prefetch": Opcode("", modifiers=f"{_SPACE} L1 L2"),
}


def effect(at: Instruction) -> Effect:
    # `bar.warp.sync` only brings a warp's lanes together, as a shuffle does.
    return Effect.COLLECTIVE if "warp" in at.modifiers else OPCODES[at.opcode].effect


def timing_class(at: Instruction) -> Timing:
    timing = Timing.MOVE if "warp" in at.modifiers else OPCODES[at.opcode].timing
    if Timing.INT_ADD <= timing <= Timing.INT_DIV:
        first = {F32: Timing.FP32_ADD, F64: Timing.FP64_ADD}.get(at.types[-1], Timing.INT_ADD)
        return Timing(first + timing - Timing.INT_ADD)
    return timing


def source_types(at: Instruction) -> list[Type]:
    """The type in which the instruction reads each of its sources."""
    first, last = (at.types[0], at.types[-1]) if at.types else (U32, U32)
    count = len(at.sources)
    letters = {
        "t": last,
        "f": first,
        "w": last.wide if "wide" in at.modifiers else last,
        "m": Type("u", last.bits // count) if count > 1 else last,
        "u": U32,
        "a": U64,
        "p": PRED,
    }
    types = [letters[each] for each in OPCODES[at.opcode].operands.replace("?", "")[:count]]
    reduces = effect(at) is Effect.BARRIER and "red" in at.modifiers
    return [*types[:-1], PRED] if reduces else types


def evaluate(at: Instruction, backend: Backend, sources: Sequence[Value]) -> tuple[Value, ...]:
    """The value of each destination; for an atomic, given the old value first, the new one."""
    meaning = OPCODES[at.opcode].meaning
    if meaning is None:
        return ()
    result = meaning(Form(backend, at.modifiers, at.types, len(at.destinations)), *sources)
    return result if isinstance(result, tuple) else (result,)
