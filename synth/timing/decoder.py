"""Works out, once for each kernel, the unit, the timing and the registers of every instruction."""

import copy
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from synth.gpus.machine import Gpu, Operation, Units
from synth.ptx.fragments import tensor_work
from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import Timing, timing_class
from synth.ptx.syntax import Instruction
from synth.timing import layout
from synth.timing.copies import RING, WAIT_VERSIONS
from synth.timing.renaming import scoreboard_entries
from synth.timing.scoreboard import DISCARD_REGISTER, RESERVED_REGISTERS, WHOLE_WARP_REGISTER

_ONE_CYCLE = Operation(latency=1, interval=1)
_KINDS = {
    Timing.LOAD: layout.READ,
    Timing.STORE: layout.WRITE,
    Timing.ATOMIC: layout.ATOMIC,
    Timing.FENCE: layout.FENCE,
}
_SPACES = {
    "shared": layout.SHARED_SPACE,
    "global": layout.GLOBAL_SPACE,
    "local": layout.LOCAL_SPACE,
    "generic": layout.GENERIC_SPACE,
}

_LONGEST_CYCLES = 2**15 - 1

type _Row = dict[str, int | list[int]]


_KEPT_MACHINES = 16
_decoded: WeakKeyDictionary[Kernel, dict[tuple[Units, int], DecodedKernel]] = WeakKeyDictionary()


def decode(kernel: Kernel, gpu: Gpu) -> DecodedKernel:
    """The caller's own copy. A search or a sweep asks for the same one many times."""
    banks = min(max(gpu.sm.register_banks // gpu.sm.sub_cores, 1), layout.MAX_REGISTER_BANKS)
    known = _decoded.setdefault(kernel, {})
    if (found := known.get((gpu.units, banks))) is None:
        if len(known) >= _KEPT_MACHINES:
            known.clear()
        found = known[gpu.units, banks] = DecodedKernel(kernel, gpu.units, banks)
    return found.copy()


class DecodedKernel:
    def __init__(self, kernel: Kernel, units: Units, banks: int) -> None:
        self._costs, self._banks = _costs(units), banks
        self._numbers = scoreboard_entries(kernel, RESERVED_REGISTERS)
        self._operands: list[int] = []
        self.registers = max(self._numbers.values(), default=RESERVED_REGISTERS) + 1
        copies = any(at.opcode.startswith("cp.async") for at in kernel.body)
        self._ring = list(range(self.registers, self.registers + RING * copies))
        self.registers += len(self._ring)
        rows = [*map(self._decode, kernel.body), *(self._versions(kernel) if copies else ())]
        table = np.zeros(len(rows), layout.INSTRUCTION)
        for name in rows[0] if rows else ():
            table[name] = [row[name] for row in rows]
        self._operand_table = np.array(self._operands, layout.OPERAND["register"])
        table["operands"] += self._operand_table.ctypes.data
        self._table, self.instructions = table, table[: len(kernel.body)]

    def copy(self) -> DecodedKernel:
        """A simulator counts what it executes in the table."""
        other = copy.copy(self)
        other._table = self._table.copy()
        other.instructions = other._table[: len(self.instructions)]
        return other

    def _versions(self, kernel: Kernel) -> Iterator[_Row]:
        """In the order that `copies.py` expects."""
        wait = Instruction("cp.async.wait_all")
        for oldest, count in WAIT_VERSIONS:
            yield self._decode(wait, awaited=(2 * self._ring)[oldest : oldest + count])
        for at in kernel.body:
            if at.copied_to:
                yield from (self._decode(at, landing=[entry]) for entry in self._ring)

    def _decode(
        self, instruction: Instruction, landing: Sequence[int] = (), awaited: Sequence[int] = ()
    ) -> _Row:
        timing = timing_class(instruction)
        unit, operation = self._costs[timing]
        if timing == Timing.TENSOR:
            operation = _scaled(operation, tensor_work(instruction.modifiers))
        if instruction.opcode == "cp.async.mbarrier.arrive":
            awaited = self._ring
        results = [*landing, *(self._numbers[name] for name in instruction.writes)]
        if timing == Timing.ATOMIC or (timing == Timing.LOAD and not results):
            results.insert(0, WHOLE_WARP_REGISTER)
        operands = [*results, *(self._numbers[name] for name in instruction.reads), *awaited]
        count = len(operands)
        operands += [WHOLE_WARP_REGISTER] * (layout.USUAL_OPERANDS - count)
        offset = len(self._operands) * layout.OPERAND.itemsize
        self._operands += operands
        return {
            "unit": unit,
            "kind": _kind(instruction, timing),
            "space": _SPACES.get(instruction.space or "", layout.CONSTANT_SPACE),
            "has_addresses": instruction.accesses_memory,
            "word_bytes": _word_bytes(instruction),
            **self._bank_use(instruction),
            "latency": operation.latency,
            "interval": operation.interval,
            "results": len(results),
            "result": results[0] if results else DISCARD_REGISTER,
            "is_unusual": count > layout.USUAL_OPERANDS
            or len(results) > 1
            or timing == Timing.FENCE,
            "usual_operands": operands[: layout.USUAL_OPERANDS],
            "operand_count": count,
            "operands": offset,
        }

    def _bank_use(self, instruction: Instruction) -> _Row:
        guard = instruction.guard and instruction.guard.name
        reads = Counter(
            self._bank(name) for name in dict.fromkeys(instruction.reads) if name != guard
        )
        busiest = (reads.most_common() + [(0, 0)] * layout.BANKS_READ)[: layout.BANKS_READ]
        return {
            "result_bank": self._bank(instruction.writes[0]) if instruction.writes else 0,
            "banks": [bank for bank, _ in busiest],
            "bank_reads": [count for _, count in busiest],
        }

    def _bank(self, register: str) -> int:
        """As in GPGPU-Sim, the number in a PTX register's name chooses its bank."""
        number = re.search(r"\d+", register)
        return int(number[0]) % self._banks if number else 0


def _scaled(reference: Operation, work: float) -> Operation:
    """A product holds the unit in proportion to its work, and then takes as long to leave it."""
    interval = math.ceil(reference.interval * work)
    latency = max(reference.latency + interval - reference.interval, 1)
    return Operation.model_construct(
        latency=min(latency, _LONGEST_CYCLES), interval=min(interval, _LONGEST_CYCLES)
    )


def _word_bytes(at: Instruction) -> int:
    """What a store writes. As in GPGPU-Sim, that is only the first element of a vector."""
    if at.opcode == "wmma.store" or not at.access_bytes:
        return at.access_bytes
    return at.types[-1].bits // 8


def _kind(instruction: Instruction, timing: Timing) -> int:
    if timing == Timing.LOAD and "cg" in instruction.modifiers:
        return layout.UNCACHED_READ
    if timing == Timing.BARRIER and "arrive" in instruction.modifiers:
        return layout.ARRIVAL
    return _KINDS.get(timing, layout.READ)


def _costs(units: Units) -> dict[Timing, tuple[int, Operation]]:
    """The integer unit takes whatever has no unit of its own, and the SFU takes every division."""
    costs = dict.fromkeys(Timing, (layout.INT_UNIT, _ONE_CYCLE))
    costs |= dict.fromkeys(_KINDS, (layout.MEMORY_UNIT, _ONE_CYCLE))
    costs[Timing.SFU] = layout.SFU_UNIT, units.sfu
    costs[Timing.SHUFFLE] = layout.INT_UNIT, units.shuffle
    costs[Timing.TENSOR] = layout.TENSOR_UNIT, units.tensor
    for name in ("add", "minmax", "mul", "mad"):
        # GPGPU-Sim times halves as it does integers.
        costs[Timing[f"FP16_{name.upper()}"]] = layout.INT_UNIT, getattr(units.integer, name)
    for prefix, unit, arithmetic in (
        ("INT", layout.INT_UNIT, units.integer),
        ("FP32", layout.FP32_UNIT, units.fp32),
        ("FP64", layout.FP64_UNIT, units.fp64),
    ):
        for name, operation in arithmetic:
            runs_on = layout.SFU_UNIT if name == "div" else unit
            costs[Timing[f"{prefix}_{name.upper()}"]] = runs_on, operation
    return costs
