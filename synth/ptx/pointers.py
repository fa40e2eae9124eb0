"""Which parameters the address of each global access is computed from."""

from synth.ptx.dataflow import address_register
from synth.ptx.kernel import Kernel
from synth.ptx.syntax import Instruction, Sym

_ELSEWHERE = -1
"""Stands for a pointer that is loaded, named or put together from halves."""

_MAX_ORIGINS = 16


def pointer_origins(kernel: Kernel) -> dict[int, frozenset[int]]:
    """For each access that takes its pointer from a parameter, the offsets of all that may be it.

    PTX does not tell a pointer from a 64-bit size, but the values in a launch do.
    """
    origins: dict[str, frozenset[int]] = {}
    readers: dict[str, list[Instruction]] = {}
    for at in kernel.body:
        for name in at.reads:
            readers.setdefault(name, []).append(at)
    pending = list(reversed(kernel.body))
    while pending:
        at = pending.pop()
        for index, name in enumerate(at.writes):
            bits, known = kernel.registers.get(name, 1), origins.get(name, frozenset())
            if bits > 1 and len(known) <= _MAX_ORIGINS:
                origins[name] = known | _origins(kernel, at, index, bits, origins)
                if origins[name] != known and name in readers:
                    pending += (each for each in readers[name] if not each.space)
    by_access = {
        pc: origins.get(address_register(at) or "", frozenset())
        for pc, at in enumerate(kernel.body)
        if at.space in ("global", "generic")
    }
    return {
        pc: found
        for pc, found in by_access.items()
        if 0 < len(found) <= _MAX_ORIGINS and _ELSEWHERE not in found
    }


def _origins(
    kernel: Kernel, at: Instruction, index: int, bits: int, known: dict[str, frozenset[int]]
) -> set[int]:
    if at.space and at.types[-1].bits < 64:
        return set()
    if at.reads_parameter and at.address and len(at.writes) == len(at.destinations):
        return {kernel.symbols[str(at.address.base)].offset + at.address.offset + 8 * index}
    packs = at.opcode == "mov" and len(at.sources) > 1 and bits == 64
    if at.space or packs or any(isinstance(each, Sym) for each in at.sources):
        return {_ELSEWHERE}
    found = {origin for name in at.reads for origin in known.get(name, ())}
    # What is scaled or widened is an index, so a loaded value there is no second pointer.
    is_index = at.opcode in ("mul", "shl") or (at.opcode == "cvt" and at.types[-1].bits < 64)
    return found - {_ELSEWHERE} if is_index else found
