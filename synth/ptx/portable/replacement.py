"""The instructions that take the place of one, as the rules build them up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from synth.ptx.copy_groups import awaited_copies
from synth.ptx.kernel import RegisterPool
from synth.ptx.syntax import SINK, Imm, Instruction, Label, Operand, Reg, Scalar, instruction
from synth.ptx.types import Type

type Rule = Callable[[Replacement, Instruction], None]


@dataclass(frozen=True)
class Speeds:
    """What substitutes must know of a machine, to take as long. The defaults are an RTX 2060's."""

    doubles_per_product: float = 1
    """How many FP64 multiply-adds take as long to issue as a 16x16x16 product."""
    shuffle_latency: int = 32
    mad_latency: int = 4
    division_latency: int = 21


@dataclass
class Setting:
    """What the replacements in one kernel share."""

    statements: Sequence[Instruction | Label]
    registers: RegisterPool
    rules: Callable[[Instruction], list[Rule]]
    speeds: Speeds = field(default_factory=Speeds)
    doubles_owed: float = 0
    sums: dict[Scalar, Reg] = field(default_factory=dict)
    """By the first register of a tensor product's result, the double that stands for it."""
    opening: dict[object, Instruction] = field(default_factory=dict)
    """What runs once, before the kernel's first instruction."""

    @cached_property
    def awaited(self) -> dict[int, list[int]]:
        return awaited_copies(self.statements)

    def once(self, bits: int, mnemonic: str, *sources: Operand | int, key: object = None) -> Reg:
        """A register that the opening sets. The same arguments give the same one."""
        if (key := (mnemonic, sources, key)) not in self.opening:
            self.opening[key] = instruction(mnemonic, self.registers.new(bits), *sources)
        return Reg(self.opening[key].writes[0])

    def define(self, registers: Sequence[str]) -> None:
        """GPGPU-Sim aborts if a vector has a register that was never written."""
        for name in registers:
            self.opening[name] = instruction(f"mov.b{self.registers.widths[name]}", Reg(name), 0)

    def landing(self, copy: int) -> Reg:
        """The register that the copy at this place loads into."""
        return self.once(32, "mov.b32", 0, key=copy)


class Replacement:
    def __init__(self, setting: Setting, place: int) -> None:
        original = setting.statements[place]
        assert isinstance(original, Instruction)
        self.setting, self.place, self.original = setting, place, original
        self.registers = setting.registers
        self.instructions: list[Instruction] = []
        self.guard = original.guard
        """What is added runs under this."""
        self.exact = True
        self.add(original)

    def add(self, at: Instruction) -> None:
        """Appends the instruction, or what the first rule that knows better puts in its place."""
        before, at = len(self.instructions), replace(at, guard=None)
        for rule in self.setting.rules(at):
            if len(self.instructions) == before:
                rule(self, at)
        if len(self.instructions) == before:
            self.instructions.append(replace(at, guard=self.guard, where=self.original.where))

    def emit(self, mnemonic: str, *operands: Operand | int) -> None:
        self.add(instruction(mnemonic, *operands))

    def temporary(self, bits: int, mnemonic: str, *sources: Operand | int) -> Reg:
        register = self.registers.new(bits)
        self.emit(mnemonic, register, *sources)
        return register

    def approximate(self, mnemonic: str, *operands: Operand | int) -> None:
        self.exact = False
        self.emit(mnemonic, *operands)

    def resized(self, value: Scalar, bits: int) -> Scalar:
        if not isinstance(value, Reg):
            return Imm(value.value % 2**15) if isinstance(value, Imm) else value
        if (held := self.registers.widths[value.name]) == 1:
            return self.temporary(bits, f"selp.u{bits}", 1, 0, value)
        return value if held == bits else self.temporary(bits, f"cvt.u{bits}.u{held}", value)

    def stand_in(self, at: Instruction, mnemonic: str = "sad.u{}") -> None:
        """An integer instruction with the same dependences. It takes three sources, and the one
        that is named by default is in the class of moves."""
        first, *others = (each for each in at.destinations if isinstance(each, Reg))
        bits = self.registers.widths.get(first.name, 32)
        working = bits if bits >= 16 else 32
        sources = [self.resized(each, working) for each in (*at.sources, Imm(0), Imm(0))[:3]]
        result = first if bits == working and first != SINK else self.registers.new(working)
        self.approximate(mnemonic.format(working), result, *sources)
        for each in (first, *others):
            if each not in (result, SINK) and self.registers.widths[each.name] == 1:
                self.emit(f"setp.ge.u{working}", each, result, 0)
            elif each not in (result, SINK):
                self.emit(f"cvt.u{self.registers.widths[each.name]}.u{working}", each, result)


def without(at: Instruction, *dropped: str) -> str:
    return ".".join(part for part in (at.opcode, *at.modifiers) if part not in dropped)


def has(at: Instruction, *modifiers: str) -> str | None:
    return next((each for each in at.modifiers if each in modifiers), None)


def space_suffix(at: Instruction) -> str:
    return "" if at.space == "generic" else f".{at.space}"


def type_name(type_: Type) -> str:
    return f"{type_.kind}{type_.bits}"
