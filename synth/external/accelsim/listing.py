"""Words each instruction of a kernel as a line of a trace, less its mask and its addresses."""

import itertools
from dataclasses import replace

from synth.emulator.transcript import SPACES, Phrase, Phrasebook
from synth.external.accelsim.opcodes import NO_OPERATION, access_bytes, access_opcode, plain_opcode
from synth.external.accelsim.registers import ZERO_REGISTER, Operands, assign_registers
from synth.ptx.copy_groups import awaited_copies
from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import Effect, effect
from synth.ptx.syntax import SINK, Instruction, Reg

_INSTRUCTION_BYTES = 16
_MOST_SOURCES = 4


def list_kernel(kernel: Kernel, version: int) -> Phrasebook:
    places = (f"{pc:04x} " for pc in itertools.count(0, _INSTRUCTION_BYTES))
    phrases = []
    for at, (destination, sources) in zip(
        kernel.body, assign_registers(_with_landings(kernel)), strict=True
    ):
        if destination is None and effect(at) in (Effect.LOAD, Effect.ATOMIC):
            # Accel-Sim counts a load when its register is written.
            destination = ZERO_REGISTER
        # Sources that a line has no room for are awaited by lines before it, which have no lanes.
        own, *others = list(itertools.batched(sources, _MOST_SOURCES, strict=False)) or [()]
        waits = [
            f"{next(places)}00000000{_operation(NO_OPERATION, Operands(None, list(each)))}\n"
            for each in others
        ]
        opening = "".join(waits) + next(places)
        operations = _operations(at, Operands(destination, list(own)), version)
        phrases.append([Phrase(opening, each) for each in operations])
    return Phrasebook(kernel, phrases)


def _with_landings(kernel: Kernel) -> Kernel:
    """A trace has only dependences on registers, so each copy writes one that its waits read."""
    if not any(at.copied_to for at in kernel.body):
        return kernel
    statements = kernel.statements()
    awaited, body = awaited_copies(statements), []
    for place, at in enumerate(statements):
        if isinstance(at, Instruction):
            result = Reg(f"%copy{place}") if at.copied_to else SINK
            reads = map(Reg, [*at.reads, *(f"%copy{each}" for each in awaited.get(place, ()))])
            takes_part = at.copied_to or place in awaited
            body.append(Instruction("mov", (), (result, *reads)) if takes_part else at)
    return replace(kernel, body=tuple(body))


def _operations(at: Instruction, operands: Operands, version: int) -> list[str]:
    """In the order that `Phrasebook` asks for."""
    if at.space and at.accesses_memory:
        spaces = SPACES if at.space == "generic" else [at.space] * len(SPACES)
        return [_operation(access_opcode(at, each), operands, access_bytes(at)) for each in spaces]
    usual = _operation(plain_opcode(at, version), operands)
    return [usual, _operation(NO_OPERATION, operands)] if effect(at) is Effect.BARRIER else [usual]


def _operation(opcode: str, operands: Operands, width_bytes: int = 0) -> str:
    written = [] if operands.destination is None else [operands.destination]
    return f" {_registers(written)} {opcode} {_registers(operands.sources)} {width_bytes}"


def _registers(numbers: list[int]) -> str:
    return " ".join([str(len(numbers)), *(f"R{each}" for each in numbers)])
