"""The arguments and options that commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO

from typer import Argument, BadParameter, Option
from typer.core import TyperCommand

from synth.errors import UsageError

# The API has these too, but `--help` can't wait for it to be imported.
DEFAULT_GPU = "rtx2060"
DEFAULT_MAX_ERROR = 0.02

GPU_HELP = "A preset's name, a TOML file or a gpgpusim.config."


class ProgramCommand(TyperCommand):
    """Leaves what follows `--` in `context.args`, and refuses such arguments anywhere else."""

    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        if extra := super().parse_args(ctx, args[:end]):
            raise UsageError(
                f"unexpected `{extra[0]}`: the program's own arguments follow `--`, "
                "and more source files each follow `--flag`"
            )
        ctx.args = theirs = args[end + 1 :]
        return theirs

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS...]"]


def error_bound(text: str | float) -> float:
    number = str(text).strip()
    try:
        value = float(number.removesuffix("%"))
    except ValueError:
        raise BadParameter(
            f"`{text}` is not a fraction like 0.02, or a percentage like 2%"
        ) from None
    if number.endswith("%"):
        return value / 100
    if 1 <= value < 100:
        raise BadParameter(
            f"`{text}` is ambiguous: as a fraction it is {value * 100:g}%. "
            f"For {value:g}%, write {value:g}% or {value / 100:g}"
        )
    return value


def nvcc_flags(
    includes: list[str] | None, defines: list[str] | None, others: list[str] | None
) -> list[str]:
    return [
        *(f"-I{each}" for each in includes or ()),
        *(f"-D{each}" for each in defines or ()),
        *(others or ()),
    ]


def programs_output(json: bool) -> TextIO:
    return sys.stderr if json else sys.stdout


Input = Annotated[
    Path,
    Argument(
        metavar="INPUT",
        help="A CUDA or OpenCL program, as .cu, .c, .cpp or built; or a launch file.",
    ),
]
Folder = Annotated[Path, Option("-o", "--output", metavar="DIR", help="The proxy's folder.")]
Proxy = Annotated[Path, Argument(metavar="DIR", help="The proxy's folder.")]
Gpu = Annotated[str, Option("--gpu", metavar="GPU", help=GPU_HELP)]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a parameter: l2.size=1MiB. Repeatable."),
]
Method = Annotated[
    Literal["all", "loops"] | None,
    Option(help="Cut loop trips, blocks and launches (all, the default), or only trips (loops)."),
]
TripFactor = Annotated[
    float | None,
    Option(metavar="N", help="Divide loop trips by N, with no search. Implies --method loops."),
]
Speedup = Annotated[
    float | None,
    Option(metavar="N", help="The most accurate proxy with N times fewer instructions."),
]
Match = Annotated[
    Literal["estimate", "raw"],
    Option(help="Which IPC must be right: the weighted estimate, or the proxy's own."),
]
AllSms = Annotated[
    bool,
    Option("--all-sms", help="Never let one SM stand for all, as when blocks are scheduled anew."),
]
Target = Annotated[
    Literal["stock", "native"],
    Option(help="Replace the opcodes that stock GPGPU-Sim lacks, or keep them (native)."),
]
KeepData = Annotated[
    bool,
    Option("--keep-data", help="Keep the program's own data, where it steers a kernel."),
]
MaxError = Annotated[
    float,
    Option(parser=error_bound, metavar="BOUND", help="The bound on IPC error: 0.02, or 2%."),
]
Kernels = Annotated[
    list[str] | None,
    Option("--kernel", metavar="NAME", help="Only this kernel's launches. Repeatable."),
]
Launches = Annotated[
    list[str] | None,
    Option("--launch", metavar="N", help="Only these launches, from 1: 3,5-8,20-"),
]
Skip = Annotated[
    bool, Option("--skip", help="Don't time the unchosen launches. Faster, but L2 is colder.")
]
Nvcc = Annotated[
    Path | None,
    Option("--nvcc", metavar="PATH", help="Another nvcc, from CUDA 11 to 13."),
]
Includes = Annotated[
    list[str] | None, Option("-I", metavar="DIR", help="A folder of headers, for the compiler.")
]
Defines = Annotated[
    list[str] | None, Option("-D", metavar="NAME[=VALUE]", help="A macro, for the compiler.")
]
Flags = Annotated[
    list[str] | None,
    Option("--flag", metavar="WORD", help="Another compiler argument or source. Repeatable."),
]
Json = Annotated[
    bool, Option("--json", help="Print one JSON object; all else goes to standard error.")
]
