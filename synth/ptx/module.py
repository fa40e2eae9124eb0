"""A PTX module, split into its top-level parts. A function is parsed only when it is used."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from synth.errors import PtxError
from synth.ptx.parser import Function, Location, parse_function, parse_variables
from synth.ptx.special_registers import GRID_STATE, RESERVED_SHARED
from synth.ptx.syntax import Variable

_COMMENT_OR_STRING = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_FOREIGN = re.compile(r'"[^"\n]*"|([^\0-\x7f])')
_START = re.compile(r"\S")
_LINE_DIRECTIVE = re.compile(r"\.(version|target|address_size|file|loc)\b[^\n]*")
_FILE = re.compile(r'\.file\s+(\d{1,9})\s+"([^"]*)"')
_OCTAL = re.compile(rb"\\([23][0-7]{2})")
_PUNCTUATION = re.compile(r"[{};=]")
_BRACE = re.compile(r"[{}]")
_FUNCTION = re.compile(r"\.(entry|func)\s*+(?:\([^()]*\))?\s*+([\w$]+)")
_DATA = re.compile(r"(\.\w+\s+)*?\.(global|const|shared)\b(?!\s*\.(texref|surfref|samplerref))")
_FUNCTION_ADDRESSES = 0x0400_0000
# Memory that a driver provides, by the special registers that point to it.
_DRIVERS_VARIABLES = {
    "%envreg": Variable(GRID_STATE, "global", 8, 8),
    "%reserved_smem": Variable(RESERVED_SHARED, "shared", 1024, 16),
}


class Module:
    def __init__(self, text: str) -> None:
        self.variables: dict[str, Variable] = {}
        self.kernel_names: list[str] = []
        self.files: dict[int, str] = {}
        self._headers: set[int] = set()
        self._addresses: dict[str, int] = {}
        self._address_taken: list[str] | None = None
        self._sources: dict[str, tuple[str, int]] = {}
        self._parsed: dict[str, Function] = {}
        for part, line in _parts(_without_comments(text)):
            self._add(part, line)
        self.variables |= {
            each.name: each for sign, each in _DRIVERS_VARIABLES.items() if sign in text
        }

    def _add(self, part: str, line: int) -> None:
        if file := _FILE.match(part):
            self.files[int(file[1])] = PurePosixPath(_unescaped(file[2])).name
            if "/include/" in file[2]:
                self._headers.add(int(file[1]))
        elif part.split()[:2] == [".address_size", "32"]:
            raise PtxError("32-bit PTX is not supported; build for a 64-bit host")
        elif header := _FUNCTION.search(part.partition("{")[0]):
            self._addresses.setdefault(header[2], _FUNCTION_ADDRESSES + 16 * len(self._addresses))
            if part.endswith("}"):
                self._sources[header[2]] = part, line
                if header[1] == "entry":
                    self.kernel_names.append(header[2])
        elif _DATA.match(part):
            self.variables |= {each.name: each for each in parse_variables(part, line)}

    def defines(self, name: str) -> bool:
        return name in self._sources

    def declares(self, name: str) -> bool:
        """Whether this is a function, even if its body is elsewhere."""
        return name in self._addresses

    def source_line(self, location: Location, called: bool) -> str | None:
        """None within a function from a library's header, whose caller's line says more."""
        known = location.line and location.file in self.files
        if not known or ((called or location.inlined) and location.file in self._headers):
            return None
        return f"{self.files[location.file]}:{location.line}"

    def first_line(self, name: str) -> int:
        return self._sources[name][1]

    def function(self, name: str) -> Function:
        if name not in self._parsed:
            function = parse_function(*self._sources[name])
            if function.name != name:
                raise PtxError(f"PTX line {self.first_line(name)}: {function.name} is not a name")
            self._parsed[name] = function
        return self._parsed[name]

    def function_address(self, name: str) -> int:
        """A number that stands for the function in a pointer. No memory lies there."""
        return self._addresses[name]

    def address_taken(self) -> list[str]:
        """The functions that an indirect call can reach."""
        if self._address_taken is None:
            texts = [each.initializer for each in self.variables.values()]
            for source, _ in self._sources.values():
                texts += re.findall(r"\b(?:mov|selp|st)\.[^;]*", source)
            words = set(re.findall(r"[\w$]+", " ".join(texts))).difference(self.kernel_names)
            self._address_taken = [name for name in self._sources if name in words]
        return self._address_taken


def _unescaped(string: str) -> str:
    """Compilers write each byte that is not ASCII in octal."""
    escaped = string.encode(errors="replace")
    return _OCTAL.sub(lambda each: bytes([int(each[1], 8)]), escaped).decode(errors="replace")


def _without_comments(text: str) -> str:
    """What is left is ASCII, as PTX requires, apart from strings."""
    code = _COMMENT_OR_STRING.sub(_blank_comment, text)
    if not code.isascii() and (found := next((n for n in _FOREIGN.finditer(code) if n[1]), None)):
        line = code.count("\n", 0, found.start()) + 1
        raise PtxError(f"PTX line {line}: the character {found[1]!a} is not ASCII")
    return code


def _blank_comment(match: re.Match[str]) -> str:
    if match[0].startswith("/*") and not match[0][2:].endswith("*/"):
        line = match.string.count("\n", 0, match.start()) + 1
        raise PtxError(f"PTX line {line}: a comment never ends")
    return match[0] if match[0].startswith('"') else "\n" * match[0].count("\n") or " "


def _parts(text: str) -> Iterator[tuple[str, int]]:
    """Each directive, variable and function, with its first line."""
    position, line = 0, 1
    while first := _START.search(text, position):
        start = first.start()
        line += text.count("\n", position, start)
        position = _end_of_part(text, start)
        if position <= start:
            raise PtxError(f"PTX line {line}: `{text[start : start + 60].strip()}` never ends")
        yield text[start:position].rstrip(), line
        line += text.count("\n", start, position)


def _end_of_part(text: str, start: int) -> int:
    """Where the part ends, or 0 if it does not."""
    if directive := _LINE_DIRECTIVE.match(text, start):
        return directive.end()
    mark = _PUNCTUATION.search(text, start)
    if not mark or mark[0] != "{":
        return text.find(";", start) + 1
    depth = 0
    for brace in _BRACE.finditer(text, mark.start()):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return 0
