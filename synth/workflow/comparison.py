"""Compares an emitted proxy with its original."""

import tempfile
from pathlib import Path

from synth.errors import FormatError
from synth.frontend import Toolkit
from synth.gpus import Gpu
from synth.proxy.emit import parse_output
from synth.proxy.manifest import Manifest
from synth.timing.simulator import Simulator
from synth.workflow.original import Original
from synth.workflow.progress import OnProgress, stage
from synth.workflow.results import Scored, Simulated, Totals
from synth.workflow.running import Invocation, run_program
from synth.workflow.tally import Latency, Tally


def simulate_proxy(
    source: Path, original: Original, gpu: Gpu, toolkit: Toolkit, on_progress: OnProgress | None
) -> tuple[Simulated, Totals]:
    """The emitted file, built and run like any other program; and its estimate of the original."""
    total = original.manifest.proxy_thread_instructions
    simulator = Simulator(gpu, stage(on_progress, "Simulating the proxy", total))
    with tempfile.TemporaryFile("w+") as printed:
        with run_program(Invocation(source, (), (), toolkit, printed), gpu, simulator):
            printed.seek(0)
        output = parse_output(printed.read())
    if output.id != original.manifest.id or len(output.launches) != len(simulator.launches):
        raise FormatError(f"{source} is not the proxy that its manifest describes")
    tally = Tally(Latency(gpu.launch_latency_cycles))
    for launch in simulator.launches:
        tally.add(launch)
    estimate = original.extrapolate(output.launches, simulator.launches, tally.latency)
    return Simulated(**dict(tally.totals()), gpu=gpu.name), estimate


def compare(
    original: Simulated, proxy: Simulated, estimate: Totals, manifest: Manifest, folder: Path
) -> Scored:
    error = abs(estimate.ipc / original.ipc - 1)
    reduction = original.thread_instructions / proxy.thread_instructions
    raw_error = abs(proxy.ipc / original.ipc - 1)
    why = manifest.shortfall(raw_error if manifest.match == "raw" else error, reduction)
    return Scored(
        folder=folder,
        ipc_error=error,
        raw_ipc_error=raw_error,
        instruction_reduction=reduction,
        estimated_ipc=estimate.ipc,
        estimated_cycles=estimate.cycles,
        met=why is None,
        shortfall=why,
        original=original,
        proxy=proxy,
        estimate=estimate,
        manifest=manifest,
    )
