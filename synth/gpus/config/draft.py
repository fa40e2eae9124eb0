"""A machine's parameters while they are gathered from a config, each with its options."""

from typing import Any

from synth.gpus.config.options import Options, finding
from synth.gpus.config.syntax import Option
from synth.gpus.description import Description
from synth.gpus.machine import Gpu, nested


class Draft:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.values: dict[str, Any] = {}
        self._origins: dict[str, tuple[Option, ...]] = {}
        self._not_modelled = list(options.not_modelled())

    def put(self, key: str, value: Any, *origins: Option) -> None:
        self.values[key], self._origins[key] = value, origins

    def put_integer(self, key: str, option_key: str) -> None:
        self.put(key, self.options[option_key].integer(), self.options[option_key])

    def put_latency(self, key: str, option_key: str) -> None:
        option = self.options[option_key]
        if option.integer() == 0:
            self.differs(option, "the latency is 1 cycle")
        self.put(key, max(option.integer(), 1), option)

    def differs(self, option: Option, here: str) -> None:
        """Records that the simulator does not do what this option says, and what it does."""
        self._not_modelled.append(finding(option, here))

    def finished(self, name: str) -> Description:
        places = {key: "; ".join(map(str, options)) for key, options in self._origins.items()}
        path = str(self.options.path)
        return Description(
            Gpu.from_table(nested({"name": name} | self.values), path, places),
            summary=f"from {path}",
            sources={key: ", ".join(map(self._cited, each)) for key, each in self._origins.items()},
            unknown=self.options.unknown,
            not_modelled=tuple(
                sorted(self._not_modelled, key=lambda each: (not each.line, each.file, each.line))
            ),
        )

    def _cited(self, option: Option) -> str:
        if option.line is None:
            return f"{option.key} (default)"
        file = "" if option.file == self.options.path else f"{option.file}, "
        return f"{option.key} ({file}line {option.line})"
