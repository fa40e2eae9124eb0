"""Parameters' values as people write them: `1.5MiB`, `1.4GHz`, `gto`, `0,32KiB`."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from synth.documents import encodable
from synth.errors import UsageError

# NVIDIA's documents and GPGPU-Sim both mean 1,024 bytes by KB.
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: 1024**power
    for power, prefix in enumerate("kmg", 1)
    for suffix in ("ib", "b", "")
}
_MEGAHERTZ = {"": 1, "mhz": 1, "ghz": 1000}
_QUANTITY = re.compile(r"\s*(\d{1,20}(?:\.\d{1,20})?)\s*([a-z]*)\s*", re.IGNORECASE | re.ASCII)
_WORDS = {"true": True, "false": False, "none": None}
_LISTS = ("compute_capability", "l1.shared_carveouts")


def in_bytes(value: object) -> object:
    """Text with a unit becomes a number. Anything else is left for the schema to judge."""
    if not isinstance(value, str):
        return value
    size = _scaled(value, _BYTES, "a size like 4096, 32KiB or 1.5MiB")
    if size.denominator != 1:
        raise ValueError(f"`{value}` is not a whole number of bytes")
    return int(size)


def in_megahertz(value: object) -> object:
    if not isinstance(value, str):
        return value
    return float(_scaled(value, _MEGAHERTZ, "a clock like 1365, 1365MHz or 1.4GHz"))


def _scaled(text: str, units: Mapping[str, int], expected: str) -> Fraction:
    quantity = _QUANTITY.fullmatch(text)
    if quantity is None or quantity[2].lower() not in units:
        raise ValueError(f"`{encodable(text)}` is not {expected}")
    return Fraction(quantity[1]) * units[quantity[2].lower()]


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Turns `KEY=VALUE` strings, as `--set` takes them, into changes. A key's last value wins."""
    changes = {}
    for setting in settings:
        key, _, text = (part.strip() for part in setting.partition("="))
        if not key or not text:
            raise UsageError(f"`{setting}` is not KEY=VALUE, like l2.size=1MiB")
        changes[key] = _parsed(key, text)
    return changes


def _parsed(key: str, text: str) -> Any:
    if key == "name":
        return text
    if key not in _LISTS:
        return _scalar(text)
    separators = "[,.]" if key == "compute_capability" else ","
    items = re.split(separators, text.removeprefix("[").removesuffix("]"))
    return [_scalar(item.strip()) for item in items]


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError, RecursionError:
        return text


def as_text(key: str, value: Any) -> str:
    """The text from which `parse_settings` gives the same value back."""
    if isinstance(value, tuple):
        separator = "." if key == "compute_capability" else ","
        return separator.join(as_text(key, each) for each in value)
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if value and re.search("bytes|size|carveouts", key):
        for unit in ("MiB", "KiB"):
            if value % _BYTES[unit.lower()] == 0:
                return f"{value // _BYTES[unit.lower()]}{unit}"
    return str(value)
