"""The call that compares a program with its proxy, on either simulator."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TextIO

from synth.errors import SimulatorError, UsageError
from synth.external.gpgpusim import GpgpuSim
from synth.external.setups import setup_for
from synth.gpus import Gpu
from synth.proxy.manifest import Manifest, load_manifest
from synth.workflow import options
from synth.workflow.choice import Choice, Indices
from synth.workflow.comparison import compare, simulate_proxy
from synth.workflow.judging import Judge
from synth.workflow.machines import machine_of
from synth.workflow.options import DEFAULT_GPU, Input, StrPath
from synth.workflow.original import Original
from synth.workflow.progress import OnProgress
from synth.workflow.results import Scored
from synth.workflow.running import Invocation
from synth.workflow.simulating import simulate


def score(
    input: Input,
    proxy: StrPath,
    *,
    args: Sequence[str] = (),
    gpu: StrPath | Gpu = DEFAULT_GPU,
    changes: Mapping[str, Any] | None = None,
    simulator: Literal["built-in", "gpgpusim"] = "built-in",
    gpgpusim: StrPath | None = None,
    original_log: StrPath | None = None,
    logs: StrPath | None = None,
    kernels: str | Iterable[str] | None = None,
    launches: Indices | None = None,
    skip: bool = False,
    flags: Sequence[str] = (),
    nvcc: StrPath | None = None,
    stdout: TextIO | None = None,
    on_progress: OnProgress | None = None,
) -> Scored:
    """Simulates the program and the proxy in the folder `proxy`, and compares them.

    `changes` are to the parameters of `gpu`. On GPGPU-Sim the result is a `Judged`; `gpgpusim` is
    its folder, `nvcc` that of its CUDA, and each score's logs go to a new folder under `logs`.
    A proxy of a part of the program is compared with that part, unless another is chosen.
    """
    folder, choice = Path(proxy), Choice.of(kernels, launches)
    if simulator == "gpgpusim":
        installed = GpgpuSim.find(gpgpusim, Path(nvcc).resolve().parent.parent if nvcc else None)
        judge = Judge(installed, setup_for(installed, gpu, changes or {}), on_progress)
        invocation = options.invocation(input, args, flags, installed.toolkit.nvcc, stdout)
        _check_judged(invocation, load_manifest(folder), bool(choice or skip))
        return judge.score(
            invocation,
            folder,
            Path(original_log) if original_log else None,
            Path(logs) if logs else folder / "logs",
        )
    if simulator != "built-in":
        raise UsageError(f"the simulator is `built-in` or `gpgpusim`, not `{simulator}`")
    if gpgpusim or original_log or logs:
        raise UsageError("a GPGPU-Sim and its logs are used only with the simulator `gpgpusim`")
    machine, known = machine_of(gpu).changed(changes or {}), Original.load(folder)
    choice = choice or Choice.of_label(known.manifest.program)
    choice.check_skip(skip)
    toolkit = options.toolkit(nvcc)
    measured = simulate_proxy(folder / "proxy.cu", known, machine, toolkit, on_progress)
    original = simulate(
        input,
        args=args,
        gpu=machine,
        kernels=choice.kernels,
        launches=choice.ranges,
        skip=skip,
        flags=flags,
        nvcc=nvcc,
        stdout=stdout,
        on_progress=on_progress,
    )
    totals = original.model_copy(update={"per_launch": ()})
    return compare(totals, *measured, known.manifest, folder)


def _check_judged(invocation: Invocation, manifest: Manifest, is_chosen: bool) -> None:
    instead = "run the proxy on it alone, and give its log to `synth estimate`"
    if not invocation.has_host or manifest.compiler.startswith("clang"):
        raise SimulatorError(f"only a CUDA program can be the original on GPGPU-Sim; {instead}")
    if is_chosen or Choice.of_label(manifest.program):
        raise UsageError(f"a score on GPGPU-Sim is of a whole program; for a part, {instead}")
