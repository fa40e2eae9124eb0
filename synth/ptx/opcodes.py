"""The opcode table: each instruction's operands, meaning and timing class."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto
from typing import Any

from synth.ptx.fragments import ELEMENT_BITS
from synth.ptx.meanings import (
    addresses,
    arithmetic,
    asynchronous,
    bits,
    comparison,
    cooperation,
    matrices,
    narrow,
    video,
)
from synth.ptx.syntax import SPACES, Instruction
from synth.ptx.types import F32, F64, NARROW_TYPES, PRED, U32, U64, Type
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
    FP16_ADD = auto()
    FP16_MINMAX = auto()
    FP16_MUL = auto()
    FP16_MAD = auto()
    TENSOR = auto()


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
    `.wide` doubles), m a part of t, u u32, a u64, p a predicate, r a word of a matrix. Those after
    `?` are optional, and `*` repeats the one before."""
    meaning: Callable[..., Any] | None = None
    """A load's takes the sources and then the words in memory, and a store's gives those words.
    Without one, they are the destinations or the sources themselves."""
    timing: Timing = Timing.MOVE
    """For arithmetic, the integer class. The float classes follow from the type."""
    modifiers: str = ""
    """The modifiers that the meaning honours, beside types. Any other is refused."""
    effect: Effect = Effect.NONE
    place: Callable[..., Value] | None = None
    """From the address and the sources, where each lane's access is, if not at that address."""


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
    "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last "
    "L2::evict_normal L2::evict_first L2::evict_last mmio"
)
_ACCESS = f"{_SPACE} {_ORDER} {_HINTS} v2 v4 v8"
_ATOMIC = " ".join([_SPACE, _ORDER, *cooperation.UPDATES, "v2 v4 v8"])
_BARRIER = "cta aligned sync arrive red popc and or warp"
_SFU, _ADD, _MAD = Timing.SFU, Timing.INT_ADD, Timing.INT_MAD
_EXTREME = "ftz NaN xorsign abs relu"
_CONVERT = f"{_FLOAT} rni rzi rmi rpi"
_MBARRIER = f"{_SPACE} {_ORDER} noComplete parity noinc"
_TILES = f"{_SPACE} sync aligned m8n8 x1 x2 x4 trans"
_MATRICES = " ".join(["sync aligned row col m8n8k4 m8n8k32 m8n8k128", *ELEMENT_BITS])
_WMMA = f"{_MATRICES} m16n16k16 m32n8k16 m8n32k16 m16n16k8"
_MMA = " ".join([_MATRICES, "m8n8k16", *(f"m16n8k{4 << n}" for n in range(7))])
_SUM = "satfinite xor and popc rn rz rm rp"
_VIDEO = {
    **dict.fromkeys(("vadd", "vsub", "vabsdiff", "vmin", "vmax"), ((1, 2, 4), "sat")),
    "vset": ((1, 2, 4), "eq ne lt le gt ge"),
    "vavrg": ((2, 4), "sat"),
    "vshl": ((1,), "clamp wrap"),
    "vshr": ((1,), "clamp wrap sat"),
}
VIDEO_OPCODES = {
    f"{name}{count if count > 1 else ''}": Opcode(
        "uu?u", video.meaning(name, count), modifiers=f"{modifiers} add min max"
    )
    for name, (counts, modifiers) in _VIDEO.items()
    for count in counts
}


def _collective(
    operands: str, meaning: Callable[..., Any], timing: Timing, modifiers: str
) -> Opcode:
    return Opcode(operands, meaning, timing, modifiers, Effect.COLLECTIVE)


def _load(operands: str, meaning: Callable[..., Any], modifiers: str, place: Any = None) -> Opcode:
    return Opcode(operands, meaning, Timing.LOAD, modifiers, Effect.LOAD, place)


def _store(operands: str, meaning: Callable[..., Any], modifiers: str, place: Any = None) -> Opcode:
    return Opcode(operands, meaning, Timing.STORE, modifiers, Effect.STORE, place)


def _arrival(operands: str, meaning: Callable[..., Any]) -> Opcode:
    return Opcode(operands, meaning, Timing.ATOMIC, _MBARRIER, Effect.ATOMIC)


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
    "min": Opcode("tt", arithmetic.extreme("min"), Timing.INT_MINMAX, _EXTREME),
    "max": Opcode("tt", arithmetic.extreme("max"), Timing.INT_MINMAX, _EXTREME),
    "abs": Opcode("t", arithmetic.absolute, modifiers="ftz"),
    "neg": Opcode("t", arithmetic.negate, modifiers="ftz"),
    "sad": Opcode("ttt", arithmetic.sum_of_difference),
    "dp4a": Opcode("uuu", arithmetic.dot_product4),
    "dp2a": Opcode("uuu", arithmetic.dot_product2, modifiers="lo hi"),
    **VIDEO_OPCODES,
    "copysign": Opcode("tt", arithmetic.copy_sign),
    "testp": Opcode(
        "t", arithmetic.classify, modifiers="finite infinite number notanumber normal subnormal"
    ),
    "cvt": Opcode("t", arithmetic.convert, modifiers=_CONVERT),
    "cvt.pack": Opcode("uu?u", arithmetic.convert_and_pack, modifiers="sat u2 s2 u4 s4"),
    "rcp": Opcode("t", arithmetic.reciprocal, _SFU, _APPROX),
    "rsqrt": Opcode("t", arithmetic.reciprocal_root, _SFU, _APPROX),
    "sqrt": Opcode("t", arithmetic.function("sqrt"), _SFU, _APPROX),
    "sin": Opcode("t", arithmetic.function("sin"), _SFU, _APPROX),
    "cos": Opcode("t", arithmetic.function("cos"), _SFU, _APPROX),
    "ex2": Opcode("t", arithmetic.function("exp2"), _SFU, _APPROX),
    "lg2": Opcode("t", arithmetic.function("log2"), _SFU, _APPROX),
    "tanh": Opcode("t", arithmetic.function("tanh"), _SFU, _APPROX),
    "mov": Opcode("m*", bits.move, modifiers="v2 v4 v8"),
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
    "bmsk": Opcode("uu", bits.bit_mask, modifiers="clamp wrap"),
    "szext": Opcode("tu", bits.extend, modifiers="clamp wrap"),
    "fns": Opcode("uuu", bits.find_nth_bit),
    "brev": Opcode("t", bits.reverse),
    "prmt": Opcode("ttt", bits.permute_bytes, modifiers="f4e b4e rc8 ecl ecr rc16"),
    "lop3": Opcode("tttt", bits.truth_table),
    "setp": Opcode("tt?p", comparison.set_predicate, modifiers=_COMPARE),
    "set": Opcode("tt?p", comparison.set_value, modifiers=_COMPARE),
    "selp": Opcode("ttp", _plain(lambda a, b, condition: a.where(condition, b))),
    "slct": Opcode("fft", comparison.select_by_sign, modifiers="ftz"),
    "cvta": Opcode("t", addresses.convert_address, modifiers=f"{_SPACE} to"),
    "isspacep": Opcode("a", addresses.is_in_space, modifiers=_SPACE),
    "shfl": _collective("ttt?u", cooperation.shuffle, Timing.SHUFFLE, "sync up down bfly idx"),
    "vote": _collective("p?u", cooperation.vote, Timing.MOVE, "sync all any uni ballot"),
    "match": _collective("tu", cooperation.match, Timing.SHUFFLE, "sync any all"),
    "redux": _collective("tu", cooperation.reduce, Timing.SHUFFLE, "sync add min max and or xor"),
    "elect": _collective("u", cooperation.elect, Timing.MOVE, "sync"),
    "mma": _collective("r*", matrices.product(is_wmma=False), Timing.TENSOR, f"{_MMA} {_SUM}"),
    "wmma.mma": _collective("r*", matrices.product(is_wmma=True), Timing.TENSOR, f"{_WMMA} {_SUM}"),
    "movmatrix": _collective(
        "u", matrices.transpose_tile, Timing.SHUFFLE, "sync aligned m8n8 trans"
    ),
    "wmma.load": _load(
        "u", matrices.load_fragment, f"{_WMMA} {_SPACE} a b c", matrices.piece_address
    ),
    "wmma.store": _store(
        "r*", matrices.store_fragment, f"{_WMMA} {_SPACE} d", matrices.piece_address
    ),
    "ldmatrix": _load("", matrices.load_tiles, _TILES, matrices.row_address),
    "stmatrix": _store("u*", matrices.store_tiles, _TILES, matrices.row_address),
    "cp.async": _load("uuu", asynchronous.copied, f"{_SPACE} {_HINTS}"),
    "cp.async.commit_group": Opcode(""),
    "cp.async.wait_group": Opcode("u"),
    "cp.async.wait_all": Opcode(""),
    "cp.async.mbarrier.arrive": _arrival("", asynchronous.arrive_after_copies),
    "mbarrier.init": _store("t", asynchronous.new_barrier, _MBARRIER),
    "mbarrier.inval": Opcode("", modifiers=_MBARRIER),
    "mbarrier.arrive": _arrival("?t", asynchronous.arrive(leaves=False)),
    "mbarrier.arrive_drop": _arrival("?t", asynchronous.arrive(leaves=True)),
    "mbarrier.test_wait": _load("t", asynchronous.phase_has_ended, _MBARRIER),
    "mbarrier.try_wait": _load("t", asynchronous.phase_has_ended, _MBARRIER),
    "activemask": Opcode("", cooperation.active_mask),
    "ld": Opcode("", None, Timing.LOAD, _ACCESS, Effect.LOAD),
    "ldu": Opcode("", None, Timing.LOAD, _ACCESS, Effect.LOAD),
    "st": Opcode("t*", None, Timing.STORE, _ACCESS, Effect.STORE),
    "atom": Opcode("t*", cooperation.update, Timing.ATOMIC, _ATOMIC, Effect.ATOMIC),
    "red": Opcode("t*", cooperation.update, Timing.ATOMIC, _ATOMIC, Effect.ATOMIC),
    "bra": Opcode("u", None, Timing.BRANCH, "uni", Effect.BRANCH),
    "ret": Opcode("", None, Timing.BRANCH, "uni", Effect.EXIT),
    "exit": Opcode("", None, Timing.BRANCH, "", Effect.EXIT),
    "trap": Opcode("", None, Timing.BRANCH, "", Effect.TRAP),
    "bar": Opcode("u?uu", None, Timing.BARRIER, _BARRIER, Effect.BARRIER),
    "barrier": Opcode("u?uu", None, Timing.BARRIER, _BARRIER, Effect.BARRIER),
    "membar": Opcode("", None, Timing.FENCE, _ORDER),
    "fence": Opcode("", None, Timing.FENCE, f"{_ORDER} {_SPACE} proxy async alias"),
    # Not PTX: linking makes it from a call of vprintf, whose result and two pointers it has.
    "printf": Opcode("aa", effect=Effect.PRINT),
    "nanosleep": Opcode("u"),
    "prefetch": Opcode("", modifiers=f"{_SPACE} {_HINTS} L1 L2"),
    # Launches never overlap here, so there is nothing to wait for.
    "griddepcontrol": Opcode("", modifiers="wait launch_dependents"),
}


def _narrowed(
    name: str, modifiers: str, meaning: Any = None, timing: Timing | None = None
) -> Opcode:
    wide = OPCODES[name]
    meaning = meaning or (wide.meaning and narrow.elementwise(wide.meaning))
    return replace(wide, meaning=meaning, timing=timing or wide.timing, modifiers=modifiers)


_HALVES = "f16 f16x2 bf16 bf16x2 ftz"
_ROUNDED = f"{_HALVES} rn sat"
_PAIRS = "u16x2 s16x2"
_NARROW_ATOMIC = f"{_SPACE} {_ORDER} f16 f16x2 bf16 bf16x2 noftz add min max v2 v4 v8"

NARROW_OPCODES: dict[str, Opcode] = {
    "add": _narrowed("add", f"{_ROUNDED} {_PAIRS}", timing=Timing.FP16_ADD),
    "sub": _narrowed("sub", _ROUNDED, timing=Timing.FP16_ADD),
    "mul": _narrowed("mul", _ROUNDED, timing=Timing.FP16_MUL),
    "fma": _narrowed(
        "fma", f"{_ROUNDED} relu", narrow.elementwise(narrow.multiply_add), Timing.FP16_MAD
    ),
    **{
        name: _narrowed(name, f"{_HALVES} {_PAIRS} {_EXTREME}", timing=Timing.FP16_MINMAX)
        for name in ("min", "max")
    },
    **{name: _narrowed(name, _HALVES) for name in ("abs", "neg")},
    **{name: _narrowed(name, f"{_HALVES} approx") for name in ("ex2", "tanh")},
    **{name: _narrowed(name, _NARROW_ATOMIC) for name in ("atom", "red")},
    "setp": _narrowed("setp", f"{_HALVES} {_COMPARE}", narrow.set_predicate),
    "set": _narrowed("set", f"{_HALVES} {_COMPARE}", narrow.set_value),
    "cvt": Opcode(
        "t?t", narrow.convert, modifiers=" ".join([_CONVERT, "rna relu satfinite", *NARROW_TYPES])
    ),
}
"""These take the place of the rows above for an instruction that names a narrow type."""


def definition(at: Instruction) -> Opcode:
    return (at.is_narrow and NARROW_OPCODES.get(at.opcode)) or OPCODES[at.opcode]


def effect(at: Instruction) -> Effect:
    # `bar.warp.sync` only brings a warp's lanes together, as a shuffle does.
    return Effect.COLLECTIVE if "warp" in at.modifiers else OPCODES[at.opcode].effect


def timing_class(at: Instruction) -> Timing:
    timing = Timing.MOVE if "warp" in at.modifiers else definition(at).timing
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
        "m": Type("u", last.bits // count) if count > at.width else last,
        "u": U32,
        "a": U64,
        "p": PRED,
        "r": U64 if "f64" in at.modifiers else U32,
    }
    spelled = definition(at).operands.replace("?", "")
    spelled = spelled[0] * count if spelled.endswith("*") else spelled
    types = [letters[each] for each in spelled[:count]]
    reduces = effect(at) is Effect.BARRIER and "red" in at.modifiers
    return [*types[:-1], PRED] if reduces else types


def evaluate(at: Instruction, backend: Backend, sources: Sequence[Value]) -> tuple[Value, ...]:
    """The value of each destination, for an instruction that does not access memory."""
    meaning = definition(at).meaning
    if meaning is None:
        return ()
    result = meaning(_form(at, backend), *sources)
    return result if isinstance(result, tuple) else (result,)


def _form(at: Instruction, backend: Backend) -> Form:
    return Form(backend, at.modifiers, at.types, len(at.destinations))


def word_count(at: Instruction) -> int:
    """How many values of its last type one lane's access moves."""
    return 8 * at.access_bytes // at.types[-1].bits


def lane_address(at: Instruction, address: Value, sources: Sequence[Value]) -> Value:
    place = definition(at).place
    return place(_form(at, address.backend), address, *sources) if place else address


def loaded(at: Instruction, sources: Sequence[Value], words: Sequence[Value]) -> Sequence[Value]:
    """A load's results, or what a copy writes."""
    return evaluate(at, words[0].backend, [*sources, *words]) or words


def stored(at: Instruction, sources: Sequence[Value]) -> Sequence[Value]:
    return evaluate(at, sources[0].backend, sources) or sources


def updated(at: Instruction, sources: Sequence[Value], olds: Sequence[Value]) -> list[Value]:
    """What an atomic leaves in each word."""
    count = len(olds)
    return [evaluate(at, old.backend, [old, *sources[n::count]])[0] for n, old in enumerate(olds)]
