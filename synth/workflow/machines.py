"""The calls behind `synth gpus`, and any call's `gpu`. They start without the emulator."""

import os
from collections.abc import Mapping
from typing import Any

from synth.gpus import Description, Finding, Gpu, load_description, load_gpu, preset_names
from synth.gpus.granules import LINE_BYTES
from synth.workflow.results import Result


class Overview(Result):
    name: str
    summary: str
    compute_capability: tuple[int, int]
    sms: int
    clock_mhz: float
    l2_bytes: int
    """What is simulated: `l2.size`, rounded down to whole sets."""
    dram_bytes_per_second: float


class Listed(Result):
    gpus: tuple[Overview, ...]


class Described(Overview):
    parameters: dict[str, Any]
    """By dotted key, as `Gpu.changed` takes them."""
    sources: dict[str, str]
    estimates: tuple[str, ...]
    """The keys whose values nobody has published or measured."""
    unknown: tuple[Finding, ...]
    not_modelled: tuple[Finding, ...]


def list_gpus() -> Listed:
    """The presets."""
    return Listed(gpus=tuple(_overview(load_description(name)) for name in preset_names()))


def describe_gpu(
    gpu: str | os.PathLike[str] | Gpu, changes: Mapping[str, Any] | None = None
) -> Described:
    """The effective machine, and where each of its parameters comes from."""
    found = Description(gpu) if isinstance(gpu, Gpu) else load_description(os.fspath(gpu))
    found = found.changed(changes or {})
    parameters = found.gpu.parameters()
    del parameters["name"]
    return Described(
        **dict(_overview(found)),
        parameters=parameters,
        sources={key: found.sources[key] for key in parameters if key in found.sources},
        estimates=tuple(key for key in parameters if key in found.estimates),
        unknown=found.unknown,
        not_modelled=found.not_modelled,
    )


def machine_of(gpu: str | os.PathLike[str] | Gpu) -> Gpu:
    return gpu if isinstance(gpu, Gpu) else load_gpu(os.fspath(gpu))


def _overview(description: Description) -> Overview:
    gpu, dram = description.gpu, description.gpu.dram
    bytes_per_clock = dram.channels * dram.bus_bytes * dram.transfers_per_clock
    return Overview(
        name=gpu.name,
        summary=description.summary,
        compute_capability=gpu.compute_capability,
        sms=gpu.sm.count,
        clock_mhz=gpu.sm.clock_mhz,
        l2_bytes=gpu.l2_slices * gpu.l2_sets * gpu.l2.ways * LINE_BYTES,
        dram_bytes_per_second=bytes_per_clock * dram.clock_mhz * 1e6,
    )
