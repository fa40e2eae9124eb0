"""The calls that make a proxy: profile, synthesize and shrink.

`input` is a `.cu`, `.c` or `.cpp` program, or a built one, and `args` are its own arguments.
`flags` go to nvcc, and `nvcc` chooses another than the wheel's. The program prints to `stdout`,
a real file, which by default is ours. Failures raise a `SynthError` and leave earlier
output whole.
"""

import contextlib
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from typing import TextIO

from synth.documents import write_whole
from synth.frontend import Toolkit
from synth.gpus import Gpu
from synth.profile.file import load_profile, profile_text
from synth.profile.profiler import Profiler
from synth.profile.schema import Profile
from synth.proxy.emit import register_counter
from synth.proxy.manifest import Manifest, Match, Method
from synth.proxy.synthesis import Settings, synthesize_files
from synth.timing.simulator import Simulator
from synth.workflow import options
from synth.workflow.comparison import compare, simulate_proxy
from synth.workflow.options import StrPath
from synth.workflow.original import Original
from synth.workflow.progress import OnProgress, stage
from synth.workflow.results import Profiled, Scored, Simulated, Synthesized
from synth.workflow.running import Finished, Invocation, replay, run_program
from synth.workflow.tally import Latency, Tally

DEFAULT_GPU = options.DEFAULT_GPU
DEFAULT_MAX_ERROR = 0.02


def profile(
    input: StrPath,
    output: StrPath | None = None,
    *,
    args: Sequence[str] = (),
    gpu: StrPath | Gpu = DEFAULT_GPU,
    flags: Sequence[str] = (),
    nvcc: StrPath | None = None,
    stdout: TextIO | None = None,
    on_progress: OnProgress | None = None,
) -> Profiled:
    """Runs the program on the emulator, and writes its profile to `output` if that is given."""
    path = Path(output) if output else None
    if path:
        options.check_file(path, Path(input))
    invocation = options.invocation(input, args, flags, nvcc, stdout)
    with _profiled(invocation, options.machine(gpu), on_progress) as (made, finished):
        if path:
            write_whole({path: profile_text(made)})
    return Profiled(
        profile=made,
        path=path,
        launches=made.launches,
        thread_instructions=made.thread_instructions,
        warp_instructions=made.warp_instructions,
        notes=finished.notes,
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
    nvcc: StrPath | None = None,
    on_progress: OnProgress | None = None,
) -> Synthesized:
    """Writes a proxy to the folder `output`, from the profile alone."""
    settings = options.settings(method, max_error, trip_factor, speedup, match, all_sms)
    folder = Path(output)
    options.check_folder(folder)
    loaded = profile if isinstance(profile, Profile) else load_profile(Path(profile))
    manifest, files = _proxy(
        loaded, options.machine(gpu), settings, options.toolkit(nvcc), on_progress
    )
    write_whole({folder / name: text for name, text in files.items()})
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
    input: StrPath,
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
    flags: Sequence[str] = (),
    nvcc: StrPath | None = None,
    stdout: TextIO | None = None,
    on_progress: OnProgress | None = None,
) -> Scored:
    """Writes the program's profile and a proxy to the folder `output`, and scores the proxy."""
    settings = options.settings(method, max_error, trip_factor, speedup, match, all_sms)
    folder = Path(output)
    options.check_folder(folder)
    machine, invocation = options.machine(gpu), options.invocation(input, args, flags, nvcc, stdout)
    with (
        _profiled(invocation, machine, on_progress) as (made, finished),
        _simulating(finished, machine, made.thread_instructions, on_progress) as original,
        tempfile.TemporaryDirectory(prefix="synth-") as scratch,
    ):
        manifest, files = _proxy(made, machine, settings, invocation.toolkit, on_progress)
        source = Path(scratch, "proxy.cu")
        write_whole({source: files[source.name]})
        measured = simulate_proxy(
            source, Original.of(manifest, made), machine, invocation.toolkit, on_progress
        )
        scored = compare(original.result(), *measured, manifest, folder)
    write_whole({folder / name: text for name, text in files.items()})
    return scored


@contextlib.contextmanager
def _profiled(
    invocation: Invocation, gpu: Gpu, on_progress: OnProgress | None
) -> Iterator[tuple[Profile, Finished]]:
    profiler = Profiler(stage(on_progress, "Profiling"))
    with run_program(invocation, gpu, profiler) as finished:
        made = profiler.profile(finished.name, invocation.args, finished.compiler, gpu.name)
        del profiler
        yield made, finished


def _proxy(
    profile: Profile, gpu: Gpu, settings: Settings, toolkit: Toolkit, on_progress: OnProgress | None
) -> tuple[Manifest, dict[str, str]]:
    progress = stage(on_progress, "Searching")
    count_registers = register_counter(toolkit, gpu)
    manifest, files = synthesize_files(profile, gpu, settings, count_registers, progress)
    return manifest, files | {"profile.json": profile_text(profile)}


@contextlib.contextmanager
def _simulating(
    finished: Finished, gpu: Gpu, total: int, on_progress: OnProgress | None
) -> Iterator[Future[Simulated]]:
    """Simulates the original on another core, while the search goes on without it."""
    advance, abandoned = stage(on_progress, "Simulating the original", total), threading.Event()

    def progress(instructions: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        advance(instructions)

    def run() -> Simulated:
        tally = Tally(Latency(gpu.launch_latency_cycles))
        replay(finished.recording, gpu, Simulator(gpu, progress, tally.add))
        return Simulated(**dict(tally.totals()), gpu=gpu.name, notes=finished.notes)

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(run)
        finally:
            abandoned.set()
