"""Turns the text of one function or variable into syntax. Names are resolved by `link.py`."""

import functools
import io
import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args
from lark import __version__ as lark_version

from synth import cache
from synth.errors import PtxError, UnsupportedError
from synth.ptx.limits import MAX_ALIGNMENT, MAX_VARIABLE_BYTES, MAX_VECTOR_REGISTERS
from synth.ptx.syntax import (
    Address,
    Group,
    Imm,
    Instruction,
    Label,
    Reg,
    Scalar,
    Sym,
    Variable,
    split_mnemonic,
)
from synth.ptx.types import STORAGE_BITS


@dataclass(frozen=True, slots=True)
class Registers:
    """`.reg .b32 name`, or with a count `.reg .b32 name<count>`."""

    name: str
    bits: int
    count: int | None
    width: int = 1
    """The elements of a vector register. One of 128 bits is a vector of two."""


@dataclass(frozen=True, slots=True)
class Location:
    file: int
    line: int
    inlined: bool


@dataclass(frozen=True, slots=True)
class Targets:
    """The labels of an indexed branch."""

    name: str
    labels: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Statement:
    instruction: Instruction
    line: int
    """Counted from the function's first line."""


type Declaration = Variable | Registers
type Block = list[Statement | Label | Declaration | Location | Targets | Block]


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    results: list[Declaration]
    params: list[Declaration]
    body: Block

    @property
    def formals(self) -> list[Declaration]:
        """In the order in which a call names them."""
        return [*self.results, *self.params]


def parse_number(text: str) -> Imm:
    digits = text.removeprefix("-").removesuffix("U")
    negative = text.startswith("-")
    prefix = digits[:2].lower()
    if prefix in ("0f", "0d"):
        bits = 32 if prefix == "0f" else 64
        return Imm(int(digits[2:], 16) ^ negative << bits - 1, bits)
    if prefix not in ("0x", "0b") and not digits.isdigit():
        return Imm(int.from_bytes(struct.pack("<d", float(text)), "little"), 64)
    value = int(digits, 8) if digits.isdigit() and digits[0] == "0" else int(digits, 0)
    if value >> 64:
        raise ValueError(f"{text:.40} has over 64 bits")
    return Imm(-value if negative else value)


def _declare(space: str, attributes: list[str | int], declarator: list[Any]) -> Declaration:
    name, count, *dimensions, initializer = declarator
    element = next((each for each in attributes if each in STORAGE_BITS), None)
    width = next((int(each[1]) for each in ("v2", "v4", "v8") if each in attributes), 1)
    if "b128" in attributes:
        element, width = "b64", 2
    if not isinstance(element, str):
        words = " ".join(f".{each}" for each in attributes)
        raise UnsupportedError(f"the declaration `.{space} {words} {name}` is not supported")
    if space == "reg":
        count = count and int(count.strip("<>"))
        if width > 1 and (count or 0) > MAX_VECTOR_REGISTERS:
            raise ValueError(f"{name} has over {MAX_VECTOR_REGISTERS:,} registers")
        return Registers(str(name), STORAGE_BITS[element], count, width)
    if element == "pred":
        raise ValueError(f"{name} is a predicate, which only a register can be")
    item_bytes = STORAGE_BITS[element] // 8 * width
    initializer = (initializer or "").removeprefix("=").strip()
    implied = initializer.count(",") + 1 if initializer else 0
    items = math.prod(int(each.strip("[] ") or implied) for each in dimensions)
    # After `.ptr`, the alignment is that of the memory pointed to.
    own = attributes[: attributes.index("ptr")] if "ptr" in attributes else attributes
    align = next((each for each in own if isinstance(each, int)), item_bytes)
    if items * item_bytes > MAX_VARIABLE_BYTES:
        raise ValueError(f"{name} has over {MAX_VARIABLE_BYTES >> 30} GiB")
    if align.bit_count() != 1 or not 0 < align <= MAX_ALIGNMENT:
        raise ValueError(f"the alignment of {name} is not a power of two up to {MAX_ALIGNMENT:,}")
    return Variable(str(name), space, items * item_bytes, align, 0, element, initializer)


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def function(self, _kind: Token, results: Any, name: Token, params: Any, *rest: Any) -> Any:
        return Function(str(name), results or [], params or [], rest[-1])

    def parameters(self, *declared: tuple[Declaration]) -> list[Declaration]:
        return [each for (each,) in declared]

    def variable(self, space: Token, *parts: Any) -> tuple[Declaration, ...]:
        attributes = [part for part in parts if not isinstance(part, list)]
        declarators = [part for part in parts if isinstance(part, list)]
        return tuple(_declare(space[1:], attributes, each) for each in declarators)

    parameter = variable

    def align(self, size: Token) -> int:
        return parse_number(size).value

    def word(self, word: Token) -> str:
        return word[1:]

    def declarator(self, *parts: Token | None) -> list[Token | None]:
        return list(parts)

    def block(self, *parts: Any) -> Block:
        return [each for part in parts for each in (part if isinstance(part, tuple) else [part])]

    def location(self, text: Token) -> Location:
        _, file, line, *_ = text.split()
        return Location(int(file), int(line), "inlined_at" in text)

    def label(self, name: Token) -> Label:
        return Label(str(name))

    def targets(self, name: Token, *labels: Token) -> Targets:
        return Targets(str(name), tuple(map(str, labels)))

    def prototype(self, *_parts: Token) -> tuple[()]:
        return ()

    def instruction(self, guard: Any, mnemonic: Token, *operands: Any) -> Statement:
        guard = Reg(guard.name) if isinstance(guard, Sym) else guard
        if not isinstance(guard, Reg | None):
            raise ValueError(f"{guard} cannot guard an instruction")
        parsed = Instruction(*split_mnemonic(mnemonic), operands, guard)
        return Statement(parsed, (mnemonic.line or 1) - 1)

    def pair(self, *items: Scalar) -> Group:
        return Group(items, "|")

    def vector(self, *items: Scalar) -> Group:
        return Group(items)

    def arguments(self, *items: Scalar) -> Group:
        return Group(items, "()")

    def address(self, base: Scalar, offset: int | None, *_coordinates: Any) -> Address:
        if isinstance(base, Sym):
            return Address(Sym(base.name), base.offset + (offset or 0))
        return Address(base, offset or 0)

    def name(self, name: Token, offset: int | None) -> Sym:
        return Sym(str(name), offset or 0)

    def negated(self, name: Token) -> Reg:
        return Reg(str(name), negated=True)

    def offset(self, number: Token) -> int:
        return parse_number(number).value

    def integer(self, number: Token) -> Imm:
        return parse_number(number)

    float = integer


@functools.cache
def _parser() -> Lark:
    """Its tables are cached, since building them would slow the start of every command."""
    name = f"parser-{cache.sources_digest('ptx/grammar.lark', 'ptx/parser.py', salt=lark_version)}"
    if stored := cache.load(name):
        return Lark.load(io.BytesIO(stored))
    grammar = Path(__file__).with_name("grammar.lark").read_text()
    parser = Lark(grammar, parser="lalr", start=["function", "variable"], transformer=_Builder())
    parser.save(file := io.BytesIO())
    cache.store(name, file.getvalue())
    return parser


def _parse(text: str, start: str, first_line: int) -> Any:
    try:
        return _parser().parse(text, start=start)
    except UnexpectedInput as error:
        lines = text.splitlines()
        index = min(max(error.line, 1), len(lines)) - 1
        shown = lines[index].strip()[:100]
        raise PtxError(f"PTX line {first_line + index}: cannot parse `{shown}`") from None
    except ValueError as error:
        raise PtxError(f"PTX from line {first_line}: {error}") from None


def parse_function(text: str, first_line: int) -> Function:
    function: Function = _parse(text, "function", first_line)
    return function


def parse_variables(text: str, first_line: int) -> list[Variable]:
    return [each for each in _parse(text, "variable", first_line) if isinstance(each, Variable)]
