"""The call that runs a program, or some of its launches, on the built-in simulator."""

import heapq
import os
from collections.abc import Iterable, Sequence
from typing import TextIO

from synth.gpus import Gpu
from synth.timing.results import LaunchTiming
from synth.workflow import options
from synth.workflow.choice import Choice, Indices
from synth.workflow.machines import machine_of
from synth.workflow.options import DEFAULT_GPU, Input, StrPath
from synth.workflow.parts import Counter, KernelTest, Timer
from synth.workflow.progress import OnProgress, stage
from synth.workflow.results import Simulated, TimedLaunch
from synth.workflow.running import replay, run_program
from synth.workflow.tally import Latency, Sums, Tally

KEPT_LAUNCHES = 1000


def simulate(
    input: Input,
    *,
    args: Sequence[str] = (),
    gpu: StrPath | Gpu = DEFAULT_GPU,
    kernels: str | Iterable[str] | None = None,
    launches: Indices | None = None,
    skip: bool = False,
    every_launch: bool = False,
    flags: Sequence[str] = (),
    nvcc: StrPath | None = None,
    stdout: TextIO | None = None,
    on_progress: OnProgress | None = None,
) -> Simulated:
    """Runs the program on the built-in cycle-level simulator.

    `kernels` and `launches` choose what is reported. Every launch still runs, and those before a
    chosen one are timed for the cache state that they leave, unless `skip` is set. `per_launch`
    keeps the 1,000 longest, unless `every_launch` is set.
    """
    choice, machine = Choice.of(kernels, launches), machine_of(gpu)
    choice.check_skip(skip)
    invocation = options.invocation(input, args, flags, nvcc, stdout)
    rows = _Rows(Latency(machine.launch_latency_cycles), every_launch)

    def timer_for(is_chosen_kernel: KernelTest) -> Timer:
        progress, threads = stage(on_progress, "Simulating"), os.process_cpu_count() or 1
        return Timer(machine, choice, is_chosen_kernel, skip, rows.add, progress, threads)

    if choice.kernels:
        # Which kernels a name means, and which launch is their last, is known only at the end.
        stage(on_progress, "Running")
        counter = Counter(choice)
        with run_program(invocation, machine, counter) as finished:
            symbols = choice.symbols(census := counter.census)
            timer = timer_for(symbols.__contains__)
            replay(finished.recording, machine, timer, census.last_of(symbols))
    else:
        timer = timer_for(lambda _: True)
        with run_program(invocation, machine, timer) as finished:
            choice.symbols(census := timer.census)
    totals = rows.tally.totals()
    notes = (*finished.notes, *census.note(totals.launches), *timer.notes)
    return Simulated(**dict(totals), gpu=machine.name, notes=notes, per_launch=rows.kept())


class _Rows:
    def __init__(self, latency: Latency, every_launch: bool) -> None:
        self.tally = Tally(latency)
        self._every_launch = every_launch
        self._longest: list[tuple[int, int, TimedLaunch]] = []

    def add(self, index: int, launch: LaunchTiming) -> None:
        self.tally.add(launch)
        if len(self._longest) == KEPT_LAUNCHES and not self._every_launch:
            if launch.cycles <= self._longest[0][0]:
                return
            heapq.heappop(self._longest)
        alone = Sums()
        alone.add(launch)
        figures = alone.fields(self.tally.latency)
        row = TimedLaunch(
            index=index, kernel=launch.kernel, grid=launch.grid, block=launch.block, **figures
        )
        heapq.heappush(self._longest, (launch.cycles, -index, row))

    def kept(self) -> tuple[TimedLaunch, ...]:
        return tuple(sorted((row for *_, row in self._longest), key=lambda row: row.index))
