"""The options in force in a config, set against those that GPGPU-Sim knows."""

import difflib
import functools
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from synth.errors import MachineError
from synth.gpus.config.syntax import Option, read_options
from synth.gpus.description import Finding

# A slip of a letter or two. An option that a user has added differs by a word.
_MISSPELLING_SIMILARITY = 0.88
_RESEMBLANCE = 0.7


@functools.cache
def _known() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("known.toml").read_text(encoding="utf-8"))


@functools.cache
def known_keys() -> frozenset[str]:
    known = _known()
    return frozenset((*known["used"], *known["fixed"], *known["traces"], *known["ignored"]))


def finding(option: Option, reason: str, nearest: str | None = None) -> Finding:
    return Finding(str(option.file), option.line, option.key, option.value, reason, nearest)


class Options:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._given = {option.key: option for option in read_options(path)}
        if not self._given:
            raise MachineError(f"{path}: holds no options")
        self.unknown = tuple(
            self._unknown(option) for key, option in self._given.items() if key not in known_keys()
        )

    def __getitem__(self, key: str) -> Option:
        """One of the options that we use, as the file gives it or at its default."""
        return self._or_default(key, _known()["used"][key])

    def not_modelled(self) -> Iterator[Finding]:
        """The options that describe something which the simulator does in only one way."""
        for key, fixed in _known()["fixed"].items():
            option = self._or_default(key, fixed["default"])
            if option.value not in fixed["modelled"] and (option.line or fixed["modelled"]):
                yield finding(option, fixed["here"])
        for key in _known()["traces"]:
            if key in self._given:
                yield finding(self._given[key], "for Accel-Sim's traces; PTX is simulated")

    def _or_default(self, key: str, default: str) -> Option:
        return self._given.get(key) or Option(key, default, self.path, None)

    def _unknown(self, option: Option) -> Finding:
        def similarity(key: str) -> float:
            return difflib.SequenceMatcher(None, option.key[:100].lower(), key.lower()).ratio()

        # In `-key=value` the value would hide the likeness.
        glued = option.key.partition("=")[0]
        if glued in known_keys():
            raise MachineError(f"{option}: a space, not `=`, comes between {glued} and its value")
        unset = _known()["used"].keys() - self._given
        nearest = max(sorted(known_keys()), key=lambda key: (similarity(key), key in unset))
        reason = f"unknown, and ignored; the nearest known option is {nearest}"
        if nearest in unset:
            default = f"its default, `{self[nearest].value}`"
            if similarity(nearest) >= _MISSPELLING_SIMILARITY:
                raise MachineError(
                    f"{option}: unknown, and {nearest} would stay at {default}. Correct the "
                    f"spelling or, if this option is your own, set {nearest} too"
                )
            if similarity(nearest) >= _RESEMBLANCE:
                reason += f", which stays at {default}"
        return finding(option, reason, nearest)
