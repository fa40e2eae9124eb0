"""The commands that run an analytical model."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import synth
from synth.cli import options as o
from synth.cli.machines import chosen_gpu
from synth.cli.outcome import Outcome
from synth.errors import UsageError
lazy from synth.cli.progress import progress_bar
lazy from synth.report.coruns import corun_view
lazy from synth.report.predictions import predicted_view


def predict(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="A profile, or a proxy's folder.")
    ] = None,
    model: Annotated[
        Literal["latency-gap", "mwp-cwp"], Option(help="The analytical model.")
    ] = "latency-gap",
    gpu: o.Gpu = o.DEFAULT_GPU,
    settings: o.Settings = None,
    kernel: Annotated[
        str | None, Option(metavar="NAME", help="Only the kernels with this in their name.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option(
            "--input",
            metavar="KEY=VALUE",
            help="A raw input of mwp-cwp: mem_ld=420. With all of them, FILE is not needed.",
        ),
    ] = None,
    everything: Annotated[
        bool, Option("--all", help="Explain every kernel, not only the longest.")
    ] = False,
    json: o.Json = False,
) -> Outcome:
    """Predict a profile's time and bottleneck, with no simulation."""
    raw = {}
    for each in (pair for option in inputs or () for pair in option.split(",")):
        key, equals, raw[key.strip()] = each.partition("=")
        if not equals:
            raise UsageError(f"an input is KEY=VALUE, such as mem_ld=420, not `{each}`")
    machine = chosen_gpu(gpu, settings)
    result = synth.predict(file, gpu=machine, model=model, kernel=kernel, inputs=raw)
    return Outcome(result, lambda: predicted_view(result, everything))


def corun(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE FILE...", help="Profiles, or programs as `simulate` takes them."),
    ],
    sms: Annotated[
        str | None, Option(metavar="N,N...", help="Each one's share of the SMs, if not equal.")
    ] = None,
    best: Annotated[
        bool, Option("--best", help="Search for the shares that end soonest, within any deadlines.")
    ] = False,
    deadlines: Annotated[
        str | None, Option(metavar="N,N...", help="Each one's deadline in cycles, or - for none.")
    ] = None,
    simulate: Annotated[
        bool, Option("--simulate", help="Check the prediction on the built-in simulator.")
    ] = False,
    gpu: o.Gpu = o.DEFAULT_GPU,
    settings: o.Settings = None,
    args: Annotated[
        list[str] | None,
        Option(metavar="WORDS", help="A program's own arguments, quoted. Once for each FILE."),
    ] = None,
    nvcc: o.Nvcc = None,
    includes: o.Includes = None,
    defines: o.Defines = None,
    flags: o.Flags = None,
    json: o.Json = False,
) -> Outcome:
    """Predict each kernel's latency on its share of the SMs, beside the others."""
    shares = _listed(sms, int, "--sms takes whole numbers, such as 20,10")
    limits = _listed(deadlines, _deadline, "--deadlines takes cycles, such as 50000,-,2e6")
    try:
        arguments = [shlex.split(each) for each in args or ()]
    except ValueError as error:
        raise UsageError(f"--args: {str(error).lower()}") from None
    machine = chosen_gpu(gpu, settings)
    with progress_bar() as on_progress:
        result = synth.corun(
            files,
            sms=shares,
            best=best,
            deadlines=limits,
            simulate=simulate,
            gpu=machine,
            args=arguments,
            flags=o.nvcc_flags(includes, defines, flags),
            nvcc=nvcc,
            stdout=o.programs_output(json),
            on_progress=on_progress,
        )
    return Outcome(result, lambda: corun_view(result, best))


def _deadline(text: str) -> float | None:
    return None if text.strip() in ("", "-") else float(text)


def _listed[T](text: str | None, parse: Callable[[str], T], wanted: str) -> list[T] | None:
    try:
        return None if text is None else [parse(each) for each in text.split(",")]
    except ValueError:
        raise UsageError(f"{wanted}, not `{text}`") from None
