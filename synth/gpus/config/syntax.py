"""Splits a config into options, by the rules of GPGPU-Sim's `option_parser.cc`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from synth.errors import MachineError

_MAX_BYTES = 1 << 20
_MAX_INCLUDES = 100
_COMMENT = re.compile(r"#.*")
# A quoted value ends at the first word that ends in a quote.
_WORD = re.compile(r'"(?P<quoted>.*?)"(?!\S)|\S+', re.DOTALL)
_KEY = re.compile(r"-+[^\W\d]")
_INTEGER = re.compile(r"(?P<hex>0x[0-9a-fA-F]{1,16})|(?P<octal>0[0-7]{1,20})|0|[1-9][0-9]{0,19}")


@dataclass(frozen=True)
class Option:
    key: str
    value: str
    """Empty if another key, or the end of the file, follows the key."""
    file: Path
    line: int | None
    """None for one of GPGPU-Sim's defaults."""

    def __str__(self) -> str:
        if self.line is None:
            return f"{self.file}: {self.key} (not set, so `{self.value}`)"
        return f"{self.file}, line {self.line}: {self.key}"

    def refusal(self, expected: str) -> MachineError:
        found = f"`{self.value}`" if self.value else "no value"
        return MachineError(f"{self}: expected {expected}, found {found}")

    def integer(self) -> int:
        if not (number := _INTEGER.fullmatch(self.value.removeprefix("+"))):
            raise self.refusal("a whole number")
        return int(number[0], 16 if number["hex"] else 8 if number["octal"] else 10)

    def choice[T](self, meanings: Mapping[int, T]) -> T:
        if self.integer() not in meanings:
            raise self.refusal(f"one of {', '.join(map(str, meanings))}")
        return meanings[self.integer()]

    def flag(self) -> bool:
        if self.value not in ("0", "1"):
            raise self.refusal("0 or 1")
        return self.value == "1"

    def fields(self, pattern: str, expected: str) -> re.Match[str]:
        """White space can get into a value through quotes, and means nothing there."""
        packed = re.sub(r"\s*([,:;=])\s*", r"\1", self.value)
        if not (found := re.fullmatch(pattern, packed, re.ASCII)):
            raise self.refusal(expected)
        return found

    def integers(self, separator: str, counts: range, expected: str) -> list[int]:
        more = f"{{{counts[0] - 1},{counts[-1] - 1}}}"
        found = self.fields(rf"\d{{1,10}}(?:{separator}\d{{1,10}}){more}", expected)
        return [int(each) for each in found[0].split(separator)]


def read_options(path: Path) -> list[Option]:
    """In the order in which they take effect, with each `-config` replaced by its file's."""
    opened = 0

    def expanded(file: Path, includers: tuple[Path, ...], place: str) -> Iterator[Option]:
        nonlocal opened
        text, identity = _text(file, place), file.resolve()
        if identity in includers:
            raise MachineError(f"{place}: the file includes itself")
        if (opened := opened + 1) > _MAX_INCLUDES:
            raise MachineError(f"{place}: more than {_MAX_INCLUDES} files are included")
        for option in _options(file, text):
            if option.key != "-config":
                yield option
            elif not option.value:
                raise option.refusal("a file's name")
            else:
                # GPGPU-Sim runs in the first file's folder, and looks for all the others there.
                included = path.parent / option.value
                yield from expanded(included, (*includers, identity), f"{option}: {included}")

    return list(expanded(path, (), str(path)))


def _text(file: Path, place: str) -> str:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise MachineError(f"{place}: {error.strerror}") from None
    if "\0" in text:
        raise MachineError(f"{place}: not ASCII or UTF-8 text")
    if len(text) > _MAX_BYTES:
        raise MachineError(f"{place}: over {_MAX_BYTES >> 20} MiB, too large for a config")
    return _COMMENT.sub("", text)


def _options(file: Path, text: str) -> list[Option]:
    options: list[Option] = []
    line, counted, awaits_value = 1, 0, False
    for word in _WORD.finditer(text):
        line, counted = line + text.count("\n", counted, word.start()), word.start()
        if word["quoted"] is None and word[0].startswith('"'):
            after = f" {options[-1].key}:" if options else ""
            raise MachineError(f"{file}, line {line}:{after} the quote is never closed")
        if _KEY.match(word[0]):
            options.append(Option(word[0], "", file, line))
            awaits_value = True
        elif awaits_value:
            value = word[0] if word["quoted"] is None else " ".join(word["quoted"].split())
            options[-1] = Option(options[-1].key, value, file, options[-1].line)
            awaits_value = False
        else:
            raise MachineError(f"{file}, line {line}: {_stray(word[0], options, line)}")
    return options


def _stray(word: str, before: list[Option], line: int) -> str:
    if before and before[-1].line == line:
        return (
            f"{before[-1].key}: expected one value, but `{word:.60}` follows `{before[-1].value}`"
        )
    return f"`{word:.60}` is not an option: those start with `-`, and comments with `#`"
