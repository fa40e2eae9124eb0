"""Finds a machine by a preset's name or a path, and reads it."""

import tomllib
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from synth.errors import MachineError
from synth.gpus.config import CONFIG_NAME, load_config
from synth.gpus.description import Description
from synth.gpus.machine import Gpu, flattened

_PRESETS = Path(__file__).parent / "presets"


class UnknownOptionWarning(UserWarning):
    """A `gpgpusim.config` has an option that GPGPU-Sim does not."""


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def load_gpu(name_or_path: str | Path = "rtx2060") -> Gpu:
    """As `load_description`, with a warning for each unknown option of a config."""
    description = load_description(name_or_path)
    for finding in description.unknown:
        warnings.warn(str(finding), UnknownOptionWarning, stacklevel=2)
    return description.gpu


def load_description(name_or_path: str | Path) -> Description:
    """Reads a preset, a TOML file, a `.config` file, or a folder's `gpgpusim.config`."""
    source = str(name_or_path)
    if source in preset_names():
        return _load_toml(_PRESETS / f"{source}.toml", source)
    path = Path(source)
    if not source or not path.exists():
        raise MachineError(f"{source or '``'}: not a file, nor {_a_preset()}")
    if path.is_dir():
        return load_config(path / CONFIG_NAME)
    if path.suffix.lower() != ".toml" and ".config" in path.name.lower():
        return load_config(path)
    return _load_toml(path, source)


def _load_toml(path: Path, source: str) -> Description:
    """A file gives every parameter, or names a preset as its `base` and gives those that differ."""
    try:
        table = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise MachineError(f"{source}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        hint = "" if path.suffix == ".toml" else "; the name of a GPGPU-Sim config ends in .config"
        raise MachineError(f"{source}: not a TOML machine description: {error}{hint}") from None

    base, summary = table.pop("base", None), str(table.pop("summary", ""))
    sources, estimates = table.pop("sources", {}), table.pop("estimates", {})
    if base is None:
        described = Description(Gpu.from_table(table, source))
    elif base not in preset_names():
        raise MachineError(f"{source}: base: {base!r} is not {_a_preset()}")
    else:
        described = load_description(base)
        try:
            described = described.changed(flattened(table), source)
        except MachineError as error:
            raise MachineError(f"{source}: {str(error).removeprefix(f'{base}: ')}") from None

    estimated = _by_parameter(estimates, described.gpu, f"{source}: estimates")
    cited = _by_parameter(sources, described.gpu, f"{source}: sources")
    return replace(
        described,
        summary=summary,
        sources={**described.sources, **cited, **estimated},
        estimates=described.estimates.difference(cited).union(estimated),
    )


def _by_parameter(remarks: Any, gpu: Gpu, place: str) -> dict[str, str]:
    """A remark on `units.fp32` holds for every parameter below it that has none of its own."""
    if not isinstance(remarks, Mapping):
        raise MachineError(f"{place}: must be a table of texts")
    spread: dict[str, str] = {}
    for prefix, text in sorted(flattened(remarks).items()):
        keys = [key for key in gpu.parameters() if f"{key}.".startswith(f"{prefix}.")]
        if not keys:
            raise MachineError(f"{place}: {prefix}: not a machine parameter")
        spread |= dict.fromkeys(keys, str(text))
    return spread


def _a_preset() -> str:
    return f"one of the presets ({', '.join(preset_names())})"
