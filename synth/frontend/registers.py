"""Asks ptxas how many registers a kernel takes, which decides its occupancy."""

import functools
import re

from synth.errors import CompileError
from synth.frontend.toolkit import Toolkit
from synth.frontend.tools import run_tool
from synth.leftovers import scratch_folder

_ASKED_ALONE, _MOST_TAKEN_ALONG = 4, 128


def kernel_registers(
    ptx_text: str, name: str, toolkit: Toolkit, max_registers: int | None = None
) -> int:
    """Registers for each thread, on the PTX's own target or the next that this ptxas has."""
    return _counter(ptx_text, toolkit, max_registers).registers(name)


class _Counter:
    """ptxas reads the whole module on each run, so a run for every kernel would be quadratic.

    The more kernels have been asked for, the more of the others a run takes along.
    """

    def __init__(self, ptx_text: str, toolkit: Toolkit, max_registers: int | None) -> None:
        self._text, self._toolkit = ptx_text, toolkit
        self._flags = [f"-arch={_architecture(ptx_text, toolkit)}"]
        self._flags += [f"-maxrregcount={max_registers}"] if max_registers else []
        self._names = re.findall(r"\.entry\s+([\w$]+)", ptx_text)
        self._asked: set[str] = set()
        self._counts: dict[str, int] = {}

    def registers(self, name: str) -> int:
        if name not in self._counts and len(self._asked) >= _ASKED_ALONE:
            others = [each for each in self._names if each not in self._counts and each != name]
            self._run([name, *others[: min(len(self._asked), _MOST_TAKEN_ALONG)]])
        # Another kernel may be what ptxas refused.
        if name not in self._counts and (messages := self._run([name])) is not None:
            raise CompileError(
                f"the ptxas of {self._toolkit.name} cannot count the registers of {name}:\n"
                f"{messages}"
            )
        self._asked.add(name)
        return self._counts[name]

    def _run(self, names: list[str]) -> str | None:
        """What ptxas said, if it failed."""
        with scratch_folder() as folder:
            source = folder / "module.ptx"
            source.write_text(self._text)
            entries = (f"--entry={name}" for name in names)
            files = source, "-o", source.with_suffix(".cubin")
            result = run_tool([self._toolkit.ptxas, "-v", *self._flags, *entries, *files])
        messages = (result.stdout + result.stderr).replace(f"{folder}/", "").strip()
        used = dict(re.findall(r"entry function '([^']+)'.*?Used (\d+) reg", messages, re.DOTALL))
        if result.returncode or names[0] not in used:
            return messages
        self._counts |= {name: int(count) for name, count in used.items()}
        return None


_counter = functools.lru_cache(maxsize=64)(_Counter)


def _architecture(ptx_text: str, toolkit: Toolkit) -> str:
    target = re.search(r"^\s*\.target\s+(sm_(\d+)\w*)", ptx_text, re.MULTILINE)
    if target is None:
        raise CompileError("the PTX has no .target")
    wanted = int(target[2])
    nearest = min((each for each in toolkit.targets if each >= wanted), default=wanted)
    return target[1] if nearest == wanted else f"sm_{nearest}"
