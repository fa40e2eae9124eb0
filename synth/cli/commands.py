"""The commands. Each makes one call of the API."""

import sys
from pathlib import Path
from typing import Annotated
lazy import importlib.metadata

from typer import Argument, Context, Exit, Option, Typer

import synth
from synth.cli import options as o
from synth.cli.estimates import estimate
from synth.cli.machines import chosen_gpu, gpus
from synth.cli.models import corun, predict
from synth.cli.outcome import DONE, FAILED, NOT_MET, Outcome
from synth.cli.simulation import score, simulate
from synth.cli.studies import study
from synth.cli.traces import trace
from synth.errors import UsageError
lazy from synth.cli.progress import progress_bar
lazy from synth.report.drawing import draw
lazy from synth.report.extent import Extent
lazy from synth.report.prerequisites import diagnosed_view
lazy from synth.report.profile import profiled_view, shown_view
lazy from synth.report.program_page import own_preset, report_line, with_report
lazy from synth.report.proxy import scored_view, synthesized_view
lazy from synth.workflow.results import Scored, Synthesized

app = Typer(
    help="Shrink a CUDA or OpenCL program into a miniature proxy with the same IPC, with no GPU.",
    epilog="The first run compiles the emulator and the simulator, which can take a minute. Exit "
    "status: 0 done; 1 the input was refused or failed; 2 wrong usage; 3 a proxy was written, but "
    "it misses its error bound or is under 2x smaller.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print("synth", importlib.metadata.version("kernel-synth"))
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _written(result: Scored | Synthesized) -> tuple[int, str | None]:
    if result.met:
        return DONE, None
    return NOT_MET, f"the proxy was written to {result.folder}, but {result.shortfall}"


@app.command(cls=o.ProgramCommand)
def shrink(
    context: Context,
    input: o.Input,
    output: o.Folder,
    gpu: o.Gpu = o.DEFAULT_GPU,
    settings: o.Settings = None,
    method: o.Method = None,
    trip_factor: o.TripFactor = None,
    speedup: o.Speedup = None,
    match: o.Match = "estimate",
    all_sms: o.AllSms = False,
    target: o.Target = "stock",
    max_error: o.MaxError = o.DEFAULT_MAX_ERROR,
    kernels: o.Kernels = None,
    launches: o.Launches = None,
    keep_data: o.KeepData = False,
    skip: o.Skip = False,
    nvcc: o.Nvcc = None,
    includes: o.Includes = None,
    defines: o.Defines = None,
    flags: o.Flags = None,
    json: o.Json = False,
) -> Outcome:
    """Profile a program, synthesize its proxy and score it."""
    machine = chosen_gpu(gpu, settings)
    with progress_bar() as on_progress:
        result = synth.shrink(
            input,
            output,
            args=context.args,
            gpu=machine,
            method=method,
            max_error=max_error,
            trip_factor=trip_factor,
            speedup=speedup,
            match=match,
            all_sms=all_sms,
            target=target,
            kernels=kernels,
            launches=launches,
            keep_data=keep_data,
            skip=skip,
            flags=o.nvcc_flags(includes, defines, flags),
            nvcc=nvcc,
            stdout=o.programs_output(json),
            on_progress=on_progress,
        )
    report = synth.write_report(result, gpu=machine)
    return Outcome(result, lambda: with_report(scored_view(result), report), *_written(result))


@app.command(cls=o.ProgramCommand)
def profile(
    context: Context,
    input: o.Input,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The profile.")],
    gpu: o.Gpu = o.DEFAULT_GPU,
    settings: o.Settings = None,
    kernels: o.Kernels = None,
    launches: o.Launches = None,
    keep_data: o.KeepData = False,
    nvcc: o.Nvcc = None,
    includes: o.Includes = None,
    defines: o.Defines = None,
    flags: o.Flags = None,
    json: o.Json = False,
) -> Outcome:
    """Run a program on the emulator and write its profile."""
    machine = chosen_gpu(gpu, settings)
    with progress_bar() as on_progress:
        result = synth.profile_program(
            input,
            output,
            args=context.args,
            gpu=machine,
            kernels=kernels,
            launches=launches,
            keep_data=keep_data,
            flags=o.nvcc_flags(includes, defines, flags),
            nvcc=nvcc,
            stdout=o.programs_output(json),
            on_progress=on_progress,
        )
    return Outcome(result, lambda: profiled_view(result))


@app.command()
def show(
    file: Annotated[Path, Argument(metavar="FILE", help="A profile, or a proxy's folder.")],
    kernel: Annotated[
        str | None, Option(metavar="NAME", help="Only the kernels with this in their name.")
    ] = None,
    stratum: Annotated[
        int | None, Option(metavar="N", help="This stratum, in place of the heaviest.")
    ] = None,
    everything: Annotated[
        bool, Option("--all", help="Every kernel, stratum and row, not only the heaviest.")
    ] = False,
    listing: Annotated[
        bool, Option("--listing", help="Add each basic block's instructions.")
    ] = False,
    drawing: Annotated[
        Path | None,
        Option("--draw", metavar="FILE", help="Draw the first DFSG as .svg, .png, .pdf or .dot."),
    ] = None,
    html: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write one page, with charts, in place of printing."),
    ] = None,
    gpu: Annotated[
        str | None,
        Option("--gpu", metavar="GPU", help="The page's machine: by default, the profile's."),
    ] = None,
    settings: o.Settings = None,
    json: o.Json = False,
) -> Outcome:
    """Print a profile's traits, DFSG and memory behaviour."""
    if (gpu or settings) and not html:
        raise UsageError("a profile serves any machine, so --gpu and --set are only for --html")
    result = synth.show(file, kernel=kernel, stratum=stratum)
    if drawing:
        draw(result, drawing)
    if html:
        machine = chosen_gpu(gpu or own_preset(result), settings)
        report = synth.write_report(
            file,
            html,
            gpu=machine,
            kernel=kernel,
            stratum=stratum,
            everything=everything,
            listing=listing,
        )
        return Outcome(result, lambda: report_line(report))
    return Outcome(result, lambda: shown_view(result, Extent(everything, listing), drawing))


@app.command()
def synthesize(
    file: Annotated[Path, Argument(metavar="FILE", help="A profile.")],
    output: o.Folder,
    gpu: o.Gpu = o.DEFAULT_GPU,
    settings: o.Settings = None,
    method: o.Method = None,
    trip_factor: o.TripFactor = None,
    speedup: o.Speedup = None,
    match: o.Match = "estimate",
    all_sms: o.AllSms = False,
    target: o.Target = "stock",
    max_error: o.MaxError = o.DEFAULT_MAX_ERROR,
    nvcc: o.Nvcc = None,
    json: o.Json = False,
) -> Outcome:
    """Make a proxy from a profile alone."""
    machine = chosen_gpu(gpu, settings)
    with progress_bar() as on_progress:
        result = synth.synthesize(
            file,
            output,
            gpu=machine,
            method=method,
            max_error=max_error,
            trip_factor=trip_factor,
            speedup=speedup,
            match=match,
            all_sms=all_sms,
            target=target,
            nvcc=nvcc,
            on_progress=on_progress,
        )
    return Outcome(result, lambda: synthesized_view(result), *_written(result))


app.command(cls=o.ProgramCommand)(simulate)
app.command(cls=o.ProgramCommand)(score)
app.command()(estimate)
app.command()(predict)
app.command()(trace)
app.command()(corun)
app.command()(study)


# With `-h` as an option, the h would be picked out of nvcc's `-shared` and `-arch`.
@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def cc(
    args: Annotated[list[str], Argument(metavar="ARGS...", help="nvcc's arguments.")],
    gpu: o.Gpu = o.DEFAULT_GPU,
    settings: o.Settings = None,
    nvcc: o.Nvcc = None,
    host: Annotated[
        str | None, Option(metavar="COMPILER", help="Build an OpenCL host with this, such as g++.")
    ] = None,
    json: o.Json = False,
) -> Outcome:
    """Run nvcc with the flags that make a program capturable.

    Use it in a project's own build: make NVCC="synth cc", or for OpenCL make CC="synth cc"
    """
    result = synth.cc(args, gpu=chosen_gpu(gpu, settings), nvcc=nvcc, host=host)
    o.programs_output(json).write(result.stdout)
    sys.stderr.write(result.stderr)
    return Outcome(result)


app.command()(gpus)


@app.command()
def doctor(nvcc: o.Nvcc = None, json: o.Json = False) -> Outcome:
    """Say what is installed, what is missing and how to get it."""
    result = synth.doctor(nvcc=nvcc)
    missing = ", ".join(each.name for each in result.checks if each.required and not each.found)
    status, reason = (DONE, None) if result.ok else (FAILED, f"required and missing: {missing}")
    return Outcome(result, lambda: diagnosed_view(result), status, reason)
