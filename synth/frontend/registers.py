"""Asks ptxas how many registers a kernel takes, which decides its occupancy."""

import functools
import re

from synth.errors import CompileError
from synth.frontend.toolkit import Toolkit
from synth.frontend.tools import run_tool
from synth.leftovers import scratch_folder


@functools.lru_cache(maxsize=256)
def kernel_registers(
    ptx_text: str, name: str, toolkit: Toolkit, max_registers: int | None = None
) -> int:
    """Registers for each thread, on the PTX's own target or the next that this ptxas has."""
    with scratch_folder() as folder:
        source = folder / "module.ptx"
        source.write_text(ptx_text)
        result = run_tool(
            [
                *(toolkit.ptxas, "-v", f"-arch={_architecture(ptx_text, toolkit)}", "-e", name),
                *([f"-maxrregcount={max_registers}"] if max_registers else []),
                *(source, "-o", source.with_suffix(".cubin")),
            ]
        )
    messages = (result.stdout + result.stderr).replace(f"{folder}/", "").strip()
    used = re.search(rf"entry function '{re.escape(name)}'.*?Used (\d+) reg", messages, re.DOTALL)
    if result.returncode or used is None:
        raise CompileError(
            f"the ptxas of {toolkit.name} cannot count the registers of {name}:\n{messages}"
        )
    return int(used[1])


def _architecture(ptx_text: str, toolkit: Toolkit) -> str:
    target = re.search(r"^\s*\.target\s+(sm_(\d+)\w*)", ptx_text, re.MULTILINE)
    if target is None:
        raise CompileError("the PTX has no .target")
    wanted = int(target[2])
    nearest = min((each for each in toolkit.targets if each >= wanted), default=wanted)
    return target[1] if nearest == wanted else f"sm_{nearest}"
