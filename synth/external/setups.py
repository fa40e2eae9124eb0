"""The config and the options under which GPGPU-Sim is a given machine."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synth.errors import MachineError
from synth.external.gpgpusim import GpgpuSim, StrPath
from synth.external.overrides import overrides_for
from synth.gpus import Gpu, load_description
from synth.gpus.config import config_file
from synth.gpus.config.syntax import read_options
from synth.gpus.loading import names_config

TESTED_CONFIGS = {"rtx2060": "SM75_RTX2060", "rtx3070": "SM86_RTX3070", "qv100": "SM7_QV100"}


@dataclass(frozen=True)
class Setup:
    config: Path
    overrides: dict[str, str]
    gpu: Gpu
    """What a host program is shown on our emulator."""

    @property
    def capability(self) -> int:
        major, minor = self.gpu.compute_capability
        return 10 * major + minor


def setup_for(simulator: GpgpuSim, gpu: StrPath | Gpu, changes: Mapping[str, Any]) -> Setup:
    """A config is used as it is. Any other machine is a tested config and what differs from it."""
    if isinstance(gpu, Gpu):
        return _from_preset(simulator, gpu, changes)
    if not names_config(os.fspath(gpu)):
        return _from_preset(simulator, load_description(os.fspath(gpu)).gpu, changes)
    config = config_file(Path(gpu))
    if changes:
        wanted = load_description(config).gpu.changed(changes)
        return Setup(config, overrides_for(config, wanted, changes), wanted)
    try:
        return Setup(config, {}, load_description(config).gpu)
    except MachineError:
        # A changed simulator may take values that mean nothing to ours, such as a new scheduler.
        return Setup(config, {}, _likeness(config))


def _from_preset(simulator: GpgpuSim, gpu: Gpu, changes: Mapping[str, Any]) -> Setup:
    presets = {name: load_description(name).gpu for name in TESTED_CONFIGS}
    kin = (name for name in presets if presets[name].compute_capability == gpu.compute_capability)
    if (preset := next(kin, None)) is None:
        raise MachineError(
            f"GPGPU-Sim has no config for {gpu.name}; give a gpgpusim.config, or a machine that "
            f"is based on {', '.join(TESTED_CONFIGS)}"
        )
    config = config_file(simulator.tested_config(TESTED_CONFIGS[preset]))
    changed, stock = gpu.changed(changes), presets[preset].parameters()
    differing = {
        key: value
        for key, value in changed.parameters().items()
        if key != "name" and (value != stock[key] or key in changes)
    }
    if not differing:
        return Setup(config, {}, changed)
    wanted = load_description(config).gpu.changed(differing)
    return Setup(config, overrides_for(config, wanted, differing), changed)


def _likeness(config: Path) -> Gpu:
    """A preset with the figures of the config by which programs choose their grids."""
    given = {each.key: each for each in read_options(config)}

    def number(name: str, default: int) -> int:
        return given[f"-gpgpu_{name}"].integer() if f"-gpgpu_{name}" in given else default

    capability = number("compute_capability_major", 7), number("compute_capability_minor", 0)
    presets = [load_description(name).gpu for name in TESTED_CONFIGS]
    base = next((each for each in presets if each.compute_capability == capability), presets[0])
    sms = number("n_clusters", base.sm.count) * number("n_cores_per_cluster", 1)
    return base.changed({"name": str(config), "compute_capability": capability, "sm.count": sms})
