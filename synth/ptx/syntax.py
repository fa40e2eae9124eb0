"""Instructions, their operands and variables. `str` of each is its PTX."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from synth.ptx import fragments
from synth.ptx.types import NARROW_TYPES, STORAGE_BITS, TYPES, U32, U64, Type

SPACES = ("global", "shared", "local", "const", "param")
_MOVE_WORDS = frozenset({"ldmatrix", "stmatrix", "wmma.load", "wmma.store", "cp.async"})
_MBARRIERS = ("init", "arrive", "arrive_drop", "test_wait", "try_wait")
MEMORY_OPCODES = _MOVE_WORDS.union(
    ("ld", "ldu", "st", "atom", "red", "cp.async.mbarrier.arrive"),
    (f"mbarrier.{each}" for each in _MBARRIERS),
)
_NO_DESTINATION = frozenset(
    {"st", "red", "bra", "brx", "call", "nanosleep", "pmevent", "prefetch", "stmatrix"}
    | {"wmma.store", "cp.async", "cp.async.wait_group", "mbarrier.init"}
)
_OPCODE = re.compile(
    r"(wmma\.\w+|mbarrier\.\w+|cvt\.pack|cp\.async(\.(commit|wait)_\w+|\.mbarrier\.arrive)?)\b|[^.]*"
)
_MATRIX_ROW_BYTES = 16
_READS_CARRY = frozenset({"addc", "subc", "madc"})


@dataclass(frozen=True, slots=True)
class Reg:
    name: str
    negated: bool = False

    def __str__(self) -> str:
        return "!" * self.negated + self.name


CARRY = Reg("%cc")
"""The carry flag, which extended-precision instructions use without naming it."""

SINK = Reg("_")


@dataclass(frozen=True, slots=True)
class Special:
    """A read-only register such as %tid.x."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Imm:
    """An integer, or with `float_bits` the bit pattern of a float of that width."""

    value: int
    float_bits: int = 0

    def __str__(self) -> str:
        if self.float_bits:
            return f"0f{self.value:08X}" if self.float_bits == 32 else f"0d{self.value:016X}"
        return str(self.value)


@dataclass(frozen=True, slots=True)
class Sym:
    """A label, or the address of a variable."""

    name: str
    offset: int = 0

    def __str__(self) -> str:
        return f"{self.name}+{self.offset}" if self.offset else self.name


type Scalar = Reg | Special | Imm | Sym


@dataclass(frozen=True, slots=True)
class Address:
    base: Scalar
    offset: int = 0

    def __str__(self) -> str:
        return f"[{self.base}+{self.offset}]" if self.offset else f"[{self.base}]"


@dataclass(frozen=True, slots=True)
class Group:
    """A vector `{a, b}`, two destinations `a|b`, or the arguments `(a, b)` of a call."""

    items: tuple[Scalar, ...]
    brackets: str = "{}"

    def __str__(self) -> str:
        if self.brackets == "|":
            return "|".join(map(str, self.items))
        return self.brackets[0] + ", ".join(map(str, self.items)) + self.brackets[1]


type Operand = Scalar | Address | Group


def _flatten(operands: tuple[Operand, ...]) -> tuple[Scalar, ...]:
    scalars: list[Scalar] = []
    for operand in operands:
        if isinstance(operand, Group):
            scalars += operand.items
        elif not isinstance(operand, Address):
            scalars.append(operand)
    return tuple(scalars)


@dataclass(frozen=True)
class Instruction:
    opcode: str
    modifiers: tuple[str, ...] = ()
    operands: tuple[Operand, ...] = ()
    guard: Reg | None = None
    where: str = field(default="", compare=False)
    """The source line if the PTX says it, else the line of the PTX."""

    def __str__(self) -> str:
        guard = f"@{self.guard} " if self.guard else ""
        return f"{guard}{self.mnemonic} {', '.join(map(str, self.operands))}".rstrip() + ";"

    @property
    def mnemonic(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    @cached_property
    def types(self) -> tuple[Type, ...]:
        """Those that it names. A copy, or a transfer of a matrix, has that of its words."""
        if self.opcode in _MOVE_WORDS:
            return (U64 if "f64" in self.modifiers else U32,)
        known = (TYPES.get(name) or NARROW_TYPES.get(name) for name in self.modifiers)
        return tuple(filter(None, known))

    @cached_property
    def is_narrow(self) -> bool:
        return not NARROW_TYPES.keys().isdisjoint(self.modifiers)

    @cached_property
    def width(self) -> int:
        """The elements of its vector, or one."""
        return next((int(each[1]) for each in self.modifiers if each in ("v2", "v4", "v8")), 1)

    @cached_property
    def _destination_operands(self) -> int:
        if self.opcode in ("bar", "barrier"):
            return int("red" in self.modifiers)
        return int(self.opcode not in _NO_DESTINATION)

    @cached_property
    def destinations(self) -> tuple[Scalar, ...]:
        named = _flatten(self.operands[: self._destination_operands])
        return (*named, CARRY) if "cc" in self.modifiers else named

    @cached_property
    def sources(self) -> tuple[Scalar, ...]:
        """The values read, apart from the guard and the address."""
        named = _flatten(self.operands[self._destination_operands :])
        if self.copied_to:
            return self.copied_to.base, *named
        return (*named, CARRY) if self.opcode in _READS_CARRY else named

    @cached_property
    def address(self) -> Address | None:
        """Of a copy's two, the one that it reads."""
        return next((each for each in self.operands[::-1] if isinstance(each, Address)), None)

    @cached_property
    def copied_to(self) -> Address | None:
        """Where in shared memory a copy writes. The base is also its first source."""
        first = self.operands[0] if self.opcode == "cp.async" and self.operands else None
        return first if isinstance(first, Address) else None

    @cached_property
    def reads(self) -> tuple[str, ...]:
        used = (*self.sources, self.guard, self.address and self.address.base)
        return tuple(dict.fromkeys(each.name for each in used if isinstance(each, Reg)))

    @cached_property
    def writes(self) -> tuple[str, ...]:
        return tuple(
            each.name for each in self.destinations if isinstance(each, Reg) and each != SINK
        )

    @cached_property
    def space(self) -> str | None:
        """The state space that a load, store or atomic accesses."""
        if self.opcode not in MEMORY_OPCODES:
            return None
        return "global" if self.opcode == "cp.async" else named_space(self.modifiers) or "generic"

    @cached_property
    def access_bytes(self) -> int:
        """Bytes that one thread loads or stores. Of a matrix, each lane takes a piece."""
        match self.opcode, self.operands:
            case "ldmatrix" | "stmatrix", _:
                return _MATRIX_ROW_BYTES
            case "cp.async", _:
                size = self.operands[2:3]
                return next((each for each in (4, 8, 16) if size == (Imm(each),)), 0)
            case "wmma.load" | "wmma.store", _:
                try:
                    return fragments.transfer(self.modifiers).fragment.matrix.lane_bytes
                except LookupError, ValueError, ZeroDivisionError:
                    return 0
        return self.width * self.types[-1].bits // 8 if self.space and self.types else 0

    @property
    def alignment(self) -> int:
        """A GPU takes the pieces of a `wmma` matrix a word at a time."""
        return 4 if self.opcode.startswith("wmma") else self.access_bytes

    @property
    def reads_parameter(self) -> bool:
        """Whether this loads a kernel parameter by name, the same for every thread."""
        return self.space == "param" and bool(self.address and isinstance(self.address.base, Sym))

    @property
    def accesses_memory(self) -> bool:
        return self.space is not None and not self.reads_parameter


def named_space(modifiers: tuple[str, ...]) -> str | None:
    names = (modifier.partition("::")[0] for modifier in modifiers)
    return next((name for name in names if name in SPACES), None)


def split_mnemonic(mnemonic: str) -> tuple[str, tuple[str, ...]]:
    """The opcode, which for a few families has dots in it, and the modifiers."""
    opcode = _OPCODE.match(mnemonic)
    assert opcode
    return opcode[0], tuple(mnemonic[opcode.end() :].split(".")[1:])


def instruction(mnemonic: str, *operands: Operand | int, guard: Reg | None = None) -> Instruction:
    wrapped = tuple(Imm(each) if isinstance(each, int) else each for each in operands)
    return Instruction(*split_mnemonic(mnemonic), wrapped, guard)


@dataclass(frozen=True, slots=True)
class Label:
    name: str


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    space: str
    size: int
    """In bytes. Zero for an array that the launch sizes, which is dynamic shared memory."""
    align: int
    offset: int = 0
    """Its place among the kernel's parameters, shared memory or local memory."""
    element: str = "b8"
    initializer: str = ""

    @property
    def in_function(self) -> bool:
        """Whether a kernel can declare it in its own body."""
        return self.space == "local" or (self.space == "shared" and self.size > 0)

    @property
    def declaration(self) -> str:
        element = "b8" if 8 * self.size % STORAGE_BITS[self.element] else self.element
        count = 8 * self.size // STORAGE_BITS[element]
        dimension = "" if count == 1 else f"[{count or ''}]"
        return f".{self.space} .align {self.align} .{element} {self.name}{dimension}"
