"""The device code that a host registers. None is unpacked or loaded until it is used."""

import functools
import math
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from synth.errors import CaptureError, UnsupportedError
from synth.frontend.cudart.linking import linked
from synth.frontend.fatbin import EmbeddedPtx, extract_ptx
from synth.frontend.recording import Recorder
from synth.frontend.registers import kernel_registers
from synth.frontend.toolkit import Toolkit

# A dataclass evaluates its annotations, which would defeat a lazy import.
if TYPE_CHECKING:
    from synth.emulator.device import LoadedModule

TEXTURE_REFERENCE_BYTES = 80
"""The size of a textureReference in our header."""
TEXTURE_SPACE = 2
"""How that header registers one: as a variable whose space is not global (0) or constant (1)."""

_TEXTURE = re.compile(r"\.global\s+\.texref\s+([\w$]+);")
_OUTSIDE_VARIABLE = re.compile(r"^\.extern\s+\.(?:global|const)\b.*?([\w$]+)[\[\]\d]*;", re.M)


@dataclass
class Unit:
    """One translation unit, or all of those that were linked as relocatable device code."""

    fatbins: list[bytes]
    loaded: dict[EmbeddedPtx, LoadedModule] = field(default_factory=dict)
    textures: dict[str, int] = field(default_factory=dict)
    """The host's address of each texture reference, by its name in C++, such as "::image"."""
    has_managed_variables: bool = False

    @functools.cached_property
    def _ptx(self) -> list[EmbeddedPtx]:
        return linked([ptx for fatbin in self.fatbins if (ptx := extract_ptx(fatbin))])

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

    def texture_named(self, symbol: str) -> int:
        """The host's address of the reference that has this name in the PTX."""
        for name, reference in self.textures.items():
            parts = name.removeprefix("::").split("::")
            scopes = "".join(
                r"\d+_GLOBAL__N_\w+" if "ANON_NAMESPACE" in part else f"{len(part)}{part}"
                for part in parts
            )
            if parts == [symbol] or re.fullmatch(rf"_ZN(\d+_INTERNAL_\w+)?{scopes}E", symbol):
                return reference
        raise UnsupportedError(f"the texture {symbol} is not one that the host registered")

    def module(self, ptx: EmbeddedPtx, device: Recorder) -> LoadedModule:
        if ptx not in self.loaded:
            if outside := _OUTSIDE_VARIABLE.search(ptx.text):
                raise UnsupportedError(
                    f"the device variable {outside[1]} is defined in a file that holds no PTX; "
                    "build that with `synth cc` too"
                )
            self.loaded[ptx] = device.load(self.text(ptx))
        return self.loaded[ptx]

    def text(self, ptx: EmbeddedPtx) -> str:
        """With each of our header's textures as a constant variable, which its handle addresses."""
        variable = rf".const .align 8 .b8 \1[{TEXTURE_REFERENCE_BYTES}];"
        return _TEXTURE.sub(variable, ptx.text) if self.textures else ptx.text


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

    @functools.cached_property
    def textures(self) -> dict[str, int]:
        """The host's address of each reference in its module, by its name there."""
        symbols = _TEXTURE.findall(self.ptx.text) if self.unit.textures else []
        return {symbol: self.unit.texture_named(symbol) for symbol in symbols}

    def module(self, device: Recorder) -> LoadedModule:
        return self.unit.module(self.ptx, device)

    def registers(self, toolkit: Toolkit) -> int:
        return kernel_registers(
            self.unit.text(self.ptx), self.name, toolkit, self.ptx.max_registers
        )


@dataclass(frozen=True)
class Variable:
    unit: Unit
    name: str
    size: int

    def address(self, device: Recorder) -> int:
        return self.unit.module(self.unit.defining(self.name), device).symbols[self.name].address
