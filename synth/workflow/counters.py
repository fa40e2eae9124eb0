"""Extrapolates the counters that a user's statistics file names."""

from collections import defaultdict
from collections.abc import Sequence

from synth.external.stats import Series, Statistic, read_series
from synth.workflow.estimates import EstimatedCounter
from synth.workflow.proxy_log import ProxyLog
from synth.workflow.results import Totals

# A weighted sum of these would weight launch latency, or a rate. The estimate has them right.
_ESTIMATED = {
    "gpu_sim_cycle": "cycles_with_launch_latency",
    "gpu_tot_sim_cycle": "cycles_with_launch_latency",
    "gpu_sim_insn": "thread_instructions",
    "gpu_tot_sim_insn": "thread_instructions",
    "gpu_ipc": "ipc_with_launch_latency",
    "gpu_tot_ipc": "ipc_with_launch_latency",
    "gpgpu_n_tot_w_icount": "warp_instructions",
    "kernel_launch_uid": "launches",
}


def estimate_counters(
    run: ProxyLog, totals: Totals, statistics: Sequence[Statistic]
) -> tuple[EstimatedCounter, ...]:
    found = read_series(run.log.path, statistics) if statistics else ()
    return tuple(_estimated(each, run, totals) for each in found)


def _estimated(series: Series, run: ProxyLog, totals: Totals) -> EstimatedCounter:
    kernels: dict[str, float] = defaultdict(float)
    value, problem = None, series.problem
    if field := _ESTIMATED.get(series.label or ""):
        kernels = {name: getattr(timing, field) for name, timing in totals.kernels.items()}
        value, problem = getattr(totals, field), None
    elif not problem:
        for launch, count in zip(run.output.launches, series.counts, strict=True):
            if launch.weight:
                kernels[run.original.kernel_of(launch.kernel)] += (
                    launch.weight * launch.scale * count
                )
        value = sum(kernels.values())
    return EstimatedCounter(
        pattern=series.pattern, label=series.label, value=value, kernels=kernels, problem=problem
    )
