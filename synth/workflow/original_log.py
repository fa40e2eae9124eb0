"""Checks that a log which the user already has is of the original that they named."""

import re
from collections import Counter
from collections.abc import Mapping

from synth.emulator.device import Launch
from synth.errors import LogError
from synth.external.log import Log
from synth.external.log_options import differences
from synth.gpus import Gpu
from synth.profile.naming import stable
from synth.profile.profiler import Profiler
from synth.workflow.kernel_names import source_name
from synth.workflow.progress import OnProgress, stage
from synth.workflow.running import Invocation, run_program

_TOLERANCE = 0.005
# Threads that race or wait run more instructions on one simulator than on another.
_RACING_TOLERANCE = 0.05
_RACE = re.compile(r"\b(atom|volatile)\.")
_NAMED_OPTIONS = 5


def check_machine(log: Log, options: Mapping[str, str]) -> None:
    if log.trace_driven:
        raise LogError(f"{log.path} is of a trace, and the proxy will run from its PTX")
    if unlike := differences(log.options, options):
        more = len(unlike) - _NAMED_OPTIONS
        raise LogError(
            f"{log.path} ran under another machine than the proxy will: it has "
            f"{'; '.join(unlike[:_NAMED_OPTIONS])}{f'; and {more} more' if more > 0 else ''}"
        )


def check_program(
    log: Log, invocation: Invocation, gpu: Gpu, on_progress: OnProgress | None
) -> None:
    """Runs the program on our emulator, which counts as GPGPU-Sim does."""
    profiler = _BlockCounter(stage(on_progress, "Checking the original's log"))
    with run_program(invocation, gpu, profiler) as finished:
        profile = profiler.profile(finished.name, invocation.args, finished.compiler, gpu.name)
    logged = Counter(stable(name) for each in log.launches for name in each.kernels)
    if logged.keys() != {each.name for each in profile.kernels}:
        theirs = ", ".join(sorted(map(source_name, logged)))
        ours = ", ".join(sorted(source_name(each.name) for each in profile.kernels))
        raise LogError(
            f"{log.path} is of another program: its kernels are {theirs}, and those of "
            f"{finished.name} are {ours}"
        )
    code = (line for each in profile.kernels for line in each.ptx)
    spread = _RACING_TOLERANCE if any(map(_RACE.search, code)) else _TOLERANCE
    for what, in_log, emulated, tolerance in (
        ("launches", logged.total(), profile.launches, 0),
        ("blocks", sum(each.blocks for each in log.launches), profiler.blocks, 0),
        ("thread instructions", log.thread_instructions, profile.thread_instructions, spread),
    ):
        if abs(in_log - emulated) > tolerance * emulated:
            raise LogError(
                f"{log.path} is of another size or build of the program: it has {in_log:,} {what}, "
                f"and {finished.name} runs {emulated:,} with these arguments and flags"
            )


class _BlockCounter(Profiler):
    blocks = 0

    def launch(self, launch: Launch) -> None:
        self.blocks += launch.blocks
        super().launch(launch)
