"""Turns one instruction into OpenCL C, in terms of the macros at the top of `proxy.cl`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from synth.emulator.program import immediate_bits
from synth.proxy.emit.expressions import Expressions, c_type, print_values
from synth.proxy.emit.symbols import Symbols
from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import (
    Effect,
    Timing,
    effect,
    evaluate,
    lane_address,
    loaded,
    source_types,
    stored,
    timing_class,
    updated,
    word_count,
)
from synth.ptx.special_registers import SPECIAL_BITS
from synth.ptx.syntax import CARRY, SINK, Imm, Instruction, Reg, Scalar, Special
from synth.ptx.types import F32, PRED, S32, U64, Type
from synth.ptx.values import Value

CONSTANT_ADDRESS = 0x1000_0000
"""Where the constant variables seem to be, between the windows and the arena."""

_NATIVE_ATOMICS = frozenset({"add", "and", "or", "xor", "min", "max", "exch", "cas"})
_APPROXIMATIONS = {"rcp": "recip", "div": "divide", "ex2": "exp2", "lg2": "log2"}
_APPROXIMATIONS |= {name: name for name in ("sqrt", "rsqrt", "sin", "cos")}


@dataclass(frozen=True)
class Statement:
    ptx: str
    guard: str | None
    kind: str = "plain"
    """What follows the lines: plain, fence, barrier, exit or branch."""
    lines: list[str] = field(default_factory=list)


def c_name(register: str) -> str:
    return register.lstrip("%")


def register_type(bits: int) -> Type:
    return PRED if bits == 1 else Type("u", bits)


class Translator:
    def __init__(self, kernel: Kernel, symbols: Symbols) -> None:
        self._backend = Expressions()
        self.widths = kernel.registers | {CARRY.name: 1}
        self._addresses = {name: each.offset for name, each in kernel.symbols.items()}
        for each in kernel.variables:
            if each.space == "const":
                self._addresses[each.name] = CONSTANT_ADDRESS + symbols.constants[each.name].offset

    def statement(self, at: Instruction) -> Statement:
        guard = print_values([self._read(at.guard, PRED)])[1][0] if at.guard else None
        kind, lines = "plain", []
        match effect(at):
            case Effect.BRANCH:
                kind = "branch"
            case Effect.EXIT | Effect.TRAP:
                kind = "exit"
            case Effect.BARRIER:
                kind = "fence" if "arrive" in at.modifiers else "barrier"
                # A reduction sees only the thread's own vote.
                lines = self._assign(at, self._sources(at)[-1:])
            case Effect.LOAD:
                lines = self._load(at)
            case Effect.STORE:
                lines = self._store(at)
            case Effect.ATOMIC:
                lines = self._atomic(at)
            case _ if timing_class(at) is Timing.FENCE or "warp" in at.modifiers:
                kind = "fence"
            case _ if name := _approximation(at):
                first, *others = self._sources(at)
                lines = self._assign(at, [first.call(f"native_{name}", *others)])
            case _:
                lines = self._assign(at, list(evaluate(at, self._backend, self._sources(at))))
        return Statement(str(at), guard, kind, lines)

    def _sources(self, at: Instruction) -> list[Value]:
        return list(map(self._read, at.sources, source_types(at), strict=True))

    def _read(self, source: Scalar, type_: Type) -> Value:
        backend, held = self._backend, type_.unsigned if type_.is_float else type_
        match source:
            case Reg(name, negated):
                value = backend.text(register_type(self.widths[name]), c_name(name))
                value = ~value if negated else value
            case Special(name):
                macro = c_name(name).upper().replace(".", "_")
                value = backend.text(register_type(SPECIAL_BITS[name]), macro)
            case Imm():
                bits = immediate_bits(source, type_)
                value = backend.constant(held, bool(bits) if type_ == PRED else bits)
            case _:
                value = backend.constant(held, self._addresses[source.name] + source.offset)
        return value.to(held).bits_as(type_)

    def _assign(self, at: Instruction, results: Sequence[Value]) -> list[str]:
        values = {}
        for register, result in zip(at.destinations, results, strict=False):
            if isinstance(register, Reg) and register != SINK:
                value = result.bits if result.type.is_float else result
                values[c_name(register.name)] = value.to(register_type(self.widths[register.name]))
        overwrites = len(values) > 1 and bool(set(at.reads) & set(at.writes))
        lines, texts = print_values(list(values.values()), at_once=overwrites)
        return lines + [f"{name} = {text};" for name, text in zip(values, texts, strict=True)]

    def _address(self, at: Instruction) -> Value:
        assert at.address
        # An offset that is added after the base is widened can be folded into the access.
        type_ = S32 if at.space in ("shared", "local", "param") else U64
        named = self._read(at.address.base, type_).to(U64) + at.address.offset
        return lane_address(at, named, self._sources(at))

    def _moved_type(self, at: Instruction) -> str:
        volatile = {"volatile", "relaxed", "acquire", "release"} & set(at.modifiers)
        waits = at.opcode.startswith("mbarrier")
        return f"{'volatile ' * bool(volatile or waits)}any_{_words_type(at)}"

    def _load(self, at: Instruction) -> list[str]:
        type_, count = at.types[-1], word_count(at)
        held = type_.unsigned if type_.is_float else type_
        form = f"{str(at.space).upper()}({self._moved_type(at)}, {{}})"
        words, lines = [self._backend.text(held, form, self._address(at))], list[str]()
        if count > 1 and at.space == "param":
            # OpenCL does not promise to align an argument for a vector.
            places = (self._address(at) + index * type_.bits // 8 for index in range(count))
            form = f"PARAM(any_{c_type(type_.unsigned)}, {{}})"
            words = [self._backend.text(held, form, each) for each in places]
        elif count > 1:
            lines, (whole,) = print_values(words, prefix="a")
            lines.append(f"{_words_type(at)} loaded = {whole};")
            words = [self._backend.text(held, f"loaded.s{index}") for index in range(count)]
        sources = self._sources(at)
        results = loaded(at, sources, words)
        if at.copied_to:
            return lines + self._write(at, "shared", sources[0] + at.copied_to.offset, results)
        return lines + self._assign(at, results)

    def _store(self, at: Instruction) -> list[str]:
        return self._write(at, str(at.space), self._address(at), stored(at, self._sources(at)))

    def _write(
        self, at: Instruction, space: str, place: Value, words: Sequence[Value]
    ) -> list[str]:
        lines, (address, *texts) = print_values([place, *(each.bits for each in words)])
        moved, value = self._moved_type(at), ", ".join(texts)
        if len(words) > 1:
            value = f"({_words_type(at)})({value})"
        if space == "generic":
            return [*lines, f"STORE_GENERIC({moved}, {address}, {value});"]
        return [*lines, f"{space.upper()}({moved}, {address}) = {value};"]

    def _atomic(self, at: Instruction) -> list[str]:
        backend, type_, sources = self._backend, at.types[-1], self._sources(at)
        old = backend.text(type_.unsigned, "old")
        operation = next((each for each in at.modifiers if each in _NATIVE_ATOMICS), None)
        macro, held = f"ATOMIC_{str(at.space).upper()}", c_type(type_.unsigned)
        if operation and type_.bits == 32 and not type_.is_float and not at.is_narrow:
            lines, (address, *texts) = print_values([self._address(at), *sources])
            cast = c_type(type_)
            named = zip(("first", "second"), texts, strict=False)
            lines += [f"{cast} {name} = {text};" for name, text in named]
            lines.append(f"{held} old = {macro}({operation.upper()}, {cast}, {address});")
            return lines + self._assign(at, [old])
        lines, olds = [f"{held} old;"], []
        for index, new in enumerate(updated(at, sources, [old.bits_as(type_)] * at.width)):
            address = print_values([self._address(at) + index * type_.bits // 8])[1][0]
            inner, (text,) = print_values([new.bits])
            update = " ".join([*inner, f"updated = {text};"])
            lines.append(f"UPDATE{type_.bits}({macro}, {address}, {update})")
            if index < at.width - 1:
                lines.append(f"{held} old{index} = old;")
                olds.append(backend.text(old.type, f"old{index}"))
        return lines + self._assign(at, [*olds, old])


def _approximation(at: Instruction) -> str | None:
    is_rough = "approx" in at.modifiers and not at.is_narrow and at.types[-1] == F32
    return _APPROXIMATIONS.get(at.opcode) if is_rough else None


def _words_type(at: Instruction) -> str:
    count = word_count(at)
    return c_type(at.types[-1].unsigned) + (str(count) if count > 1 else "")
