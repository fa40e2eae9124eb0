"""Puts a module's variables in device memory, and its kernels within reach of a launch."""

import re

import numpy as np

from synth.emulator.memory import Allocation, Memory
from synth.emulator.program import Program, immediate_bits
from synth.errors import PtxError
from synth.ptx.link import link
from synth.ptx.module import Module
from synth.ptx.parser import parse_number
from synth.ptx.syntax import Variable
from synth.ptx.types import STORAGE_BITS, TYPES, U64

# A symbol's address, perhaps masked to one of its bytes: `0xFF00(generic(table)+8)`.
_REFERENCE = re.compile(
    r"(?:(?P<mask>0x[0-9A-F]+)\()?(?:generic\()?(?P<name>[A-Za-z_$][\w$]*)\)?"
    r"(?:\s*\+\s*(?P<offset>-?\d+))?\)?"
)


class LoadedModule:
    def __init__(self, text: str, memory: Memory) -> None:
        self.text = text
        self.ptx = Module(text)
        self.kernel_names = self.ptx.kernel_names
        stored = [each for each in self.ptx.variables.values() if each.space != "shared"]
        self.symbols: dict[str, Allocation] = {
            each.name: memory.allocate(each.size, each.name) for each in stored
        }
        self._programs: dict[str, Program] = {}
        for variable in stored:
            data = self._initial_bytes(variable)
            memory.view(self.symbols[variable.name].address, data.size)[:] = data

    def program(self, name: str) -> Program:
        if name not in self._programs:
            self._programs[name] = Program(link(self.ptx, name), self.symbols)
            self._programs[name].module = self
        return self._programs[name]

    def _initial_bytes(self, variable: Variable) -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
        items = [each.strip("{} \t\r\n") for each in variable.initializer.split(",")]
        bits, problem = STORAGE_BITS[variable.element], f"the initial value of {variable.name}"
        try:
            values = {each: self._initial_value(each, variable) for each in set(items) if each}
        except ValueError, LookupError, ZeroDivisionError:
            raise PtxError(f"cannot read {problem}") from None
        numbers = [values[each] % (1 << bits) for each in items if each]
        data = np.array(numbers, f"<u{max(bits // 8, 1)}").view(np.uint8)
        has_rows = variable.initializer.count("{") > 1
        if data.size > variable.size or (has_rows and data.size < variable.size):
            raise PtxError(f"{problem} has {data.size:,} bytes, not {variable.size:,}")
        return data

    def _initial_value(self, text: str, variable: Variable) -> int:
        reference = _REFERENCE.fullmatch(text)
        if not reference:
            return immediate_bits(parse_number(text), TYPES.get(variable.element, U64))
        name, mask = reference["name"], int(reference["mask"] or "-1", 0)
        in_memory = name in self.symbols
        address = self.symbols[name].address if in_memory else self.ptx.function_address(name)
        return (address + int(reference["offset"] or 0) & mask) // (mask & -mask)
