"""The call that predicts a profile's time analytically."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field
lazy import numpy as np

from synth.errors import UsageError
from synth.gpus import Gpu
from synth.models.mwp_cwp import Inputs, Solution, solve
from synth.profile.file import load_profile
from synth.profile.schema import KernelProfile, Profile
from synth.workflow.kernel_names import source_name
from synth.workflow.machines import machine_of
from synth.workflow.results import Result
from synth.workflow.tools import chosen_kernels
lazy from synth.jit import Array
lazy from synth.models.emulation import GAP, LATENCY
lazy from synth.models.latency_gap import Emulated, budget_for
lazy from synth.models.mwp_inputs import derived_inputs
lazy from synth.models.resources import RESOURCES
lazy from synth.models.sensitivity import savings
lazy from synth.workflow.options import StrPath

type Model = Literal["latency-gap", "mwp-cwp"]
type Limit = Literal["latency", "throughput"]


class Sensitivity(Result):
    resource: str
    limit: Limit
    """Which of the two speed-ups is greater."""
    speedup_with_twice_the_throughput: float
    speedup_with_half_the_latency: float
    utilization: float
    """The share of the time for which it is busy, on the busiest SM."""


class Prediction(Result):
    cycles: float
    """Without launch latency."""
    bottleneck: str | None
    """None only if no sensitivity analysis was asked for."""
    limit: Limit | None
    launches: int
    cycles_with_launch_latency: float
    thread_instructions: int | None
    """This and the next three are None for raw inputs with no profile."""
    warp_instructions: int | None
    ipc: float | None
    ipc_with_launch_latency: float | None
    resources: tuple[Sensitivity, ...] = ()
    """latency-gap only: those in use, with the greatest speed-up first."""
    mwp_cwp: Solution | None = None
    """mwp-cwp only: the equations for one launch, of the stratum that takes the most time."""
    sync_cycles: float | None = None
    """mwp-cwp only: the barriers' part of `cycles`."""


class KernelPrediction(Prediction):
    name: str
    symbol: str = Field(repr=False)


class Predicted(Prediction):
    model: Model
    gpu: str
    kernels: tuple[KernelPrediction, ...]
    """With the most cycles first."""


def predict(
    profile: StrPath | Profile | None = None,
    *,
    gpu: StrPath | Gpu = "rtx2060",
    model: Model = "latency-gap",
    kernel: str | None = None,
    sensitivity: bool = True,
    inputs: Mapping[str, float | str] | None = None,
) -> Predicted:
    """The cycles of each kernel of a profile and of all of them, and what limits them.

    For a sweep, pass a loaded `Profile`: what does not depend on the machine is then worked out
    once. `sensitivity=False` makes latency-gap several times faster, and names no bottleneck.
    `inputs` replace those that mwp-cwp derives, and with all of them no profile is needed.
    """
    if model not in get_args(Model.__value__):
        raise UsageError(f"the model is `latency-gap` or `mwp-cwp`, not `{model}`")
    if inputs and model != "mwp-cwp":
        raise UsageError("raw inputs are for the model `mwp-cwp`")
    machine = machine_of(gpu)
    if profile is None:
        if not inputs or kernel:
            raise UsageError("name a profile, or give all of the inputs of the model `mwp-cwp`")
        fields = _counts([], machine, (solution := solve(Inputs.given(inputs))).cycles)
        fields |= _explained([(1, solution)])
        return Predicted(**fields, model=model, gpu=machine.name, kernels=())

    kernels = chosen_kernels(opened(profile).kernels, kernel)
    if model == "mwp-cwp":
        parts, whole = _by_mwp_cwp(kernels, machine, inputs or {})
    else:
        parts, whole = _by_latency_gap(kernels, machine, sensitivity)
    each = (
        KernelPrediction(**fields, name=source_name(one.name), symbol=one.name)
        for one, fields in zip(kernels, parts, strict=True)
    )
    ranked = tuple(sorted(each, key=lambda one: -one.cycles))
    return Predicted(**whole, model=model, gpu=machine.name, kernels=ranked)


def opened(source: StrPath | Profile) -> Profile:
    """A proxy's folder stands for the profile in it."""
    if isinstance(source, Profile):
        return source
    path = Path(source)
    return load_profile(path / "profile.json" if path.is_dir() else path)


type _Fields = dict[str, Any]


def _counts(kernels: Sequence[KernelProfile], gpu: Gpu, cycles: float) -> _Fields:
    launches = sum(each.launches for each in kernels) or 1
    threads = sum(each.thread_instructions for each in kernels) or None
    with_latency = cycles + launches * gpu.launch_latency_cycles
    return {
        "cycles": cycles,
        "launches": launches,
        "cycles_with_launch_latency": with_latency,
        "thread_instructions": threads,
        "warp_instructions": sum(each.warp_instructions for each in kernels) or None,
        "ipc": threads and threads / cycles,
        "ipc_with_launch_latency": threads and threads / with_latency,
    }


def _by_latency_gap(
    kernels: Sequence[KernelProfile], gpu: Gpu, sensitivity: bool
) -> tuple[list[_Fields], _Fields]:
    def fields(some: Sequence[KernelProfile], cycles: float, busy: Array, saved: Array) -> _Fields:
        ranked = _ranked(cycles, busy, saved) if sensitivity else ()
        bottleneck, limit = (ranked[0].resource, ranked[0].limit) if ranked else (None, None)
        named = {"bottleneck": bottleneck, "limit": limit, "resources": ranked}
        return _counts(some, gpu, cycles) | named

    rows = []
    for kernel in kernels:
        budget, launches = budget_for(kernel), np.array([each.launches for each in kernel.strata])
        models = [Emulated(kernel, each, gpu, gpu.sm.count, budget) for each in kernel.strata]
        cycles = launches * [each.cycles() for each in models]
        saved = savings(models, cycles) if sensitivity else np.zeros(0)
        rows.append((float(cycles.sum()), launches @ [each.busy for each in models], saved))
    totals: Any = map(sum, zip(*rows, strict=True))
    parts = [fields([kernel], *row) for kernel, row in zip(kernels, rows, strict=True)]
    return parts, fields(kernels, *totals)


def _ranked(cycles: float, busy: Array, saved: Array) -> tuple[Sensitivity, ...]:
    speedups = cycles / (cycles - saved)
    # Where two resources are both full, doubling one gains nothing, and the busier comes first.
    order = np.lexsort((-busy, -speedups.max(axis=0).round(2)))
    return tuple(
        Sensitivity(
            resource=RESOURCES[each],
            limit="latency" if saved[LATENCY, each] > saved[GAP, each] else "throughput",
            speedup_with_twice_the_throughput=speedups[GAP, each],
            speedup_with_half_the_latency=speedups[LATENCY, each],
            utilization=min(busy[each] / cycles, 1),
        )
        for each in order
        if busy[each] or saved[:, each].any()
    )


def _by_mwp_cwp(
    kernels: Sequence[KernelProfile], gpu: Gpu, inputs: Mapping[str, float | str]
) -> tuple[list[_Fields], _Fields]:
    def fields(some: Sequence[KernelProfile], solved: list[tuple[int, Solution]]) -> _Fields:
        cycles = sum(launches * each.cycles for launches, each in solved)
        return _counts(some, gpu, cycles) | _explained(solved)

    rows = [
        [
            (each.launches, solve(Inputs.given({**derived_inputs(kernel, each, gpu), **inputs})))
            for each in kernel.strata
        ]
        for kernel in kernels
    ]
    parts = [fields([kernel], row) for kernel, row in zip(kernels, rows, strict=True)]
    return parts, fields(kernels, [each for row in rows for each in row])


def _explained(solved: list[tuple[int, Solution]]) -> _Fields:
    """The bottleneck is the case under which the most cycles fall, or else the barriers."""
    cycles: Counter[str] = Counter()
    for launches, each in solved:
        cycles["compute" if each.is_issue_bound else each.case] += round(
            launches * each.exec_cycles
        )
        cycles["barrier"] += round(launches * each.sync_cycles)
    bottleneck = cycles.most_common(1)[0][0]
    return {
        "bottleneck": bottleneck,
        "limit": "throughput" if bottleneck in ("memory", "compute") else "latency",
        "mwp_cwp": max(solved, key=lambda pair: pair[0] * pair[1].cycles)[1],
        "sync_cycles": sum(launches * each.sync_cycles for launches, each in solved),
    }
