"""Reads a machine from a preset or from a user's TOML file."""

import tomllib
from dataclasses import replace
from pathlib import Path

from synth.errors import MachineError
from synth.gpus.description import Description
from synth.gpus.machine import Gpu, flattened

_PRESETS = Path(__file__).parent / "presets"


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def load_gpu(name_or_path: str | Path = "rtx2060") -> Gpu:
    return load_description(name_or_path).gpu


def load_description(name_or_path: str | Path) -> Description:
    """A file gives every parameter, or names a preset as its `base` and gives those that differ."""
    source = str(name_or_path)
    path = _PRESETS / f"{source}.toml" if source in preset_names() else Path(source)
    try:
        table = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise MachineError(f"{source}: not a file, nor {_a_preset()}") from None
    except OSError as error:
        raise MachineError(f"{source}: {error.strerror}") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise MachineError(f"{source}: not a TOML machine description: {error}") from None

    base, summary = table.pop("base", None), table.pop("summary", "")
    if base is None:
        return Description(Gpu.from_table(table, source), summary)
    if base not in preset_names():
        raise MachineError(f"{source}: base: {base!r} is not {_a_preset()}")
    try:
        return replace(load_description(base).changed(flattened(table), source), summary=summary)
    except MachineError as error:
        raise MachineError(f"{source}: {str(error).removeprefix(f'{base}: ')}") from None


def _a_preset() -> str:
    return f"one of the presets ({', '.join(preset_names())})"
