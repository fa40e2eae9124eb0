"""Compares an emitted proxy with its original."""

import tempfile
from pathlib import Path

from synth.errors import FormatError
from synth.frontend import Toolkit
from synth.gpus import Gpu
from synth.proxy.emit import parse_output
from synth.proxy.manifest import Manifest, shortfall
from synth.timing.results import LaunchTiming
from synth.timing.simulator import Simulator
from synth.workflow.progress import OnProgress, stage
from synth.workflow.results import Scored, Simulated
from synth.workflow.running import Invocation, run_program
from synth.workflow.tally import Tally


def simulate_proxy(
    source: Path, manifest: Manifest, gpu: Gpu, toolkit: Toolkit, on_progress: OnProgress | None
) -> tuple[Simulated, float]:
    """The emitted file, built and run like any other program; and its estimate of the cycles."""
    total = manifest.proxy_thread_instructions
    tally = Tally(gpu)
    cycles: list[int] = []

    def note(launch: LaunchTiming) -> None:
        tally.add(launch)
        cycles.append(launch.cycles)

    simulator = Simulator(gpu, stage(on_progress, "Simulating the proxy", total), note)
    with tempfile.TemporaryFile("w+") as printed:
        with run_program(Invocation(source, (), (), toolkit, printed), gpu, simulator):
            printed.seek(0)
        output = parse_output(printed.read())
    if output.id != manifest.id or len(output.launches) != len(cycles):
        raise FormatError(f"{source} is not the proxy that its manifest describes")
    timed = zip(output.launches, cycles, strict=True)
    return tally.result(), sum(launch.weight * taken for launch, taken in timed)


def compare(
    original: Simulated, proxy: Simulated, cycles: float, manifest: Manifest, folder: Path
) -> Scored:
    ipc = manifest.original_thread_instructions / cycles
    error = abs(ipc / original.ipc - 1)
    reduction = original.thread_instructions / proxy.thread_instructions
    why = shortfall(error, manifest.max_error, reduction)
    return Scored(
        folder=folder,
        ipc_error=error,
        raw_ipc_error=abs(proxy.ipc / original.ipc - 1),
        instruction_reduction=reduction,
        estimated_ipc=ipc,
        estimated_cycles=cycles,
        met=why is None,
        shortfall=why,
        original=original,
        proxy=proxy,
        manifest=manifest,
    )
