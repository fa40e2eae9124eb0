"""Runs an original or a proxy alone on the user's GPGPU-Sim, as each half of a score does."""

from collections.abc import Sequence
from pathlib import Path

from synth.errors import SimulatorError
from synth.leftovers import scratch_folder
from synth.study.inputs import file_digest
from synth.workflow.judging import Judge
from synth.workflow.original import Original
from synth.workflow.proxy_log import read_proxy_log
from synth.workflow.results import Simulated, Totals


class OneSidedJudge(Judge):
    """The seconds that it returns are the simulator's CPU time."""

    def check_library(self, planned_digest: str) -> None:
        if file_digest(self.simulator.runtime) != planned_digest:
            raise SimulatorError(f"{self.simulator.runtime} has changed since the study began")

    def original(
        self, input: Path, args: Sequence[str], flags: Sequence[str], kept_log: Path
    ) -> tuple[Simulated, float | None]:
        with scratch_folder() as scratch:
            program = self._built(input, flags, scratch / "original")
            log = self._run("the original", program, args, kept_log)
        return self._simulated(log), log.cpu_seconds

    def proxy(self, folder: Path, kept_log: Path) -> tuple[Simulated, Totals, float | None]:
        raw, seconds = self.original(folder / "proxy.cu", (), ("-O2",), kept_log)
        return raw, read_proxy_log(kept_log, {folder: Original.load(folder)}).estimate(), seconds
