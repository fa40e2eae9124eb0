"""Scores a proxy on the user's GPGPU-Sim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from synth.errors import OutputError, SimulatorError
from synth.external.gpgpusim import GpgpuSim
from synth.external.log import Log, read_log
from synth.external.setups import Setup
from synth.leftovers import scratch_folder
from synth.profile.naming import stable
from synth.proxy.manifest import Manifest
from synth.workflow.comparison import compare
from synth.workflow.original import Original
from synth.workflow.original_log import check_machine, check_program
from synth.workflow.progress import OnProgress, stage
from synth.workflow.proxy_log import read_proxy_log
from synth.workflow.results import Judged, Simulated
from synth.workflow.running import Invocation
from synth.workflow.tally import Latency, Tally

_SOURCE_SUFFIXES = (".cu", ".c", ".cc", ".cpp", ".cxx")
_SAME_COUNT = 0.005


@dataclass(frozen=True)
class Judge:
    simulator: GpgpuSim
    setup: Setup
    on_progress: OnProgress | None

    def score(
        self, invocation: Invocation, folder: Path, original_log: Path | None, logs: Path
    ) -> Judged:
        """Whatever can fail in seconds is tried before the original's hours begin."""
        known = Original.load(folder)
        given = read_log(original_log) if original_log else None
        with scratch_folder() as scratch:
            proxy = self._built(folder / "proxy.cu", ("-O2",), scratch / "proxy")
            if given:
                config, overrides = self.setup.config, self.setup.overrides
                check_machine(given, self.simulator.options(proxy, config, overrides))
                check_program(given, invocation, self.setup.gpu, self.on_progress)
            else:
                program = self._built(invocation.input, invocation.flags, scratch / "original")
            kept = _new_folder(logs)
            proxy_log = self._run("the proxy", proxy, (), kept / "proxy.log")
            estimate = read_proxy_log(proxy_log.path, {folder: known}).estimate()
            log = given or self._run(
                "the original", program, invocation.args, kept / "original.log"
            )
        original = self._simulated(log)
        scored = compare(original, self._simulated(proxy_log), estimate, known.manifest, folder)
        has_cpu = log.cpu_seconds is not None
        long, short = (
            each.cpu_seconds or 0 if has_cpu else each.elapsed_seconds for each in (log, proxy_log)
        )
        return Judged(
            **dict(scored.model_copy(update={"simulator": proxy_log.simulator})),
            cycle_error=abs(estimate.cycles / original.cycles - 1),
            config=self.setup.config,
            overrides=self.setup.overrides,
            original_log=log.path,
            proxy_log=proxy_log.path,
            original_seconds=long,
            proxy_seconds=short,
            clock="cpu" if has_cpu else "elapsed",
            speedup=long / (short or 1),
            notes=tuple(self._notes(known.manifest, log, proxy_log)),
        )

    def _built(self, input: Path, flags: Sequence[str], folder: Path) -> Path:
        if not input.is_file():
            raise SimulatorError(f"cannot read {input}: there is no such file")
        if input.suffix in _SOURCE_SUFFIXES:
            folder.mkdir()
            program, capability = folder / input.stem, self.setup.capability
            return self.simulator.build(
                input.absolute(), program, capability=capability, flags=flags
            )
        if flags:
            raise SimulatorError(f"{input} is already built, so it takes no compiler flags")
        self.simulator.check(input.absolute())
        return input

    def _run(self, what: str, program: Path, args: Sequence[str], log: Path) -> Log:
        advance = stage(self.on_progress, f"Running {what} on GPGPU-Sim")
        config, overrides = self.setup.config, self.setup.overrides
        return self.simulator.run(
            program, args, config=config, overrides=overrides, log=log, progress=advance
        ).log

    def _simulated(self, log: Log) -> Simulated:
        tally = Tally(Latency(*log.launch_latency))
        for launch in log.launches:
            tally.add(launch, kernel=stable(launch.kernel))
        return Simulated(**dict(tally.totals()), gpu=self.setup.gpu.name)

    def _notes(self, manifest: Manifest, log: Log, proxy_log: Log) -> Iterator[str]:
        toolkit, stands_for = self.simulator.toolkit, manifest.original_thread_instructions
        if abs(log.thread_instructions / stands_for - 1) > _SAME_COUNT:
            yield (
                f"The proxy stands for {stands_for:,} thread instructions, and the original ran "
                f"{log.thread_instructions:,}. So the errors in IPC and in cycles differ."
            )
        if manifest.compiler not in (toolkit.name, f"CUDA {toolkit.major}"):
            yield (
                f"The proxy holds the PTX of {manifest.compiler}, and CUDA {toolkit.major} built "
                f"the original. To compare like with like, shrink with --nvcc {toolkit.nvcc}."
            )
        if any(len(each.kernels) > 1 for each in log.launches):
            yield "The original's launches overlap on several streams, and a proxy's never do."
        if log.launch_latency != proxy_log.launch_latency:
            yield "The logs differ in launch latency, so compare only the figures without it."


def _new_folder(logs: Path) -> Path:
    """A number of its own for each score, so that no log replaces another."""
    number = 1
    while (folder := logs / str(number)).exists():
        number += 1
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        return _new_folder(logs) if folder.exists() else _unwritable(logs, "it is not a folder")
    except OSError as error:
        _unwritable(logs, error.strerror)
    return folder


def _unwritable(logs: Path, why: str | None) -> NoReturn:
    raise OutputError(f"cannot keep logs in {logs}: {why}; name another folder for them") from None
