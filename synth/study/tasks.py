"""What each kind of job does. A task holds only values, since it travels to its worker."""

import functools
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import synth
from synth.gpus import Gpu
from synth.leftovers import scratch_folder
from synth.profile.file import load_profile
from synth.study.inputs import Inputs
from synth.study.mirror import inside_mirror
from synth.study.store import Store
from synth.workflow.results import Simulated, Timing, Totals
lazy from synth.external.gpgpusim import GpgpuSim
lazy from synth.external.setups import Setup
lazy from synth.frontend import Toolkit, prepare
lazy from synth.study.judging import OneSidedJudge
lazy from synth.workflow.comparison import simulate_proxy
lazy from synth.workflow.original import Original

PROFILE = "profile.json"

type Values = dict[str, Any]

_cached_profile = functools.lru_cache(4)(load_profile)


@dataclass(frozen=True)
class Program:
    input: Path
    args: tuple[str, ...]
    flags: tuple[str, ...]
    kernels: tuple[str, ...]
    launches: tuple[str, ...]
    inputs: Inputs
    nvcc: Path | None
    compilers: tuple[str, ...]

    @property
    def build_identity(self) -> object:
        return [self.input.name, self.flags, self.inputs.identity, self.compilers]

    @property
    def identity(self) -> object:
        return [self.build_identity, self.args, self.kernels, self.launches]

    @property
    def options(self) -> Values:
        """Those that the API's calls share."""
        names = ("args", "flags", "kernels", "launches", "nvcc")
        return {name: value for name in names if (value := getattr(self, name))}


@dataclass(frozen=True)
class Machine:
    """As JSON, which is much quicker to hash and to send than a `Gpu`."""

    parameters: str

    @staticmethod
    def of(gpu: Gpu) -> Machine:
        return Machine(gpu.model_dump_json())

    @property
    def gpu(self) -> Gpu:
        return Gpu.model_validate_json(self.parameters)


class _Task:
    is_brief: ClassVar[bool] = False

    @property
    def needs(self) -> tuple[str, ...]:
        return ()


@dataclass(frozen=True)
class Profiling(_Task):
    program: Program
    machine: Machine
    keep_data: bool

    @property
    def identity(self) -> object:
        if self.program.input.suffix == ".json":
            return [*self.program.inputs.code.values()]
        return [self.program.identity, self.machine.parameters, self.keep_data]

    def run(self, store: Store, key: str) -> Values:
        program = self.program
        program.inputs.check_unchanged()
        with store.new_files(key) as folder:
            if program.input.suffix == ".json":
                profile = load_profile(Path(shutil.copyfile(program.input, folder / PROFILE)))
            else:
                with inside_mirror(program.inputs):
                    made = synth.profile_program(
                        program.input,
                        folder / PROFILE,
                        gpu=self.machine.gpu,
                        keep_data=self.keep_data,
                        **program.options,
                    )
                profile = made.profile
        classes = sorted({name for kernel in profile.kernels for name in kernel.mix})
        return {
            "compiler": profile.compiler,
            "kernels": len(profile.kernels),
            "launches": profile.launches,
            "thread_instructions": profile.thread_instructions,
            "warp_instructions": profile.warp_instructions,
            "mix": {
                name: sum(each.mix.get(name, 0) for each in profile.kernels) for name in classes
            },
        }


@dataclass(frozen=True)
class Shrinking(_Task):
    profile: str
    machine: Machine
    panel: tuple[Machine, ...]
    options: Values
    """Keyword arguments of `synth.synthesize`."""
    program: Program

    @property
    def identity(self) -> object:
        machines = [each.parameters for each in (self.machine, *self.panel)]
        return [machines, self.options, self.program.compilers]

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.profile,)

    def run(self, store: Store, key: str) -> Values:
        profile, gpu = store.files(self.profile) / PROFILE, self.machine.gpu
        panel = [each.gpu for each in self.panel]
        with store.new_files(key) as folder:
            made = synth.synthesize(
                profile, folder, gpu=gpu, panel=panel, nvcc=self.program.nvcc, **self.options
            )
        return made.model_dump(include={"cut_error", "instruction_reduction", "shortfall"})


@dataclass(frozen=True)
class Building(_Task):
    """nvcc takes longer than many a simulation, so machines of one capability share a build."""

    program: Program
    proxy: str | None
    capability: tuple[int, int]
    machine: Machine
    """Any of that capability."""

    @property
    def identity(self) -> object:
        return [self.proxy or self.program.build_identity, self.capability]

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.proxy,) if self.proxy else ()

    def run(self, store: Store, key: str) -> Values:
        program = self.program
        source, flags = program.input, program.flags
        if self.proxy:
            source, flags = store.files(self.proxy) / "proxy.cu", ()
        else:
            program.inputs.check_unchanged()
        with (
            store.new_files(key) as folder,
            scratch_folder() as scratch,
            inside_mirror(program.inputs),
        ):
            toolkit = Toolkit.find(program.nvcc)
            shutil.copy(prepare(source, self.machine.gpu, toolkit, flags, scratch).path, folder)
        return {}


@dataclass(frozen=True)
class Simulating(_Task):
    program: Program
    proxy: str | None
    build: str | None
    machine: Machine
    skip: bool

    @property
    def identity(self) -> object:
        return [self.proxy or [self.program.identity, self.skip], self.machine.parameters]

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.proxy, self.build)))

    def run(self, store: Store, key: str) -> Values:
        program, gpu = self.program, self.machine.gpu
        input, options = program.input, program.options
        if self.build:
            input, options = next(store.files(self.build).iterdir()), options | {"flags": ()}
        if self.proxy:
            known = Original.load(store.files(self.proxy))
            return _estimated(*simulate_proxy(input, known, gpu, Toolkit.find(program.nvcc), None))
        if not self.build:
            program.inputs.check_unchanged()
        with inside_mirror(program.inputs):
            return _figures(synth.simulate(input, gpu=gpu, skip=self.skip, **options))


@dataclass(frozen=True)
class Judging(_Task):
    """A run on the user's GPGPU-Sim."""

    program: Program
    proxy: str | None
    root: Path
    cuda: Path
    config: Path
    overrides: dict[str, str]
    machine: Machine
    digests: tuple[str, ...]
    """Of the simulator's library, and of the config with the files that it names."""

    @property
    def identity(self) -> object:
        return [self.proxy or self.program.identity, self.overrides, self.digests]

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.proxy,) if self.proxy else ()

    def run(self, store: Store, key: str) -> Values:
        program, setup = self.program, Setup(self.config, self.overrides, self.machine.gpu)
        judge = OneSidedJudge(GpgpuSim.find(self.root, self.cuda), setup, None)
        judge.check_library(self.digests[0])
        log = store.folder / f"{key}.gpgpusim.log"
        if self.proxy:
            raw, estimate, seconds = judge.proxy(store.files(self.proxy), log)
            return _estimated(raw, estimate) | {"simulator_seconds": seconds}
        program.inputs.check_unchanged()
        with inside_mirror(program.inputs):
            run, seconds = judge.original(program.input, program.args, program.flags, log)
        return _figures(run) | {"simulator_seconds": seconds}


@dataclass(frozen=True)
class Predicting(_Task):
    is_brief: ClassVar[bool] = True
    profile: str
    machine: Machine
    model: Any
    bottlenecks: bool

    @property
    def identity(self) -> object:
        return [self.machine.parameters, self.model, self.bottlenecks]

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.profile,)

    def run(self, store: Store, key: str) -> Values:
        profile = _cached_profile(store.files(self.profile) / PROFILE)
        made = synth.predict(
            profile, gpu=self.machine.gpu, model=self.model, sensitivity=self.bottlenecks
        )
        return made.model_dump(include={*Timing.model_fields, "bottleneck", "limit"})


def _figures(run: Totals) -> Values:
    return run.model_dump(include={*Timing.model_fields})


def _estimated(raw: Simulated, estimate: Totals) -> Values:
    own = {"raw_ipc": raw.ipc, "proxy_thread_instructions": raw.thread_instructions}
    return _figures(estimate) | own
