"""Sums simulated launches, and compares an emitted proxy with its original."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from synth.errors import FormatError
from synth.frontend import Toolkit
from synth.gpus import Gpu
from synth.proxy.emit import parse_output
from synth.proxy.manifest import Manifest, shortfall
from synth.timing.results import LaunchTiming
from synth.timing.simulator import Simulator
from synth.workflow.progress import OnProgress, stage
from synth.workflow.results import Scored, Simulated, Timing
from synth.workflow.running import Invocation, run_program

_SUMMED = (
    "cycles thread_instructions warp_instructions "
    "l1_accesses l1_misses l2_accesses l2_misses dram_reads dram_writes"
)


def _totals(launches: Sequence[LaunchTiming], gpu: Gpu) -> dict[str, Any]:
    sums = {name: sum(getattr(each, name) for each in launches) for name in _SUMMED.split()}
    with_latency = sums["cycles"] + len(launches) * gpu.launch_latency_cycles
    stalls: Counter[str] = Counter()
    for launch in launches:
        stalls.update(launch.stalls)
    lanes = sum(each.simt_efficiency * each.warp_instructions for each in launches)
    return sums | {
        "launches": len(launches),
        "cycles_with_launch_latency": with_latency,
        "ipc": sums["thread_instructions"] / sums["cycles"],
        "ipc_with_launch_latency": sums["thread_instructions"] / with_latency,
        "occupancy": sum(each.occupancy * each.cycles for each in launches) / sums["cycles"],
        "simt_efficiency": lanes / sums["warp_instructions"],
        "stalls": stalls,
    }


def summarize(simulator: Simulator, notes: tuple[str, ...] = ()) -> Simulated:
    by_kernel: dict[str, list[LaunchTiming]] = defaultdict(list)
    for launch in simulator.launches:
        by_kernel[launch.kernel].append(launch)
    gpu = simulator.gpu
    kernels = {name: Timing(**_totals(each, gpu)) for name, each in by_kernel.items()}
    return Simulated(gpu=gpu.name, kernels=kernels, notes=notes, **_totals(simulator.launches, gpu))


def simulate_proxy(
    source: Path, manifest: Manifest, gpu: Gpu, toolkit: Toolkit, on_progress: OnProgress | None
) -> tuple[Simulated, float]:
    """The emitted file, built and run like any other program; and its estimate of the cycles."""
    total = manifest.proxy_thread_instructions
    simulator = Simulator(gpu, stage(on_progress, "Simulating the proxy", total))
    with tempfile.TemporaryFile("w+") as printed:
        with run_program(Invocation(source, (), (), toolkit, printed), gpu, simulator):
            printed.seek(0)
        output = parse_output(printed.read())
    if output.id != manifest.id or len(output.launches) != len(simulator.launches):
        raise FormatError(f"{source} is not the proxy that its manifest describes")
    timed = zip(output.launches, simulator.launches, strict=True)
    return summarize(simulator), sum(launch.weight * timing.cycles for launch, timing in timed)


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
