"""The launches that a user chose, by kernel and by index."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from synth.errors import UsageError
from synth.workflow.kernel_names import kernels_named, source_name

type Indices = int | str | Iterable[int | str]

_OPEN_END = sys.maxsize
_NAMED_KERNELS = 20
_LABEL = re.compile(r" \[(--(?:kernel|launch) .*)\]$")


@dataclass(frozen=True)
class Choice:
    """A launch must be of one of the kernels and in one of the spans. An empty part allows all."""

    kernels: tuple[str, ...]
    spans: tuple[range, ...]

    @classmethod
    def of(cls, kernels: str | Iterable[str] | None, launches: Indices | None) -> Self:
        names = (kernels,) if isinstance(kernels, str) else tuple(kernels or ())
        if "" in names:
            raise UsageError("a kernel's name cannot be empty")
        parts = [launches] if isinstance(launches, int | str) else launches or ()
        return cls(names, tuple(_span(text) for each in parts for text in str(each).split(",")))

    @classmethod
    def of_label(cls, label: str) -> Self:
        """The choice that a profile or a proxy was made with."""
        found = _LABEL.search(label)
        words = shlex.split(found[1]) if found else []
        given = list(zip(words[::2], words[1::2], strict=False))
        kernels = [value for option, value in given if option == "--kernel"]
        return cls.of(kernels, [value for option, value in given if option == "--launch"])

    def __bool__(self) -> bool:
        return bool(self.kernels or self.spans)

    @property
    def ranges(self) -> list[str]:
        return [_text(each) for each in self.spans]

    def check_skip(self, skip: bool) -> None:
        if skip and not self:
            raise UsageError(
                "nothing can be skipped unless launches are chosen, by kernel or by index"
            )

    def label(self, program: str) -> str:
        """The name of this part of a program."""
        words = [word for name in self.kernels for word in ("--kernel", name)]
        words += ["--launch", ",".join(self.ranges)] if self.spans else []
        return f"{program} [{shlex.join(words)}]" if words else program

    @property
    def last_index(self) -> int:
        return max((span[-1] for span in self.spans), default=_OPEN_END)

    def spans_hold(self, index: int) -> bool:
        return not self.spans or any(index in span for span in self.spans)

    def symbols(self, census: Census) -> set[str]:
        """The chosen kernels' mangled names. Every part of the choice must match some launch."""
        for span in self.spans:
            if span.start > census.launches:
                raise UsageError(
                    f"there is no launch {span.start}: they are numbered 1 to {census.launches}"
                )
        chosen = set() if self.kernels else set(census.kernels)
        for name in self.kernels:
            if not (named := kernels_named(census.kernels, name)):
                raise UsageError(
                    f"no kernel is named `{name}`; the program ran {_listed(census.kernels)}"
                )
            chosen.update(named)
        if not any(census.kernels[symbol].last_in_spans for symbol in chosen):
            kernels = {symbol: census.kernels[symbol] for symbol in sorted(chosen)}
            raise UsageError(f"none of the chosen launches is of {_listed(kernels)}")
        return chosen


@dataclass
class Launches:
    """Of one kernel."""

    first: int
    last: int = 0
    count: int = 0
    last_in_spans: int = 0


@dataclass
class Census:
    """What a program launched, in memory that follows its kernels and not its launches."""

    choice: Choice
    launches: int = 0
    kernels: dict[str, Launches] = field(default_factory=dict)

    def last_of(self, symbols: Iterable[str]) -> int:
        """The index of the last launch of these kernels that the spans hold."""
        return max(self.kernels[each].last_in_spans for each in symbols)

    def note(self, chosen: int) -> list[str]:
        is_part = chosen < self.launches
        return [f"The figures are of {chosen:,} of {self.launches:,} launches."] if is_part else []

    def count(self, symbol: str) -> int:
        """Gives the launch its index."""
        self.launches += 1
        seen = self.kernels.setdefault(symbol, Launches(self.launches))
        seen.last, seen.count = self.launches, seen.count + 1
        if self.choice.spans_hold(self.launches):
            seen.last_in_spans = self.launches
        return self.launches


def _span(text: str) -> range:
    found = re.fullmatch(r"\s*([0-9]{1,18})(-([0-9]{1,18})?)?\s*", text)
    if not found:
        raise UsageError(f"`{text}` is not a launch's index or a range of them, like 3, 5-8 or 9-")
    first = int(found[1])
    last = int(found[3]) if found[3] else _OPEN_END - 1 if found[2] else first
    if first < 1:
        raise UsageError("launches are counted from 1, as GPGPU-Sim counts them")
    if last < first:
        raise UsageError(f"the range `{text}` ends before it starts")
    return range(first, last + 1)


def _text(span: range) -> str:
    if len(span) == 1:
        return str(span.start)
    return f"{span.start}-{'' if span.stop == _OPEN_END else span[-1]}"


def _listed(kernels: Mapping[str, Launches]) -> str:
    def described(symbol: str, seen: Launches) -> str:
        if seen.count == 1:
            return f"{source_name(symbol)} (launch {seen.first})"
        return f"{source_name(symbol)} ({seen.count} launches from {seen.first} to {seen.last})"

    named = [described(*each) for each in list(kernels.items())[:_NAMED_KERNELS]]
    more = f" and {len(kernels) - len(named)} more" if len(kernels) > len(named) else ""
    return ", ".join(named) + more
