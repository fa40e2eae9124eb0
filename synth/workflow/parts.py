"""The engines that profile or time only the launches that a user chose."""

from collections.abc import Callable

from synth.emulator.device import Executor, Launch, Progress
from synth.gpus import Gpu
from synth.profile.profiler import Profiler
from synth.timing.results import LaunchTiming
from synth.timing.simulator import Simulator
from synth.workflow.choice import Census, Choice

type KernelTest = Callable[[str], bool]


class Counter(Executor):
    def __init__(self, choice: Choice) -> None:
        self.census = Census(choice)

    def launch(self, launch: Launch) -> None:
        self.census.count(launch.program.kernel.name)
        super().launch(launch)


class PartProfiler:
    def __init__(self, choice: Choice, is_chosen_kernel: KernelTest, profiler: Profiler) -> None:
        self.census, self.profiler = Census(choice), profiler
        self._choice, self._is_chosen_kernel = choice, is_chosen_kernel

    def copied(self, address: int, size: int, to_device: bool) -> None:
        self.profiler.copied(address, size, to_device)

    def launch(self, launch: Launch) -> None:
        symbol = launch.program.kernel.name
        if self._choice.spans_hold(self.census.count(symbol)) and self._is_chosen_kernel(symbol):
            self.profiler.launch(launch)
        else:
            self.profiler.pass_over(launch)


class Timer:
    """Times the chosen launches and, unless it may skip them, those before, for the caches."""

    def __init__(
        self,
        gpu: Gpu,
        choice: Choice,
        is_chosen_kernel: KernelTest,
        skip: bool,
        report: Callable[[int, LaunchTiming], None],
        progress: Progress,
        threads: int = 1,
    ) -> None:
        self.census = Census(choice)
        self._untimed = self._skipped = False
        self._choice, self._is_chosen_kernel = choice, is_chosen_kernel
        self._skip, self._report = skip, report
        self._simulator = Simulator(gpu, progress, threads=threads)

    @property
    def notes(self) -> list[str]:
        cold = "Earlier launches were not timed, so L2 lacks what they would have left."
        return [cold] if self._skipped else []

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
            self._skipped = self._untimed
            self._report(index, timing)
