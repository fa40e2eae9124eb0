"""GPGPU-Sim's figures as data, and the same runs on the built-in simulator."""

import argparse
import contextlib
import csv
import dataclasses
import functools
import hashlib
import os
import shlex
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal, TextIO

from pydantic import BaseModel, BeforeValidator

from synth.emulator.device import Device, Launch, LoadedModule
from synth.frontend import Recording, Toolkit, prepare
from synth.gpus import Gpu, load_gpu, parse_settings
from synth.timing import LaunchTiming, Simulator
from synth.workflow.running import Invocation, run_program

_ROOT = Path(__file__).resolve().parents[1]
FOLDER = _ROOT / "benchmarks" / "reference"
_TABLE = FOLDER / "gpgpusim.csv"
_SOURCES = {"bundled": _ROOT / "workloads", "mechanisms": _ROOT / "benchmarks"}

type Group = Literal["tuned", "set_aside", "other_gpu", "short", "large", "design", "mechanism"]
type Figure[T] = Annotated[T | None, BeforeValidator(lambda cell: None if cell == "" else cell)]


class Reference(BaseModel):
    """One row of the table. `reference/README.md` explains the columns."""

    group: Group
    suite: str
    workload: str
    macros: str = ""
    arguments: str = ""
    gpu: str = "rtx2060"
    changes: str = ""
    nvcc: str = ""
    ptx_sha256: str = ""
    registers: str = ""
    launches: Figure[int] = None
    cycles: Figure[int] = None
    thread_instructions: Figure[int] = None
    warp_instructions: Figure[int] = None
    l1_accesses: Figure[int] = None
    l1_misses: Figure[int] = None
    l2_accesses: Figure[int] = None
    l2_misses: Figure[int] = None
    dram_reads: Figure[int] = None
    dram_writes: Figure[int] = None
    cpu_seconds: Figure[float] = None

    @property
    def name(self) -> str:
        what = self.arguments if self.suite == "mechanisms" else self.workload
        return " ".join(filter(None, [what, self.gpu * (self.gpu != "rtx2060"), self.changes]))

    @property
    def args(self) -> list[str]:
        return shlex.split(self.arguments)

    @property
    def machine(self) -> Gpu:
        return load_gpu(self.gpu).changed(parse_settings(self.changes.split()))

    @property
    def source(self) -> Path | None:
        """Only our own programs have one."""
        return _SOURCES[self.suite] / f"{self.workload}.cu" if self.suite in _SOURCES else None

    @property
    def flags(self) -> list[str]:
        return [f"-D{macro}" for macro in self.macros.split()]

    @property
    def stored_ptx(self) -> Path:
        return FOLDER / "ptx" / f"{self.workload}.ptx"


def read_references() -> list[Reference]:
    with _TABLE.open(newline="") as file:
        return [Reference.model_validate(row) for row in csv.DictReader(file)]


def write_references(references: Iterable[Reference]) -> None:
    write_csv(_TABLE, [each.model_dump() for each in references])


def write_csv(path: Path, rows: list[dict[str, object]]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def update_csv(path: Path, key: dict[str, str], figures: dict[str, object]) -> None:
    """Prints a row and stores it in place of any with its key, so that a long run can be split."""
    row = key | {k: round(v, 4) if isinstance(v, float) else v for k, v in figures.items()}
    earlier = csv.DictReader(path.read_text().splitlines() if path.exists() else ())
    rows = {tuple(each[name] for name in key): each for each in [*earlier, row]}
    write_csv(path, list(rows.values()))
    print(*row.values(), flush=True)


def chooser(description: str | None) -> argparse.ArgumentParser:
    """The options by which a command chooses rows."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help="only these workloads or microbenchmarks")
    parser.add_argument("--group", action="append", choices=Group.__value__.__args__)
    parser.add_argument("--programs", type=Path, help="the folder of built outside programs")
    return parser


def is_chosen(reference: Reference, options: argparse.Namespace) -> bool:
    return (
        (not options.names or reference.name.split()[0] in options.names)
        and (not options.group or reference.group in options.group)
        and bool(reference.source or options.programs)
    )


def digest(ptx: Iterable[str]) -> str:
    return hashlib.sha256("".join(ptx).encode()).hexdigest()[:16]


class AsMeasured(Device):
    """Runs a reference's kernels with its PTX and its registers, whatever built the host."""

    def __init__(self, reference: Reference, engine: Simulator, output: TextIO) -> None:
        super().__init__(engine.gpu, engine, output=output)
        self._stored = reference.source and reference.stored_ptx.read_text()
        pairs = (each.split("=") for each in reference.registers.split())
        self._registers = {kernel: int(count) for kernel, count in pairs}
        self.modules: list[str] = []

    def load(self, ptx: str) -> LoadedModule:
        self.modules.append(self._stored or ptx)
        return super().load(self.modules[-1])

    def launch(self, launch: Launch) -> None:
        registers = self._registers[launch.program.kernel.name]
        super().launch(dataclasses.replace(launch, registers=registers))


@functools.cache
def _builds() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="synth-")


@functools.cache
def _built(source: Path, flags: tuple[str, ...]) -> Path:
    return prepare(source, load_gpu(), Toolkit.find(), flags, Path(_builds().name)).path


@contextlib.contextmanager
def recorded(reference: Reference, program: Path, folder: Path | None) -> Iterator[Recording]:
    """Runs the host once. File arguments are relative to `folder`."""
    with Path(os.devnull).open("w") as nowhere, contextlib.chdir(folder or "."):
        invocation = Invocation(program, reference.args, (), Toolkit.find(), nowhere)
        with run_program(invocation, reference.machine, None) as finished:
            yield finished.recording


@contextlib.contextmanager
def replayer(
    reference: Reference, programs: Path | None
) -> Iterator[Callable[[int], list[LaunchTiming]]]:
    """Gives a function that simulates the reference on so many threads, from reading its PTX on."""
    if reference.source:
        program = _built(reference.source, tuple(reference.flags))
    else:
        assert programs
        program = programs.resolve() / reference.workload

    def replay(threads: int) -> list[LaunchTiming]:
        simulator = Simulator(reference.machine, threads=threads)
        device = AsMeasured(reference, simulator, nowhere)
        recording.replay(device)
        if digest(device.modules) != reference.ptx_sha256:
            raise SystemExit(f"{reference.name}: its PTX is not that of nvcc {reference.nvcc}")
        return simulator.launches

    with recorded(reference, program, programs) as recording, Path(os.devnull).open("w") as nowhere:
        yield replay
