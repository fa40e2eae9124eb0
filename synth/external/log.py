"""Reads a log of GPGPU-Sim or Accel-Sim into the figures of each launch."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from synth.errors import LogError
from synth.external.log_lines import kernels_headed, log_lines, logged_count
from synth.external.log_report import (
    REQUIRED,
    LoggedLaunch,
    Report,
    launch_between,
    launch_latency,
    option_number,
)

CPU_SECONDS_LABEL = "kernel-synth: CPU seconds"
"""Starts the line that we add to the log of a run that we made."""

_LIMITS = {
    "-gpgpu_max_cycle": "gpu_tot_sim_cycle",
    "-gpgpu_max_insn": "gpu_tot_sim_insn",
    "-gpgpu_max_cta": "gpu_tot_issued_cta",
    "-gpgpu_max_completed_cta": "gpu_tot_issued_cta",
}
_OPTION = re.compile(r"(-\S++)[ \t]++(.*?)# ")
_REGISTERS = re.compile(r"Kernel '(\S+)' : regs=(\d+)")
_VERSION = re.compile(r"GPGPU-Sim Simulator Version (\S+)")
_ELAPSED = re.compile(r"gpgpu_simulation_time = .*\((\d+) sec\)")
_FATAL = re.compile(r"ERROR \*\*|\*\* ERROR|Assertion .* failed|Segmentation fault|syntax error")


@dataclass(frozen=True)
class Log:
    path: Path
    simulator: str
    """Such as "GPGPU-Sim 4.2.0"."""
    options: Mapping[str, str]
    """Every option's effective value, by its name with the dash."""
    registers: Mapping[str, int]
    launches: tuple[LoggedLaunch, ...]
    stopped_early: bool
    elapsed_seconds: int
    """By the simulator's own wall clock."""
    cpu_seconds: float | None
    """Known only for a run that we made."""

    @property
    def trace_driven(self) -> bool:
        return "-trace" in self.options

    @property
    def launch_latency(self) -> tuple[int, int]:
        """The cycles that are added for each launch, and for each block."""
        return launch_latency(self.options)

    @property
    def cycles(self) -> int:
        return sum(each.cycles for each in self.launches)

    @property
    def thread_instructions(self) -> int:
        return sum(each.thread_instructions for each in self.launches)

    @property
    def ipc(self) -> float:
        return self.thread_instructions / self.cycles


def read_log(path: str | os.PathLike[str], *, allow_early_stop: bool = False) -> Log:
    """Refuses a log that lacks any launch, unless a `-gpgpu_max_*` limit is allowed to end it."""
    with _reading(Path(path)) as reader:
        for line in log_lines(reader.path):
            reader.take(line)
        return reader.finish(allow_early_stop)


def read_option_dump(path: Path) -> Mapping[str, str]:
    """Of any log, however it ends."""
    with _reading(path) as reader:
        for line in itertools.takewhile(lambda each: kernels_headed(each) is None, log_lines(path)):
            reader.take(line)
        return reader.options


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[_Reader]:
    try:
        yield _Reader(path)
    except ValueError as error:
        raise LogError(f"{path} is damaged: {error}") from None


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._version: str | None = None
        self.options: dict[str, str] = {}
        self._registers: dict[str, int] = {}
        self._launches: list[LoggedLaunch] = []
        self._before = Report([])
        self._report: Report | None = None
        self._begun = self._elapsed = 0
        self._cpu_seconds: float | None = None
        self._fatal: str | None = None
        self._exited = self._stopped = False

    def take(self, line: str) -> None:
        if (kernels := kernels_headed(line)) is not None:
            self._close_report()
            self._report = Report(kernels)
        elif "GPGPU-Sim" in line:
            self._take_message(line)
        elif "launching kernel name" in line and "-trace" in self.options:
            self._begun += 1
        elif self._report and not self._report.ended:
            self._report.take(line)
            if "gpgpu_simulation_time" in line and (found := _ELAPSED.search(line)):
                self._elapsed, self._report.ended = logged_count(found[1]), True
        elif line.startswith(CPU_SECONDS_LABEL) and (found := re.search(r"\b\d{1,12}\.\d+", line)):
            self._cpu_seconds = float(found[0])
        elif not self._begun and (found := _OPTION.match(line)):
            self.options.setdefault(found[1], found[2].rstrip())
        elif _FATAL.search(line):
            self._fatal = self._fatal or line.strip()

    def _take_message(self, line: str) -> None:
        if "pushing kernel" in line:
            self._begun += 1
        elif "*** exit detected ***" in line:
            self._exited = True
        elif "break due to reaching the maximum" in line:
            self._stopped = True
        elif found := _REGISTERS.search(line):
            self._registers[found[1]] = logged_count(found[2])
        elif found := _VERSION.search(line):
            if self._begun:
                raise LogError(f"{self.path} holds more than one run; give each its own log")
            self._version = found[1]
        elif found := _OPTION.match(line):
            self.options.setdefault(found[1], found[2].rstrip())
        elif _FATAL.search(line):
            self._fatal = self._fatal or line.strip()

    def _close_report(self) -> None:
        report, number = self._report, len(self._launches) + 1
        if report is None:
            return
        if missing := [name for name in REQUIRED if name not in report.counters]:
            raise LogError(f"{self.path} is damaged: launch {number} has no {missing[0]}")
        total, self._report = report.counters["gpu_tot_sim_cycle"], None
        if not report.kernels:
            # It repeats the last report, as after a limit, or is of a machine that idled.
            self._before.counters["gpu_tot_sim_cycle"] = total
            return
        earlier = self._before.counters.get("gpu_tot_sim_cycle", 0)
        if earlier + report.counters["gpu_sim_cycle"] != total:
            raise LogError(
                f"{self.path} is damaged: the cycles up to launch {number} do not add up to its "
                "gpu_tot_sim_cycle, so lines are missing"
            )
        self._launches.append(launch_between(self._before, report, self.options))
        self._before = report

    def finish(self, allow_early_stop: bool) -> Log:
        if self._version is None and not self.options:
            raise LogError(f"{self.path} is not a log of GPGPU-Sim or Accel-Sim")
        if self._report and self._report.ended:
            self._close_report()
        # A program can end before the simulator's thread has said that it met a limit.
        limits = self._limits_reached()
        self._stopped |= bool(limits)
        if self._stopped and not allow_early_stop:
            cause = f", by {' and '.join(limits)}" if limits else ""
            raise LogError(f"{self.path} is of a run that was stopped early{cause}")
        if not self._stopped:
            self._refuse_unfinished()
        if not self.options:
            raise LogError(f"{self.path} lacks the option dump, which gives the launch latency")
        if not self._launches:
            why = "functional simulation has no cycles" if self._begun else "no kernel was launched"
            raise LogError(f"{self.path} times no launch: {why}")
        simulator = "Accel-Sim" if "-trace" in self.options else f"GPGPU-Sim {self._version or ''}"
        return Log(
            path=self.path,
            simulator=simulator.strip(),
            options=self.options,
            registers=self._registers,
            launches=tuple(self._launches),
            stopped_early=self._stopped,
            elapsed_seconds=self._elapsed,
            cpu_seconds=self._cpu_seconds,
        )

    def _refuse_unfinished(self) -> None:
        timed = sum(len(each.kernels) for each in self._launches)
        cut = f"{self.path} is cut short after {timed} whole launch{'' if timed == 1 else 'es'}"
        if self._fatal and (not self._exited or not timed or timed < self._begun):
            raise LogError(f"{cut}, by an error: {self._fatal}")
        if not self._exited:
            raise LogError(f"{cut}: the simulator was killed, crashed or is still running")
        if timed < self._begun and (timed or self._report):
            raise LogError(f"{cut} of {self._begun}: the program ended without waiting for them")

    def _limits_reached(self) -> list[str]:
        return [
            f"{option} {limit}"
            for option, counter in _LIMITS.items()
            if 0
            < (limit := option_number(self.options, option, 0))
            <= self._before.counters.get(counter, 0)
        ]
