"""The call that runs a program, or some of its launches, on the built-in simulator."""

import heapq
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

from synth.emulator.device import Executor, Launch
from synth.errors import UsageError
from synth.gpus import Gpu
from synth.timing.results import LaunchTiming
from synth.timing.simulator import Simulator
from synth.workflow import options
from synth.workflow.choice import Census, Choice, Indices
from synth.workflow.options import DEFAULT_GPU, StrPath
from synth.workflow.progress import OnProgress, stage
from synth.workflow.results import Simulated, TimedLaunch
from synth.workflow.running import replay, run_program
from synth.workflow.tally import Latency, Sums, Tally

KEPT_LAUNCHES = 1000


def simulate(
    input: StrPath,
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
    choice, machine = Choice.of(kernels, launches), options.machine(gpu)
    if skip and not (choice.kernels or choice.spans):
        raise UsageError("nothing can be skipped unless launches are chosen, by kernel or by index")
    invocation = options.invocation(input, args, flags, nvcc, stdout)
    rows = _Rows(Latency(machine.launch_latency_cycles), every_launch)
    if choice.kernels:
        # Which kernels a name means, and which launch is their last, is known only at the end.
        stage(on_progress, "Running")
        counter = _Counter(Census(choice))
        with run_program(invocation, machine, counter) as finished:
            symbols = choice.symbols(counter.census)
            last = max(counter.census.kernels[each].last_in_spans for each in symbols)
            timer = _Timer(machine, choice, symbols.__contains__, skip, rows, on_progress)
            replay(finished.recording, machine, timer, last)
        census = counter.census
    else:
        timer = _Timer(machine, choice, lambda _: True, skip, rows, on_progress)
        with run_program(invocation, machine, timer) as finished:
            choice.symbols(census := timer.census)
    totals = rows.tally.totals()
    notes = list(finished.notes)
    if totals.launches < census.launches:
        notes.append(f"The figures are of {totals.launches:,} of {census.launches:,} launches.")
    if timer.skipped:
        notes.append("Earlier launches were not timed, so L2 lacks what they would have left.")
    return Simulated(**dict(totals), gpu=machine.name, notes=tuple(notes), per_launch=rows.kept())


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


class _Counter(Executor):
    def __init__(self, census: Census) -> None:
        self.census = census

    def launch(self, launch: Launch) -> None:
        self.census.count(launch.program.kernel.name)
        super().launch(launch)


class _Timer:
    """The engine that times the launches on which a chosen one's figures depend."""

    def __init__(
        self,
        gpu: Gpu,
        choice: Choice,
        is_chosen_kernel: Callable[[str], bool],
        skip: bool,
        rows: _Rows,
        on_progress: OnProgress | None,
    ) -> None:
        self.census = Census(choice)
        self.skipped = False
        """Whether a launch before a chosen one went untimed."""
        self._untimed = False
        self._choice, self._is_chosen_kernel = choice, is_chosen_kernel
        self._skip, self._rows = skip, rows
        threads = os.process_cpu_count() or 1
        self._simulator = Simulator(gpu, stage(on_progress, "Simulating"), threads=threads)

    def copied(self, address: int, size: int, to_device: bool) -> None:
        self._simulator.copied(address, size, to_device)

    def launch(self, launch: Launch) -> None:
        symbol = launch.program.kernel.name
        index = self.census.count(symbol)
        is_chosen = self._choice.spans_hold(index) and self._is_chosen_kernel(symbol)
        if not is_chosen and (self._skip or index > self._choice.last_index):
            self._untimed = True
            Executor().launch(launch)
            return
        self._simulator.launch(launch)
        timing = self._simulator.launches.pop()
        if is_chosen:
            self.skipped = self._untimed
            self._rows.add(index, timing)
