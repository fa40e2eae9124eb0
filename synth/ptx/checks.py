"""Refuses an instruction that the opcode table does not cover, rather than run it wrongly."""

from collections.abc import Callable, Sequence

from synth.errors import UnsupportedError
from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import (
    OPCODES,
    Effect,
    Timing,
    definition,
    effect,
    evaluate,
    loaded,
    source_types,
    stored,
    updated,
    word_count,
)
from synth.ptx.syntax import SINK, Address, Imm, Instruction, Reg, Sym
from synth.ptx.types import PRED, TYPES, U32, Type
from synth.ptx.values import Value

_MALFORMED = "its operands are malformed"
_INTEGER_ONLY = {"rem", "and", "or", "xor", "shl", "shr", "mul_hi", "popcount", "clz"}
_ANY_NUMBER = {"add", "sub", "mul", "div", "min", "max"}
_TAKE_PREDICATES = {"mov", "and", "or", "xor", "not", "vote", "bar", "barrier"}

type _Signature = tuple[Type, ...]
"""The types of the destinations, and then of the sources."""

_forms: dict[tuple[object, ...], _Signature | str] = {}


def check_instruction(kernel: Kernel, pc: int) -> None:
    at = kernel.body[pc]
    form = at.opcode, at.modifiers, len(at.destinations), len(at.sources), at.access_bytes
    if form not in _forms:
        _forms[form] = _signature_or_problem(at)
    found = _forms[form]
    if isinstance(found, str) or not _operands_fit(kernel, at, found):
        problem = found if isinstance(found, str) else _MALFORMED
        raise UnsupportedError(f"{kernel.describe(pc)}: {problem}")


def _signature_or_problem(at: Instruction) -> _Signature | str:
    unsupported = f"the instruction {at.mnemonic} is not supported"
    if at.opcode not in OPCODES:
        return unsupported
    opcode = definition(at)
    for modifier in at.modifiers:
        if modifier not in TYPES and modifier not in opcode.modifiers.split():
            return f"{unsupported}, because of .{modifier}"
    required, _, optional = opcode.operands.replace("*", "?" + "*" * len(at.sources)).partition("?")
    if not len(required) <= len(at.sources) <= len(required + optional):
        return _MALFORMED
    if (at.space or set(opcode.operands) & set("tfwm")) and not at.types:
        return f"{unsupported} without a type"
    writes_read_only = at.space in ("const", "param") and effect(at) is not Effect.LOAD
    if writes_read_only or (PRED in at.types and at.opcode not in _TAKE_PREDICATES):
        return unsupported
    if opcode.timing is Timing.SFU and not (at.types[-1].is_float or at.is_narrow):
        return unsupported
    try:
        sources = source_types(at)
        results = _result_types(at, sources)
    except LookupError, TypeError, ValueError, ZeroDivisionError:
        # A meaning fails so when a mode is missing, or the types are not the opcode's.
        return unsupported
    return (*results, *sources) if len(results) == len(at.destinations) else _MALFORMED


def _result_types(at: Instruction, sources: list[Type]) -> list[Type]:
    backend = _Types()
    values = [backend.constant(each, 0) for each in sources]
    words = [backend.constant(at.types[-1], 0)] * word_count(at) if at.space else []
    match effect(at):
        case Effect.ATOMIC:
            updated(at, values, words)
            return [each.type for each in words] if at.opcode == "atom" or at.destinations else []
        case Effect.LOAD:
            results = loaded(at, values, words)
            return [] if at.copied_to else [each.type for each in results]
        case Effect.STORE:
            if sum(each.type.bits for each in stored(at, values)) != 8 * at.access_bytes:
                raise TypeError
            return []
        case Effect.BARRIER if "red" in at.modifiers:
            if len(sources) < 2 or {"popc", "and", "or"}.isdisjoint(at.modifiers):
                raise TypeError
            return [U32 if "popc" in at.modifiers else PRED]
        case Effect.BARRIER if not {"popc", "and", "or"}.isdisjoint(at.modifiers):
            raise TypeError
        case Effect.PRINT:
            return [U32]
    return [each.type for each in evaluate(at, backend, values)]


def _operands_fit(kernel: Kernel, at: Instruction, signature: _Signature) -> bool:
    registers = kernel.registers
    for each, type_ in zip((*at.destinations, *at.sources), signature, strict=True):
        bits = registers.get(each.name) if isinstance(each, Reg) else None
        if bits and (bits == 1) != (type_ == PRED):
            return False
    if at.guard and registers.get(at.guard.name) != 1:
        return False
    if not all(isinstance(each, Reg) and not each.negated for each in at.destinations):
        return False
    if at.opcode == "bra":
        return isinstance(at.operands[0], Sym) and str(at.operands[0]) in kernel.labels
    addresses = [each for each in at.operands if isinstance(each, Address)]
    names_a_place = at.space is not None or at.opcode in ("prefetch", "mbarrier.inval")
    if len(addresses) != names_a_place + (at.opcode == "cp.async"):
        return False
    if at.opcode == "cp.async.wait_group" and not isinstance(at.sources[0], Imm):
        return False
    if addresses and registers.get(str(addresses[0].base)) == 1:
        return False
    for each in (*at.sources, *(address.base for address in addresses)):
        if isinstance(each, Sym) and each.name not in kernel.symbols:
            return False
        if isinstance(each, Reg) and (each == SINK or (each.negated and registers[each.name] != 1)):
            return False
    if at.reads_parameter and isinstance(base := addresses[0].base, Sym):
        start = kernel.symbols[base.name].offset + base.offset + addresses[0].offset
        return 0 <= start <= kernel.param_bytes - at.access_bytes
    if effect(at) is Effect.BARRIER and at.destinations:
        return registers.get(str(at.destinations[0])) == signature[0].bits
    return True


class _Types:
    """A `Backend` that computes only types, and raises TypeError where none can be right."""

    def constant(self, type_: Type, number: float) -> Value:
        if type_ not in TYPES.values() or not (type_.is_float or isinstance(number, int)):
            raise TypeError
        return Value(self, type_, None)

    def binary(self, operation: str, left: Value, right: Value) -> Value:
        return self.call(operation, left, right)

    def compare(self, relation: str, left: Value, right: Value) -> Value:
        return self.constant(PRED, 0)

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        if condition.type != PRED:
            raise TypeError
        return if_true

    def convert(self, value: Value, type_: Type) -> Value:
        return self.constant(type_, 0)

    def reinterpret(self, value: Value, type_: Type) -> Value:
        if value.type.bits != type_.bits:
            raise TypeError
        return self.constant(type_, 0)

    def call(self, function: str, *arguments: Value) -> Value:
        type_ = arguments[0].type
        wrong_kind = function not in _ANY_NUMBER and type_.is_float == (function in _INTEGER_ONLY)
        if wrong_kind or (type_ == PRED and function not in ("and", "or", "xor")):
            raise TypeError
        return arguments[0]

    def rounded(self, mode: str, operation: Callable[..., Value], *arguments: Value) -> Value:
        return operation(*arguments)

    def lane(self) -> Value:
        return self.constant(U32, 0)

    def ballot(self, predicate: Value) -> Value:
        return self.constant(U32, 0)

    def permute(self, value: Value, lane: Value) -> Value:
        if value.type.bits != 32:
            raise TypeError
        return value

    def rearrange(self, value: Value, lanes: Sequence[int]) -> Value:
        return value
