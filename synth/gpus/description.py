"""A machine, with what its file says beside the parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from synth.gpus.machine import Gpu


@dataclass(frozen=True)
class Finding:
    """An option of a `gpgpusim.config` that has no effect here."""

    file: str
    line: int | None
    """None if the file leaves the option at GPGPU-Sim's default."""
    key: str
    value: str
    reason: str
    nearest: str | None = None
    """For an unknown key, the known one that is most like it."""

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{place}: {self.key}: {self.reason}"


@dataclass(frozen=True)
class Description:
    gpu: Gpu
    summary: str = ""
    sources: Mapping[str, str] = field(default_factory=dict)
    """Where each value comes from, by dotted key."""
    estimates: frozenset[str] = frozenset()
    unknown: tuple[Finding, ...] = ()
    not_modelled: tuple[Finding, ...] = ()

    def changed(self, changes: Mapping[str, Any], source: str = "changed") -> Self:
        return replace(
            self,
            gpu=self.gpu.changed(changes),
            sources={**self.sources, **dict.fromkeys(changes, source)},
            estimates=self.estimates.difference(changes),
        )
