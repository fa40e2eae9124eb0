"""The machines of a study: each GPU, with each combination of the swept parameters."""

import contextlib
import functools
import hashlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synth.errors import MachineError
from synth.gpus import Gpu, load_description, preset_names
from synth.gpus.values import as_text
from synth.study.file import StudyFile
from synth.study.inputs import file_digest
from synth.study.tasks import Machine
from synth.workflow.study_results import Value
lazy from synth.external.gpgpusim import GpgpuSim
lazy from synth.external.run_folder import config_text
lazy from synth.external.setups import setup_for

_MOST_DESIGNS = 100_000
_PANEL_L2_SCALES = (1 / 8, 1 / 4, 1 / 2, 2)
_PANEL_DRAM_SCALE = 1 / 4


@dataclass(frozen=True)
class Judged:
    """How GPGPU-Sim is made to be a design."""

    config: Path
    overrides: dict[str, str]
    config_digest: str


@dataclass(frozen=True)
class Design:
    gpu: str
    """As the study's file names it."""
    settings: dict[str, Value]
    """The swept parameters."""
    machine: Machine
    clock_mhz: float
    capability: tuple[int, int]
    judged: Judged | None

    @functools.cached_property
    def name(self) -> str:
        changes = ", ".join(f"{key}={as_text(key, value)}" for key, value in self.settings.items())
        return f"{self.gpu} ({changes})" if changes else self.gpu


class Designs:
    """A key that starts with `-` is an option of GPGPU-Sim's own, such as one that a user added."""

    def __init__(
        self, study: StudyFile, folder: Path, evaluators: set[str], simulator: GpgpuSim | None
    ) -> None:
        self._study, self._simulator = study, simulator
        self._is_only_judged = evaluators == {"gpgpusim"}
        presets = preset_names()
        self._sources = {gpu: gpu if gpu in presets else str(folder / gpu) for gpu in study.gpus}
        self._loaded = functools.cache(load_description)
        for key in (*study.set, *study.sweep):
            if key.startswith("-") and not self._is_only_judged:
                raise MachineError(f"{key}: only the evaluator `gpgpusim` takes its options")
            if key in study.set and key in study.sweep:
                raise MachineError(f"{key}: it is both set and swept")
            if key == "name":
                raise MachineError("name: not a machine parameter")
        if (count := len(study.gpus) * math.prod(map(len, study.sweep.values()))) > _MOST_DESIGNS:
            raise MachineError(f"sweep: {count:,} machines, and the most is {_MOST_DESIGNS:,}")
        self.unswept = {gpu: self._design(gpu, {}) for gpu in study.gpus}
        self.all = [design for gpu in study.gpus for design in self._swept(gpu)]

    def baseline(self, gpu: str) -> Design:
        """The swept design that is most like the GPU: its own values, or else the middle ones."""
        own, designs = self.unswept[gpu].machine.gpu.parameters(), self._of(gpu)
        wanted = {}
        for key in self._study.sweep:
            values = [*dict.fromkeys(each.settings[key] for each in designs)]
            wanted[key] = own[key] if own.get(key) in values else values[len(values) // 2]
        return next(each for each in designs if each.settings == wanted)

    @functools.cached_property
    def panel(self) -> tuple[Machine, ...]:
        """More machines on which the search checks a cut.

        A cut has a smaller working set, which shows only where the original's stops fitting L2.
        The sizes are not the sweep's own, or else one more of those would make new proxies.
        """
        home = self.unswept[self._study.gpus[0]].machine.gpu
        if (given := self._study.shrink.panel) is not None:
            return tuple(Machine.of(home.changed(each)) for each in given)
        machines = []
        for scale in _PANEL_L2_SCALES if "l2.size" in self._study.sweep else ():
            size, clock = int(scale * home.l2.size), _PANEL_DRAM_SCALE * home.dram.clock_mhz
            with contextlib.suppress(MachineError):
                machines.append(home.changed({"l2.size": size, "dram.clock_mhz": clock}))
        return tuple(map(Machine.of, machines))

    def notes(self) -> Iterator[str]:
        """The options in a gpgpusim.config of which our simulator and models know nothing."""
        for source in () if self._is_only_judged else self._sources.values():
            yield from map(str, self._loaded(source).unknown)

    def _of(self, gpu: str) -> list[Design]:
        return [each for each in self.all if each.gpu == gpu]

    def _swept(self, gpu: str) -> Iterator[Design]:
        sweep, seen = self._study.sweep, set()
        for values in itertools.product(*sweep.values()):
            design = self._design(gpu, dict(zip(sweep, values, strict=True)))
            if design.name in seen:
                raise MachineError(f"sweep: {design.name} is there twice")
            seen.add(design.name)
            yield design

    def _design(self, name: str, swept: dict[str, Any]) -> Design:
        source, given = self._sources[name], self._study.set | swept
        options = {key: _option(key, each) for key, each in given.items() if key.startswith("-")}
        changes = {key: each for key, each in given.items() if key not in options}
        judged = None
        if self._simulator:
            setup = setup_for(self._simulator, source, changes)
            judged = Judged(setup.config, setup.overrides | options, _config_digest(setup.config))
        # A changed GPGPU-Sim may take a config that we can't.
        gpu = setup.gpu if self._is_only_judged else self._loaded(source).gpu.changed(changes)
        settings = {key: swept[key] if key in options else _value(gpu, key) for key in swept}
        return Design(
            name, settings, Machine.of(gpu), gpu.sm.clock_mhz, gpu.compute_capability, judged
        )


def _option(key: str, value: object) -> str:
    if not isinstance(value, int | float | str) or not str(value).isprintable():
        raise MachineError(f"{key}: an option of GPGPU-Sim is a number or one line of text")
    return str(int(value) if isinstance(value, bool) else value)


def _value(gpu: Gpu, key: str) -> Value:
    """In the machine's own units. What is not a number is as `--set` takes it."""
    value: Any = functools.reduce(getattr, key.split("."), gpu)
    return value if type(value) in (int, float) else as_text(key, value)


def _config_digest(config: Path) -> str:
    text = config_text(config, {})
    named = (config.parent / word for word in text.replace('"', " ").split())
    beside = [*filter(Path.is_file, named), *sorted(config.parent.glob("*.xml"))]
    return hashlib.sha256(" ".join([text, *map(file_digest, beside)]).encode()).hexdigest()
