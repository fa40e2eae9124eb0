"""The calls that make a proxy: profile, synthesize and shrink.

`input` is a `.cu`, `.c` or `.cpp` program or a built one, whose own arguments are `args`; or a
launch file, a `KernelLaunch` or a list of those. `kernels` and `launches` choose a part of it.
`flags` go to its compiler, and `nvcc` chooses another than the wheel's. It prints to `stdout`,
a real file, which by default is ours. Failures raise a `SynthError` and leave earlier
output whole. `panel` holds more machines on which the search checks each cut.
"""

import contextlib
import functools
import gc
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from synth.frontend import Toolkit
from synth.gpus import Gpu
from synth.leftovers import scratch_folder
from synth.profile.file import load_profile, profile_text
from synth.profile.profiler import Profiler
from synth.profile.schema import Profile
from synth.proxy.emit import register_counter
from synth.proxy.manifest import Manifest, Match, Method
from synth.proxy.synthesis import Settings, synthesize_files
from synth.ptx.portable import Target
from synth.workflow import options
from synth.workflow.choice import Census, Choice, Indices
from synth.workflow.comparison import compare, simulate_proxy
from synth.workflow.kernel_names import is_named
from synth.workflow.machines import machine_of
from synth.workflow.options import Input, StrPath
from synth.workflow.original import Original
from synth.workflow.parts import PartProfiler, Timer
from synth.workflow.progress import OnProgress, stage
from synth.workflow.results import Profiled, Scored, Simulated, Synthesized
from synth.workflow.running import Finished, Invocation, replay, run_program
from synth.workflow.tally import Latency, Tally
from synth.writing import write_whole

DEFAULT_GPU = options.DEFAULT_GPU
DEFAULT_MAX_ERROR = 0.02

_MOST_BYTES_HELD_TWICE = 128 << 20


def profile(
    input: Input,
    output: StrPath | None = None,
    *,
    args: Sequence[str] = (),
    gpu: StrPath | Gpu = DEFAULT_GPU,
    kernels: str | Iterable[str] | None = None,
    launches: Indices | None = None,
    keep_data: bool = False,
    flags: Sequence[str] = (),
    nvcc: StrPath | None = None,
    stdout: TextIO | None = None,
    on_progress: OnProgress | None = None,
) -> Profiled:
    """Runs the program on the emulator, and writes its profile to `output` if that is given."""
    path, choice = Path(output) if output else None, Choice.of(kernels, launches)
    invocation = options.invocation(input, args, flags, nvcc, stdout)
    if path:
        options.check_file(path, invocation.input)
    with _profiled(invocation, machine_of(gpu), choice, keep_data, on_progress) as run:
        made = run.profile
        if path:
            write_whole({path: profile_text(made)})
    return Profiled(
        profile=made,
        path=path,
        launches=made.launches,
        thread_instructions=made.thread_instructions,
        warp_instructions=made.warp_instructions,
        notes=run.notes,
    )


def synthesize(
    profile: StrPath | Profile,
    output: StrPath,
    *,
    gpu: StrPath | Gpu = DEFAULT_GPU,
    method: Method | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    trip_factor: float | None = None,
    speedup: float | None = None,
    match: Match = "estimate",
    all_sms: bool = False,
    target: Target = "stock",
    panel: Sequence[StrPath | Gpu] = (),
    nvcc: StrPath | None = None,
    on_progress: OnProgress | None = None,
) -> Synthesized:
    """Writes a proxy to the folder `output`, from the profile alone."""
    settings = options.settings(
        method, max_error, trip_factor, speedup, match, all_sms, target, panel
    )
    folder = Path(output)
    options.check_folder(folder)
    loaded = profile if isinstance(profile, Profile) else load_profile(Path(profile))
    manifest, files = _proxy(loaded, machine_of(gpu), settings, options.toolkit(nvcc), on_progress)
    _write(folder, files)
    why = manifest.shortfall(manifest.cut_error, manifest.instruction_reduction)
    return Synthesized(
        folder=folder,
        cut_error=manifest.cut_error,
        instruction_reduction=manifest.instruction_reduction,
        met=why is None,
        shortfall=why,
        manifest=manifest,
    )


def shrink(
    input: Input,
    output: StrPath,
    *,
    args: Sequence[str] = (),
    gpu: StrPath | Gpu = DEFAULT_GPU,
    method: Method | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    trip_factor: float | None = None,
    speedup: float | None = None,
    match: Match = "estimate",
    all_sms: bool = False,
    target: Target = "stock",
    panel: Sequence[StrPath | Gpu] = (),
    kernels: str | Iterable[str] | None = None,
    launches: Indices | None = None,
    keep_data: bool = False,
    skip: bool = False,
    flags: Sequence[str] = (),
    nvcc: StrPath | None = None,
    stdout: TextIO | None = None,
    on_progress: OnProgress | None = None,
) -> Scored:
    """Writes the program's profile and a proxy to the folder `output`, and scores the proxy."""
    settings = options.settings(
        method, max_error, trip_factor, speedup, match, all_sms, target, panel
    )
    folder = Path(output)
    options.check_folder(folder)
    choice = Choice.of(kernels, launches)
    choice.check_skip(skip)
    machine, invocation = machine_of(gpu), options.invocation(input, args, flags, nvcc, stdout)
    with (
        _profiled(invocation, machine, choice, keep_data, on_progress) as run,
        _simulating(run, machine, skip, on_progress) as original,
        scratch_folder() as scratch,
    ):
        made = run.profile
        manifest, files = _proxy(made, machine, settings, invocation.toolkit, on_progress)
        # The search's cycles of references hold a copy of the proxy's buffers.
        gc.collect()
        source = scratch / "proxy.cu"
        write_whole({source: files[source.name]})
        measured = simulate_proxy(
            source, Original.of(manifest, made), machine, invocation.toolkit, on_progress
        )
        scored = compare(original.result(), *measured, manifest, folder)
    _write(folder, files)
    return scored


def _write(folder: Path, files: dict[str, str]) -> None:
    """A report that is there would describe an earlier proxy."""
    write_whole({folder / name: text for name, text in files.items()})
    (folder / options.REPORT_NAME).unlink(missing_ok=True)


@dataclass(frozen=True)
class _Run:
    profile: Profile
    finished: Finished
    census: Census
    symbols: set[str]
    """Those of the chosen kernels."""

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.finished.notes, *self.census.note(self.profile.launches))


@contextlib.contextmanager
def _profiled(
    invocation: Invocation,
    gpu: Gpu,
    choice: Choice,
    keep_data: bool,
    on_progress: OnProgress | None,
) -> Iterator[_Run]:
    @functools.cache
    def is_named_exactly(symbol: str) -> bool:
        return not choice.kernels or any(is_named(symbol, name) for name in choice.kernels)

    def profiler() -> Profiler:
        return Profiler(stage(on_progress, "Profiling"), keep_data)

    engine = PartProfiler(choice, is_named_exactly, profiler())
    with run_program(invocation, gpu, engine) as finished:
        symbols = choice.symbols(census := engine.census)
        # What a part of a name means is known only at the end.
        if not all(map(is_named_exactly, symbols)):
            engine = PartProfiler(choice, symbols.__contains__, profiler())
            replay(finished.recording, gpu, engine, census.last_of(symbols))
        name = choice.label(finished.name)
        made = engine.profiler.profile(name, invocation.args, finished.compiler, gpu.name)
        del engine
        yield _Run(made, finished, census, symbols)


def _proxy(
    profile: Profile, gpu: Gpu, settings: Settings, toolkit: Toolkit, on_progress: OnProgress | None
) -> tuple[Manifest, dict[str, str]]:
    progress = stage(on_progress, "Searching")
    count_registers = register_counter(toolkit, gpu)
    manifest, files = synthesize_files(profile, gpu, settings, count_registers, progress)
    return manifest, files | {"profile.json": profile_text(profile)}


@contextlib.contextmanager
def _simulating(
    run: _Run, gpu: Gpu, skip: bool, on_progress: OnProgress | None
) -> Iterator[Future[Simulated]]:
    """Simulates the original on another core, while the search goes on without it.

    Each holds its own copy of the buffers, so if those are large they take turns.
    """
    choice = run.census.choice
    total = None if choice and not skip else run.profile.thread_instructions
    advance, abandoned = stage(on_progress, "Simulating the original", total), threading.Event()

    def progress(instructions: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        advance(instructions)

    def simulate() -> Simulated:
        tally = Tally(Latency(gpu.launch_latency_cycles))
        timer = Timer(
            gpu, choice, run.symbols.__contains__, skip, lambda _, each: tally.add(each), progress
        )
        replay(run.finished.recording, gpu, timer, run.census.last_of(run.symbols))
        return Simulated(**dict(tally.totals()), gpu=gpu.name, notes=(*run.notes, *timer.notes))

    with ThreadPoolExecutor(1) as pool:
        try:
            original = pool.submit(simulate)
            if _buffer_bytes(run.profile) > _MOST_BYTES_HELD_TWICE:
                original.result()
            yield original
        finally:
            abandoned.set()


def _buffer_bytes(profile: Profile) -> int:
    strata = (each for kernel in profile.kernels for each in kernel.strata)
    buffers = {each for stratum in strata for each in stratum.samples[0].call.buffers}
    return sum(each.size for each in buffers)
