"""Finds a machine by a preset's name or a path, and reads it."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from synth.documents import load_toml
from synth.errors import FormatError, MachineError
from synth.gpus.config import config_file, load_config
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
    return load_config(config_file(path)) if names_config(source) else _load_toml(path, source)


def names_config(name_or_path: str | Path) -> bool:
    """Whether this is a `gpgpusim.config` or its folder, and not a preset or a TOML file."""
    if str(name_or_path) in preset_names():
        return False
    path = Path(name_or_path)
    return path.is_dir() or (path.suffix.lower() != ".toml" and ".config" in path.name.lower())


def _load_toml(path: Path, source: str) -> Description:
    """A file gives every parameter, or names a preset as its `base` and gives those that differ."""
    try:
        table = {"name": path.stem} | load_toml(path, "machine description")
    except FormatError as error:
        hint = "" if path.suffix == ".toml" else "; the name of a GPGPU-Sim config ends in .config"
        raise MachineError(f"{error}{hint}") from None

    base, summary = table.pop("base", None), str(table.pop("summary", ""))
    remarks = {kind: table.pop(kind, {}) for kind in ("sources", "estimates")}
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
    return _with_remarks(replace(described, summary=summary), remarks, source)


def _with_remarks(described: Description, tables: Mapping[str, Any], source: str) -> Description:
    """A remark on `units.fp32` holds for every parameter below it that has none of its own."""
    remarks = []
    for kind, table in tables.items():
        if not isinstance(table, Mapping):
            raise MachineError(f"{source}: {kind}: must be a table of texts")
        remarks += [(prefix, kind, str(text)) for prefix, text in flattened(table).items()]
    parameters = described.gpu.parameters()
    sources, estimates = dict(described.sources), set(described.estimates)
    for prefix, kind, text in sorted(remarks):
        keys = {key for key in parameters if f"{key}.".startswith(f"{prefix}.")}
        if not keys:
            raise MachineError(f"{source}: {kind}: {prefix}: not a machine parameter")
        sources |= dict.fromkeys(keys, text)
        estimates = estimates | keys if kind == "estimates" else estimates - keys
    return replace(described, sources=sources, estimates=frozenset(estimates))


def _a_preset() -> str:
    return f"one of the presets ({', '.join(preset_names())})"
