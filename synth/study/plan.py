"""Turns a study's file into jobs. Whatever is wrong with the file is found here."""

import contextlib
import functools
import itertools
import os
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synth.errors import FormatError, SynthError, ToolError
from synth.profile.file import load_profile
from synth.study import tasks
from synth.study.designs import Design, Designs
from synth.study.file import ShrinkTable, Subject, WorkloadTable, load_study
from synth.study.inputs import SOURCE_SUFFIXES, file_digest, find_inputs
from synth.study.jobs import Job, Task
from synth.workflow.choice import Choice
from synth.workflow.study_results import MODELS, Evaluator
lazy from synth.external.gpgpusim import GpgpuSim
lazy from synth.frontend import Toolkit
lazy from synth.frontend.clang import Clang
lazy from synth.workflow import options
lazy from synth.workflow.api import DEFAULT_MAX_ERROR


@dataclass(frozen=True)
class Variant:
    """One way to shrink. Its fields are arguments of `synth.synthesize`."""

    method: Any
    max_error: float
    trip_factor: float | None = None
    speedup: float | None = None

    @property
    def name(self) -> str:
        if self.trip_factor:
            return f"loops, trips / {self.trip_factor:g}"
        if self.speedup:
            return f"all, {self.speedup:g}x"
        return f"{self.method}, {100 * self.max_error:g}%"


@dataclass(frozen=True)
class Workload:
    name: str
    profile: str
    proxies: dict[Variant, str]
    """These and `profile` are the keys of jobs."""


@dataclass(frozen=True)
class Cell:
    """What becomes a row of the results."""

    workload: str
    design: Design
    evaluator: Evaluator
    variant: Variant | None
    job: str


class Plan:
    def __init__(self, path: Path) -> None:
        self.study = study = load_study(path)
        self.title = study.title or path.stem
        self.jobs: dict[str, Job] = {}
        """By key. Each follows those that it needs."""
        self.workloads: list[Workload] = []
        self.cells: list[Cell] = []
        self._folder = path.absolute().parent.resolve()
        evaluators: set[str] = {
            name for each in study.workloads for name in each.evaluators or study.evaluators
        }
        with _at(path):
            self._simulator = self._gpgpusim() if "gpgpusim" in evaluators else None
            self.designs = Designs(study, self._folder, evaluators, self._simulator)
        for number, (table, name) in enumerate(zip(study.workloads, self._names(), strict=True), 1):
            with _at(f"{path}: workloads[{number}]"):
                if any(each.name == name for each in self.workloads):
                    raise FormatError(f"another is named `{name}`; give each a `name`")
                self._add_workload(table, name)

    def _names(self) -> list[str]:
        """A file's stem, with the arguments too where two workloads share it."""
        tables = self.study.workloads
        uses = Counter(stems := [each.name or Path(each.input).stem for each in tables])
        return [
            stem if each.name or uses[stem] == 1 else f"{stem} {shlex.join(each.args)}".strip()
            for each, stem in zip(tables, stems, strict=True)
        ]

    def _gpgpusim(self) -> GpgpuSim:
        table = self.study.gpgpusim
        return GpgpuSim.find(*(each and self._path(each) for each in (table.root, table.cuda)))

    def _path(self, written: str) -> Path:
        # Unlike pathlib's, this leaves alone a `~name` that is no user's.
        return (self._folder / os.path.expanduser(written)).resolve()  # noqa: PTH111

    def _add(self, task: Task, label: str, table: WorkloadTable) -> str:
        job = Job.of(task, label, table.timeout or self.study.timeout)
        return self.jobs.setdefault(job.key, job).key

    def _add_workload(self, table: WorkloadTable, name: str) -> None:
        evaluators = table.evaluators or self.study.evaluators
        subjects = [*(table.subjects or self.study.subjects)]
        if all(each in MODELS for each in evaluators):
            subjects = []
        program = self._program(table, evaluators, subjects)
        if program.input.suffix == ".json" and "original" in subjects:
            if "proxy" not in subjects:
                raise FormatError("a profile has no original to simulate; give the program")
            subjects = ["proxy"]
        home = self.designs.unswept[self.study.gpus[0]].machine
        profiling = tasks.Profiling(program, home, self.study.shrink.keep_data)
        profile = self._add(profiling, f"profile {name}", table)
        proxies = {}
        for variant, arguments in self._variants.items() if "proxy" in subjects else ():
            task = tasks.Shrinking(profile, home, self.designs.panel, arguments, program)
            proxies[variant] = self._add(task, f"shrink {name} [{variant.name}]", table)
        self.workloads.append(Workload(name, profile, proxies))

        simulated: list[Variant | None] = [None] if "original" in subjects else []
        for design, evaluator in itertools.product(self.designs.all, evaluators):
            for each in [None] if evaluator in MODELS else [*simulated, *proxies]:
                what, proxy = (f"{name} [{each.name}]", proxies[each]) if each else (name, None)
                run: Task
                if evaluator in MODELS:
                    bottlenecks = self.study.bottlenecks
                    run = tasks.Predicting(profile, design.machine, evaluator, bottlenecks)
                elif evaluator == "gpgpusim":
                    run = self._judging(program, proxy, design)
                else:
                    build = self._build(program, proxy, design, what, table)
                    run = tasks.Simulating(program, proxy, build, design.machine, table.skip)
                job = self._add(run, f"{evaluator}: {what} on {design.name}", table)
                self.cells.append(Cell(name, design, evaluator, each, job))

    def _build(
        self,
        program: tasks.Program,
        proxy: str | None,
        design: Design,
        what: str,
        table: WorkloadTable,
    ) -> str | None:
        if not proxy and program.input.suffix not in SOURCE_SUFFIXES:
            return None
        task = tasks.Building(program, proxy, design.capability, design.machine)
        return self._add(task, "build {} for sm_{}{}".format(what, *design.capability), table)

    def _judging(self, program: tasks.Program, proxy: str | None, design: Design) -> Task:
        simulator, judged = self._simulator, design.judged
        assert simulator and judged
        digests = self._library_digest, simulator.toolkit.name, judged.config_digest
        where = simulator.root, simulator.cuda, judged.config, judged.overrides
        return tasks.Judging(program, proxy, *where, design.machine, digests)

    @functools.cached_property
    def _library_digest(self) -> str:
        assert self._simulator
        return file_digest(self._simulator.runtime)

    def _program(
        self, table: WorkloadTable, evaluators: list[Evaluator], subjects: list[Subject]
    ) -> tasks.Program:
        input = self._path(table.input)
        if input.is_dir() and (input / tasks.PROFILE).is_file():
            input /= tasks.PROFILE
        is_part = bool(table.kernels or table.launches)
        Choice.of(table.kernels, table.launches).check_skip(table.skip)
        if is_profile := input.suffix == ".json":
            if is_part or table.args or table.flags:
                raise FormatError("a profile takes no `args`, `flags`, `kernels` or `launches`")
            load_profile(input)
        is_judged = "gpgpusim" in evaluators and "original" in subjects
        if is_judged and (is_part or input.suffix == ".toml"):
            raise FormatError(
                'only a whole program can be an original on GPGPU-Sim; use subjects = ["proxy"]'
            )
        inputs = find_inputs(self._folder, input, table.args, table.flags, table.files)
        for each in table.flags:
            if each.endswith(SOURCE_SUFFIXES) and not each.startswith("-"):
                file_digest(self._folder / each)
        nvcc, compilers = None, []
        if not is_profile or "proxy" in subjects:
            nvcc, compilers = self._toolkit.nvcc, [self._toolkit.name]
        if input.suffix not in (".cu", ".json"):
            with contextlib.suppress(ToolError):
                compilers.append(Clang.find().name)
        words = table.args, table.flags, table.kernels, table.launches
        args, flags, kernels, launches = map(tuple, words)
        return tasks.Program(input, args, flags, kernels, launches, inputs, nvcc, tuple(compilers))

    @functools.cached_property
    def _toolkit(self) -> Toolkit:
        """A proxy for GPGPU-Sim must hold the PTX of the nvcc that builds the original for it."""
        if self.study.nvcc:
            return Toolkit.find(self._path(self.study.nvcc))
        return self._simulator.toolkit if self._simulator else Toolkit.find()

    @functools.cached_property
    def _variants(self) -> dict[Variant, dict[str, Any]]:
        table = self.study.shrink
        shared: dict[str, Any] = table.model_dump(include={"match", "all_sms", "target"})
        variants = {each: vars(each) | shared for each in _variants(table)}
        with _at("[shrink]"):
            for arguments in variants.values():
                options.settings(**arguments)
        return variants


def _variants(table: ShrinkTable) -> Iterator[Variant]:
    bounds = table.max_errors or [DEFAULT_MAX_ERROR]
    if table.methods or table.max_errors or not (table.speedups or table.trip_factors):
        yield from itertools.starmap(Variant, itertools.product(table.methods or ["all"], bounds))
    yield from (Variant("all", max(bounds), speedup=each) for each in table.speedups or ())
    yield from (Variant("loops", max(bounds), each) for each in table.trip_factors or ())


@contextlib.contextmanager
def _at(place: object) -> Iterator[None]:
    """Makes an error one of the file's, whatever it would be on the command line."""
    try:
        yield
    except ToolError:
        raise
    except SynthError as error:
        raise FormatError(f"{place}: {error}") from None
