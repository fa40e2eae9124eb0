"""The constant variables and the parameters that a proxy's kernels have in common."""

from dataclasses import replace

from synth.proxy.script import Run, Script, Upload
from synth.ptx.syntax import Variable

WIDEST_ACCESS = 32


def round_up(size: int, align: int) -> int:
    return -(-size // align) * align


class Symbols:
    """Every kernel takes one structure of `param_bytes`, so that one routine launches them all."""

    def __init__(self, script: Script) -> None:
        sizes = [len(step.params) for step in script.every_step if isinstance(step, Run)]
        sizes += [kernel.param_bytes for kernel in script.kernels]
        self.param_bytes = round_up(max([1, *sizes]), WIDEST_ACCESS)
        self.constants: dict[str, Variable] = {}
        """By the script's name for it, each with a name of ours and an offset among the rest."""
        self.constant_bytes = 0
        for index, (name, variable) in enumerate(_constants(script).items()):
            offset = round_up(self.constant_bytes, variable.align)
            self.constants[name] = replace(variable, name=f"proxy_constant_{index}", offset=offset)
            self.constant_bytes = offset + variable.size
        self.constant_bytes = round_up(max(self.constant_bytes, 1), WIDEST_ACCESS)


def _constants(script: Script) -> dict[str, Variable]:
    named = [each for kernel in script.kernels for each in kernel.variables]
    uploaded = [
        Variable(step.place.symbol, "const", step.place.offset + step.table.size, 1)
        for step in script.every_step
        if isinstance(step, Upload) and step.place.symbol
    ]
    found: dict[str, Variable] = {}
    for variable in (*named, *uploaded):
        if variable.space == "const":
            known = found.get(variable.name, variable)
            size, align = max(known.size, variable.size, 1), max(known.align, variable.align)
            found[variable.name] = replace(known, size=size, align=align)
    return found
