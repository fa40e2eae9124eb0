"""Runs programs, or their profiles' sampled launches, on disjoint SMs of the built-in simulator."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence

from synth.gpus import Gpu
from synth.profile.profiler import Profiler
from synth.profile.schema import Profile
from synth.proxy.bench import Bench
from synth.proxy.script import Step
from synth.proxy.specimen import COLD, Specimen, Trial
from synth.proxy.workshop import Workshop
from synth.timing.partitions import Program, run_side_by_side
from synth.workflow.progress import OnProgress, stage
from synth.workflow.running import Invocation, replay, run_program


@contextlib.contextmanager
def captured(
    invocation: Invocation, gpu: Gpu, on_progress: OnProgress | None = None
) -> Iterator[tuple[Profile, Program]]:
    """Runs the host once. The program can be simulated until the context ends."""
    profiler = Profiler(stage(on_progress, f"Profiling {invocation.input.name}"))
    with run_program(invocation, gpu, profiler) as finished:
        profile = profiler.profile(finished.name, invocation.args, finished.compiler, gpu.name)
        del profiler
        yield profile, lambda engine: replay(finished.recording, engine.gpu, engine)


def stand_in(profile: Profile, gpu: Gpu) -> Program:
    """Each stratum's sampled launch, whole, as many times as the stratum has launches."""
    workshop = Workshop(profile, gpu)
    strata = (each for kernel in profile.kernels for each in kernel.strata)
    ordered = sorted(strata, key=lambda each: each.samples[0].index)
    specimens = [Specimen(workshop, each, math.inf) for each in ordered]

    def steps() -> Iterator[Step]:
        for specimen in specimens:
            # Only the first restores L2, which would empty it of the neighbours' data too.
            if specimen is specimens[0]:
                yield from specimen.prepare(COLD, first=True)
            else:
                yield from specimen.uploads
            run = specimen.run(Trial())
            for launch in range(specimen.stratum.launches):
                yield from (each for each in specimen.uploads if launch and each.table.written)
                yield run

    return lambda engine: Bench(workshop.layout.arena_bytes).perform(steps(), engine.gpu, engine)


def cycles_beside(
    gpu: Gpu,
    programs: Sequence[Program | None],
    shares: Sequence[int],
    progress: Callable[[int], None] | None = None,
) -> list[int]:
    launches = run_side_by_side(gpu, programs, shares, progress)
    return [sum(launch.cycles for launch in each) for each in launches]


def simulated_cycles(
    gpu: Gpu,
    programs: Sequence[Program],
    shares: Sequence[int],
    progress: Callable[[int], None] | None = None,
) -> tuple[list[int], list[int]]:
    """Each program's cycles alone on its share, and then with the others."""
    alone = []
    for index in range(len(programs)):
        only = [each if n == index else None for n, each in enumerate(programs)]
        alone.append(cycles_beside(gpu, only, shares, progress)[index])
    return alone, cycles_beside(gpu, programs, shares, progress)
