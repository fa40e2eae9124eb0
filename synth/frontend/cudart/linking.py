"""Joins the PTX of files that were built as relocatable device code and use each other's names."""

import dataclasses
import re
from collections.abc import Sequence

from synth.frontend.fatbin import EmbeddedPtx

_LINKAGE = r"^(?:\.(?P<linkage>extern|visible|weak|common)\s+)?"
_VARIABLE = re.compile(
    _LINKAGE + r"\.(?:global|const)\b[^=\n]*?\s(?P<name>[\w$]+)[\[\]\d]*\s*(?:=.*)?;$", re.M
)
_FUNCTION = re.compile(_LINKAGE + r"\.(?:entry|func)\s*(?:\([^)]*\))?\s*(?P<name>[\w$]+)", re.M)
_HEADING = re.compile(r"^\.(?:version|target|address_size)\b.*", re.M)
_FILE_NUMBER = re.compile(r"(\.file\s+|\.loc\s+|inlined_at\s+)(\d+)")
_WORD = re.compile(r"(?<![\w$.%])[\w$]+")
_FILES_PER_PART = 10_000


def linked(parts: Sequence[EmbeddedPtx]) -> list[EmbeddedPtx]:
    """The parts that define or use another's names become one. The rest stay apart."""
    if len(parts) < 2:
        return list(parts)
    used = [_names(part.text, "extern") for part in parts]
    offered = [_names(part.text, "visible", "weak", "common") for part in parts]
    shared = set[str]().union(*used) & set[str]().union(*offered)
    joined = [
        part
        for part, *names in zip(parts, used, offered, strict=True)
        if shared & set().union(*names)
    ]
    if not joined:
        return list(parts)
    whole = dataclasses.replace(joined[0], text=_join([part.text for part in joined], shared))
    return [whole, *(part for part in parts if part not in joined)]


def _names(text: str, *linkages: str | None, kinds: Sequence[re.Pattern[str]] = ()) -> set[str]:
    found = (each for kind in kinds or (_VARIABLE, _FUNCTION) for each in kind.finditer(text))
    return {each["name"] for each in found if each["linkage"] in linkages}


def _join(texts: list[str], shared: set[str]) -> str:
    seen: set[str] = set()
    for index, text in enumerate(texts):
        # Each file has its own copy of static names, and of inline and template functions.
        own = _names(text, None) | _names(text, "weak", kinds=[_FUNCTION])
        own |= set(re.findall(r"\$L__\w+(?=:)", text))
        texts[index] = _set_apart(text, index, own & seen)
        seen |= own
    whole = "".join(texts)
    definitions = {
        each["name"]: each[0] for each in _VARIABLE.finditer(whole) if each["linkage"] != "extern"
    }
    defined = set(definitions)

    # A name must be declared before it is used, so a variable moves to its first mention.
    def place(variable: re.Match[str]) -> str:
        name = variable["name"]
        return definitions.pop(name, "") if name in defined else variable[0]

    def declare(function: re.Match[str]) -> str:
        is_ours = function["name"] in shared
        return function[0].replace(".extern", ".visible") if is_ours else function[0]

    return _FUNCTION.sub(declare, _VARIABLE.sub(place, whole))


def _set_apart(text: str, index: int, clashing: set[str]) -> str:
    if not index:
        return text
    text = _WORD.sub(lambda word: f"{word[0]}${index}" if word[0] in clashing else word[0], text)
    text = _FILE_NUMBER.sub(lambda at: f"{at[1]}{int(at[2]) + index * _FILES_PER_PART}", text)
    return _HEADING.sub("", text)
