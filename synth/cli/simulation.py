"""The commands that run a simulator."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Option

import synth
from synth.cli import options as o
from synth.cli.machines import chosen_gpu
from synth.cli.outcome import Outcome
lazy from synth.cli.progress import progress_bar
lazy from synth.gpus import parse_settings
lazy from synth.report.judgement import judged_view
lazy from synth.report.proxy import scored_view
lazy from synth.report.simulation import simulated_view
lazy from synth.workflow.results import Judged


def simulate(
    context: Context,
    input: o.Input,
    gpu: o.Gpu = o.DEFAULT_GPU,
    settings: o.Settings = None,
    kernels: o.Kernels = None,
    launches: o.Launches = None,
    skip: o.Skip = False,
    every_launch: Annotated[
        bool, Option("--every-launch", help="A row for every launch, not only the longest.")
    ] = False,
    nvcc: o.Nvcc = None,
    includes: o.Includes = None,
    defines: o.Defines = None,
    flags: o.Flags = None,
    json: o.Json = False,
) -> Outcome:
    """Run a program on the built-in cycle-level simulator."""
    machine = chosen_gpu(gpu, settings)
    with progress_bar() as on_progress:
        result = synth.simulate(
            input,
            args=context.args,
            gpu=machine,
            kernels=kernels,
            launches=launches,
            skip=skip,
            every_launch=every_launch,
            flags=o.nvcc_flags(includes, defines, flags),
            nvcc=nvcc,
            stdout=o.programs_output(json),
            on_progress=on_progress,
        )
    return Outcome(result, lambda: simulated_view(result, every_launch))


def score(
    context: Context,
    input: o.Input,
    proxy: o.Proxy,
    gpu: o.Gpu = o.DEFAULT_GPU,
    settings: o.Settings = None,
    simulator: Annotated[
        Literal["built-in", "gpgpusim"], Option(help="The simulator that runs both.")
    ] = "built-in",
    gpgpusim: Annotated[
        Path | None, Option(metavar="DIR", help="GPGPU-Sim's folder, if not $GPGPUSIM_ROOT.")
    ] = None,
    original_log: Annotated[
        Path | None, Option(metavar="FILE", help="GPGPU-Sim's log of INPUT, in place of a new run.")
    ] = None,
    logs: Annotated[
        Path | None, Option(metavar="DIR", help="Where GPGPU-Sim's logs are kept, if not DIR/logs.")
    ] = None,
    kernels: o.Kernels = None,
    launches: o.Launches = None,
    skip: o.Skip = False,
    nvcc: o.Nvcc = None,
    includes: o.Includes = None,
    defines: o.Defines = None,
    flags: o.Flags = None,
    json: o.Json = False,
) -> Outcome:
    """Compare a program and its proxy, on the built-in simulator or on GPGPU-Sim."""
    # GPGPU-Sim takes a config whole, so what we don't model of it needs no warning.
    is_external = simulator == "gpgpusim"
    machine = gpu if is_external else chosen_gpu(gpu, settings)
    with progress_bar() as on_progress:
        result = synth.score(
            input,
            proxy,
            args=context.args,
            gpu=machine,
            changes=parse_settings(settings or ()) if is_external else None,
            simulator=simulator,
            gpgpusim=gpgpusim,
            original_log=original_log,
            logs=logs,
            kernels=kernels,
            launches=launches,
            skip=skip,
            flags=o.nvcc_flags(includes, defines, flags),
            nvcc=nvcc,
            stdout=o.programs_output(json),
            on_progress=on_progress,
        )
    if isinstance(result, Judged):
        return Outcome(result, lambda: judged_view(result))
    return Outcome(result, lambda: scored_view(result))
