"""Turns one instruction into OpenCL C, in terms of the macros at the top of `proxy.cl`."""

from dataclasses import dataclass, field

from synth.emulator.program import immediate_bits
from synth.proxy.emit.expressions import Expressions, c_type, held_type, print_values
from synth.proxy.emit.symbols import Symbols
from synth.ptx.kernel import Kernel
from synth.ptx.meanings.cooperation import UPDATES
from synth.ptx.opcodes import Effect, Timing, effect, evaluate, source_types, timing_class
from synth.ptx.special_registers import SPECIAL_BITS
from synth.ptx.syntax import CARRY, SINK, Imm, Instruction, Reg, Scalar, Special
from synth.ptx.types import PRED, U32, U64, Type
from synth.ptx.values import Value

CONSTANT_ADDRESS = 0x1000_0000
"""Where the constant variables seem to be, between the windows and the arena."""

_NATIVE_ATOMICS = frozenset({"add", "and", "or", "xor", "min", "max", "exch", "cas"})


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

    def _assign(self, at: Instruction, results: list[Value]) -> list[str]:
        stored = {}
        for register, result in zip(at.destinations, results, strict=False):
            if isinstance(register, Reg) and register != SINK:
                value = result.bits if result.type.is_float else result
                stored[c_name(register.name)] = value.to(register_type(self.widths[register.name]))
        overwrites = len(stored) > 1 and bool(set(at.reads) & set(at.writes))
        lines, texts = print_values(list(stored.values()), at_once=overwrites)
        return lines + [f"{name} = {text};" for name, text in zip(stored, texts, strict=True)]

    def _address(self, at: Instruction) -> Value:
        assert at.address
        type_ = U32 if at.space in ("shared", "local", "param") else U64
        return self._read(at.address.base, type_) + at.address.offset

    def _moved_type(self, at: Instruction, count: int) -> str:
        volatile = {"volatile", "relaxed", "acquire", "release"} & set(at.modifiers)
        name = c_type(at.types[-1].unsigned) + (str(count) if count > 1 else "")
        return f"{'volatile ' * bool(volatile)}any_{name}"

    def _load(self, at: Instruction) -> list[str]:
        type_, count = at.types[-1], len(at.destinations)
        held, moved = type_.unsigned if type_.is_float else type_, self._moved_type(at, count)
        form = f"{str(at.space).upper()}({moved}, {{}})"
        loaded = self._backend.text(held, form, self._address(at))
        if count == 1:
            return self._assign(at, [loaded])
        parts = [self._backend.text(held, f"loaded.s{index}") for index in range(count)]
        whole = f"{held_type(held)}{count} loaded = {print_values([loaded])[1][0]};"
        return [whole, *self._assign(at, parts)]

    def _store(self, at: Instruction) -> list[str]:
        values = [each.bits for each in self._sources(at)]
        lines, (address, *texts) = print_values([self._address(at), *values])
        moved, value = self._moved_type(at, len(values)), ", ".join(texts)
        if len(values) > 1:
            value = f"({c_type(values[0].type)}{len(values)})({value})"
        if at.space == "generic":
            return [*lines, f"STORE_GENERIC({moved}, {address}, {value});"]
        return [*lines, f"{str(at.space).upper()}({moved}, {address}) = {value};"]

    def _atomic(self, at: Instruction) -> list[str]:
        backend, type_, sources = self._backend, at.types[-1], self._sources(at)
        old = backend.text(type_.unsigned, "old")
        operation = next(each for each in at.modifiers if each in UPDATES)
        macro, held = f"ATOMIC_{str(at.space).upper()}", c_type(type_.unsigned)
        if operation in _NATIVE_ATOMICS and type_.bits == 32 and not type_.is_float:
            lines, (address, *texts) = print_values([self._address(at), *sources])
            cast = c_type(type_)
            named = zip(("first", "second"), texts, strict=False)
            lines += [f"{cast} {name} = {text};" for name, text in named]
            lines.append(f"{held} old = {macro}({operation.upper()}, {cast}, {address});")
        else:
            (new,) = evaluate(at, backend, [old.bits_as(type_), *sources])
            address = print_values([self._address(at)])[1][0]
            inner, (text,) = print_values([new.bits])
            update = " ".join([*inner, f"updated = {text};"])
            lines = [f"{held} old;", f"UPDATE{type_.bits}({macro}, {address}, {update})"]
        return lines + self._assign(at, [old])
