"""The device code that a host registers. None is unpacked or loaded until it is used."""

import functools
import math
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from synth.errors import CaptureError, UnsupportedError
from synth.frontend.fatbin import EmbeddedPtx, extract_ptx
from synth.frontend.recording import Recorder
from synth.frontend.registers import kernel_registers
from synth.frontend.toolkit import Toolkit

# A dataclass evaluates its annotations, which would defeat a lazy import.
if TYPE_CHECKING:
    from synth.emulator.device import LoadedModule

_OUTSIDE_VARIABLE = re.compile(r"^\.extern\s+\.(?:global|const)\b.*?([\w$]+)[\[\]\d]*;", re.M)


@dataclass
class Unit:
    """One translation unit, or all of those that were linked as relocatable device code."""

    fatbins: list[bytes]
    loaded: dict[EmbeddedPtx, LoadedModule] = field(default_factory=dict)

    @functools.cached_property
    def _ptx(self) -> list[EmbeddedPtx]:
        return [ptx for fatbin in self.fatbins if (ptx := extract_ptx(fatbin))]

    def defining(self, name: str) -> EmbeddedPtx:
        definition = re.compile(
            rf"^(?!\.extern).*\.(?:entry|global|const)\b.*\s{re.escape(name)}(?![\w$])", re.M
        )
        for ptx in self._ptx:
            if len(self.fatbins) == 1 or definition.search(ptx.text):
                return ptx
        raise CaptureError(
            f"the program holds no PTX for {name}; build it with `synth cc` in place of nvcc"
        )

    def module(self, ptx: EmbeddedPtx, device: Recorder) -> LoadedModule:
        if ptx not in self.loaded:
            if outside := _OUTSIDE_VARIABLE.search(ptx.text):
                raise UnsupportedError(
                    f"the device variable {outside[1]} is defined in another file, "
                    "and device code is not linked across files"
                )
            self.loaded[ptx] = device.load(ptx.text)
        return self.loaded[ptx]


@dataclass
class Kernel:
    unit: Unit
    name: str
    max_dynamic_shared_bytes: int | None = None
    shared_carveout_percent: int = -1

    @functools.cached_property
    def ptx(self) -> EmbeddedPtx:
        return self.unit.defining(self.name)

    @property
    def launch_bound(self) -> int | None:
        """The most threads that __launch_bounds__ allows it."""
        heading = rf"\.entry\s+{re.escape(self.name)}\s*\([^{{]*\.maxntid\s+([\d, ]+)"
        bound = re.search(heading, self.ptx.text)
        return math.prod(map(int, bound[1].split(","))) if bound else None

    def module(self, device: Recorder) -> LoadedModule:
        return self.unit.module(self.ptx, device)

    def registers(self, toolkit: Toolkit) -> int:
        return kernel_registers(self.ptx.text, self.name, toolkit, self.ptx.max_registers)


@dataclass(frozen=True)
class Variable:
    unit: Unit
    name: str
    size: int

    def address(self, device: Recorder) -> int:
        return self.unit.module(self.unit.defining(self.name), device).symbols[self.name].address
