"""A kernel as the inline PTX of `proxy.cu`."""

from dataclasses import dataclass, replace
from functools import cached_property

from synth.proxy.emit.symbols import Symbols
from synth.ptx.kernel import Kernel
from synth.ptx.syntax import Address, Group, Instruction, Label, Operand, Scalar, Sym, Variable

_DYNAMIC_SHARED = "proxy_dynamic_shared"


@dataclass(frozen=True)
class CudaKernel:
    kernel: Kernel
    symbols: Symbols
    bounds: tuple[int, int] | None = None
    """Threads and blocks for `__launch_bounds__`, which lowers its registers."""
    ballast: int = 0
    """Values that code which never runs keeps live, which raises its registers."""

    @cached_property
    def variables(self) -> list[Variable]:
        """Those that the kernel declares for itself."""
        return [
            replace(each, name=self._places[each.name].name)
            for each in self.kernel.variables
            if each.space in ("shared", "local") and each.size
        ]

    @cached_property
    def has_dynamic_shared(self) -> bool:
        return Sym(_DYNAMIC_SHARED) in self._places.values()

    @cached_property
    def registers(self) -> dict[int, list[str]]:
        """By width, those that are used."""
        used = {name for at in self.kernel.body for name in (*at.reads, *at.writes)}
        by_width: dict[int, list[str]] = {}
        for name, bits in self.kernel.registers.items():
            if name in used:
                by_width.setdefault(bits, []).append(name)
        return dict(sorted(by_width.items()))

    @cached_property
    def statements(self) -> list[Instruction | Label]:
        """Without the last `ret`, which nvcc adds, unless the ballast is to follow it."""
        labels = {f"L{pc}": pc for pc in self.kernel.labels.values()}
        body = tuple(map(self._renamed, self.kernel.body))
        statements = replace(self.kernel, body=body, labels=labels).statements()
        if not self.ballast and str(statements[-1]) in ("ret;", "ret.uni;"):
            statements.pop()
        return statements

    @cached_property
    def _places(self) -> dict[str, Sym]:
        """Variables take names of ours, so that none clashes with a name in the host's headers."""
        places = {
            each.name: Sym(f"{self.kernel.name}_param_0", each.offset)
            for each in self.kernel.params
        }
        for index, each in enumerate(self.kernel.variables):
            if each.space == "const":
                places[each.name] = Sym(self.symbols.constants[each.name].name)
            else:
                name = f"proxy_{each.space}_{index}" if each.size else _DYNAMIC_SHARED
                places[each.name] = Sym(name)
        return places

    def _renamed(self, at: Instruction) -> Instruction:
        if at.opcode == "bra":
            return replace(at, operands=(Sym(f"L{self.kernel.labels[str(at.operands[0])]}"),))
        return replace(at, operands=tuple(map(self._operand, at.operands)))

    def _operand(self, operand: Operand) -> Operand:
        match operand:
            case Address(Sym() as base, offset):
                place = self._places[base.name]
                return Address(Sym(place.name), place.offset + base.offset + offset)
            case Address():
                return operand
            case Group():
                return replace(operand, items=tuple(map(self._scalar, operand.items)))
        return self._scalar(operand)

    def _scalar(self, scalar: Scalar) -> Scalar:
        if not isinstance(scalar, Sym):
            return scalar
        place = self._places[scalar.name]
        return Sym(place.name, place.offset + scalar.offset)
