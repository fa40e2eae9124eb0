"""Fits a kernel's dependences into SASS's registers.

A line of a trace writes one register. So all that an instruction writes is one result, and whatever
reads a part of it depends on the whole. Accel-Sim holds back a write until the last write to that
register is done, so results that share a register can gain a dependence but never lose one.
"""

import heapq
from collections import defaultdict
from typing import NamedTuple

from synth.ptx.kernel import Kernel
from synth.ptx.liveness import live_registers

REGISTERS = 255
ZERO_REGISTER = 255

type _Result = tuple[str, ...]
"""The PTX registers that an instruction writes."""


class Operands(NamedTuple):
    destination: int | None
    sources: list[int]


def assign_registers(kernel: Kernel) -> list[Operands]:
    """Each instruction's SASS registers."""
    read = _results_read(kernel)
    numbers = _number(_lifetimes(kernel, read))
    return [
        Operands(numbers.get(at.writes), list(dict.fromkeys(numbers[each] for each in results)))
        for at, results in zip(kernel.body, read, strict=True)
    ]


def _results_read(kernel: Kernel) -> list[list[_Result]]:
    """A read depends on the last write since a label, or failing that on every write."""
    anywhere: dict[str, set[_Result]] = defaultdict(set)
    for at in kernel.body:
        for name in at.writes:
            anywhere[name].add(at.writes)
    labelled = set(kernel.labels.values())
    recent: dict[str, set[_Result]] = {}
    read = []
    for pc, at in enumerate(kernel.body):
        if pc in labelled:
            recent.clear()
        read.append(
            [each for name in at.reads for each in sorted(recent.get(name, anywhere[name]))]
        )
        for name in at.writes:
            kept = recent.get(name, anywhere[name]) if at.guard else set()
            recent[name] = kept | {at.writes}
    return read


def _lifetimes(kernel: Kernel, read: list[list[_Result]]) -> dict[_Result, tuple[int, int]]:
    """The first and last pc at which each result needs its register."""
    pcs: dict[_Result, list[int]] = {at.writes: [] for at in kernel.body if at.writes}
    live = live_registers(kernel.statements())
    for pc, at in enumerate(kernel.body):
        for result in filter(None, (at.writes, *read[pc])):
            pcs[result].append(pc)
        if at.opcode == "bra" and kernel.target(pc) <= pc:
            carried = set(live[str(at.operands[0])])
            for result, places in pcs.items():
                if not carried.isdisjoint(result):
                    places += kernel.target(pc), pc
    return {result: (min(places), max(places)) for result, places in pcs.items()}


def _number(lifetimes: dict[_Result, tuple[int, int]]) -> dict[_Result, int]:
    """Each takes the register that has been free longest, or else the one that frees first."""
    busy_until = [(-1, number) for number in range(REGISTERS)]
    numbers = {}
    for result in sorted(lifetimes, key=lifetimes.__getitem__):
        end, numbers[result] = busy_until[0]
        heapq.heapreplace(busy_until, (max(end, lifetimes[result][1]), numbers[result]))
    return numbers
