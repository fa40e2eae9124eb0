"""What a fuzzer is, and how one of its cases can end."""

import importlib
import io
import json
import warnings
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from random import Random

from rich.console import RenderableType

from synth.errors import SynthError
from synth.report.terminal import as_text
from synth.workflow.results import Result

KINDS = ("kernels", "ptx", "configs", "machines", "logs", "stats", "profiles", "manifests")
KINDS += ("launches", "studies", "interruptions")


class Outcome(Enum):
    ACCEPTED = "accepted"
    REFUSED = "refused"
    FAULT = "faults"


class Fuzzer:
    """Each kind's module has a subclass named `Cases`."""

    cases = 1
    """How many one seed makes."""
    hang_seconds = 20
    """The CPU time after which a seed is taken to hang."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(self, random: Random) -> None:
        """Raises a SynthError if the input is refused. Any other exception is a fault."""
        raise NotImplementedError

    def write(self, name: str, contents: str | bytes) -> Path:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(contents, str)
        path.write_bytes(contents.encode(errors="surrogateescape") if is_text else contents)
        return path


class Enough(BaseException):
    """The input is valid, and asks for a longer run than a fuzzer has time for."""


def allowance(calls: int) -> Callable[..., None]:
    """A progress callback that ends the case. A run that stops calling it is a hang."""
    remaining = iter(range(calls))

    def progress(*_: object) -> None:
        if next(remaining, None) is None:
            raise Enough

    return progress


def present(result: Result, view: RenderableType) -> None:
    """As the command line does, with `--json` and without."""
    json.dumps(result.model_dump(), default=str, allow_nan=False)
    as_text(view, io.StringIO())


def fuzzer_of(kind: str, scratch: Path) -> Fuzzer:
    # A mutated path may have `..` in it, and must stay in the scratch folder.
    (folder := scratch.absolute() / "a/b/c").mkdir(parents=True, exist_ok=True)
    return importlib.import_module(f"benchmarks.fuzz.{kind}").Cases(folder)


def run_case(fuzzer: Fuzzer, seed: int) -> Outcome:
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            fuzzer.run(Random(seed))
    except SynthError:
        return Outcome.REFUSED
    except Enough:
        pass
    return Outcome.ACCEPTED
