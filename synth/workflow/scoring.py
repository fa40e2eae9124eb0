"""The call that compares a program with its proxy, on either simulator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TextIO

from synth.errors import UsageError
from synth.external.gpgpusim import GpgpuSim
from synth.external.setups import setup_for
from synth.gpus import Gpu
from synth.workflow import options
from synth.workflow.comparison import compare, simulate_proxy
from synth.workflow.judging import Judge
from synth.workflow.options import DEFAULT_GPU, StrPath
from synth.workflow.original import Original
from synth.workflow.progress import OnProgress
from synth.workflow.results import Scored
from synth.workflow.simulating import simulate


def score(
    input: StrPath,
    proxy: StrPath,
    *,
    args: Sequence[str] = (),
    gpu: StrPath | Gpu = DEFAULT_GPU,
    changes: Mapping[str, Any] | None = None,
    simulator: Literal["built-in", "gpgpusim"] = "built-in",
    gpgpusim: StrPath | None = None,
    original_log: StrPath | None = None,
    logs: StrPath | None = None,
    flags: Sequence[str] = (),
    nvcc: StrPath | None = None,
    stdout: TextIO | None = None,
    on_progress: OnProgress | None = None,
) -> Scored:
    """Simulates the program and the proxy in the folder `proxy`, and compares them.

    `changes` are to the parameters of `gpu`. On GPGPU-Sim the result is a `Judged`; `gpgpusim` is
    its folder, `nvcc` that of its CUDA, and each score's logs go to a new folder under `logs`.
    """
    folder = Path(proxy)
    if simulator == "gpgpusim":
        installed = GpgpuSim.find(gpgpusim, Path(nvcc).resolve().parent.parent if nvcc else None)
        judge = Judge(installed, setup_for(installed, gpu, changes or {}), on_progress)
        return judge.score(
            options.invocation(input, args, flags, installed.toolkit.nvcc, stdout),
            folder,
            Path(original_log) if original_log else None,
            Path(logs) if logs else folder / "logs",
        )
    if simulator != "built-in":
        raise UsageError(f"the simulator is `built-in` or `gpgpusim`, not `{simulator}`")
    if gpgpusim or original_log or logs:
        raise UsageError("a GPGPU-Sim and its logs are used only with the simulator `gpgpusim`")
    machine, known = options.machine(gpu).changed(changes or {}), Original.load(folder)
    toolkit = options.toolkit(nvcc)
    measured = simulate_proxy(folder / "proxy.cu", known, machine, toolkit, on_progress)
    original = simulate(
        input,
        args=args,
        gpu=machine,
        flags=flags,
        nvcc=nvcc,
        stdout=stdout,
        on_progress=on_progress,
    )
    totals = original.model_copy(update={"per_launch": ()})
    return compare(totals, *measured, known.manifest, folder)
