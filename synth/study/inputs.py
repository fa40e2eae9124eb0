"""The files on which a job's result depends, and their digests."""

import functools
import hashlib
import importlib.metadata
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from synth.errors import FormatError

SOURCE_SUFFIXES = (".cu", ".c", ".cc", ".cpp", ".cxx")

_CODE_SUFFIXES = (*SOURCE_SUFFIXES, ".h", ".cuh", ".hh", ".hpp", ".inc", ".inl", ".cl", ".toml")
_NAMED = re.compile(
    r"""\bsave\s*=\s*["'][^\n"']*["']|#\s*include\s*<([^>\n]+)>"""
    r"""|"((?:[^"\\\n]|\\.)*)"|(?<!\w)'([^'\n]*)'"""
)
_PACKAGE = Path(__file__).parents[1]
_PRESENTATION = ("cli", "report", "study")
_RUN_BY_JOBS = ("tasks.py", "judging.py")


@dataclass(frozen=True)
class Inputs:
    folder: Path
    """The study file's, in which its programs run."""
    code: dict[Path, str]
    data: dict[Path, str]
    """The digests, by file. A program may also write to what looks like its data."""

    @property
    def identity(self) -> dict[str, str]:
        """It stays the same when the folder is moved."""
        digests = self.code | self.data
        return {os.path.relpath(path, self.folder): digests[path] for path in digests}

    def check_unchanged(self) -> None:
        for path, planned in self.code.items():
            if file_digest(path) != planned:
                raise FormatError(f"{path} has changed since the study began")


def find_inputs(
    folder: Path, input: Path, args: Sequence[str], flags: Sequence[str], listed: Sequence[str]
) -> Inputs:
    """The input, each file that is named in an argument, a flag or a source, and those listed."""
    searched = [folder, *(folder / each.removeprefix("-I") for each in flags)]
    words = [part for word in (*args, *flags) for part in (word, word.partition("=")[2])]
    kernels = [input.with_suffix(".cl")] if input.suffix in SOURCE_SUFFIXES else []
    if input.suffix not in (*_CODE_SUFFIXES, ".json"):
        kernels += [*input.parent.glob("*.cl"), *folder.glob("*.cl")]
    waiting = [input, *_files([*kernels, *(folder / each for each in words)])]
    waiting += [each for pattern in listed for each in _listed(folder, pattern)]
    digests: dict[Path, str] = {}
    while waiting:
        if (path := waiting.pop()) not in digests:
            digests[path] = file_digest(path)
            if path.suffix in _CODE_SUFFIXES:
                names = {"".join(each) for each in _NAMED.findall(path.read_text(errors="ignore"))}
                waiting += _files(
                    base / name for name in names for base in (path.parent, *searched)
                )
    code = {each for each in digests if each == input or each.suffix in _CODE_SUFFIXES}
    return Inputs(
        folder,
        {each: digests[each] for each in sorted(code)},
        {each: digests[each] for each in sorted(digests.keys() - code)},
    )


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    """A program that reads /proc/meminfo has not changed when that has."""
    found = (Path(os.path.normpath(each)) for each in paths if each.is_file())
    return (each for each in found if each.parts[1] not in ("proc", "sys", "dev"))


def _listed(folder: Path, pattern: str) -> list[Path]:
    whole = folder / pattern
    base = Path(whole.anchor) if Path(pattern).is_absolute() else folder
    matches = [whole] if whole.exists() else [*base.glob(str(whole.relative_to(base)))]
    if not matches:
        raise FormatError(f"files: nothing matches {whole}")
    return [*_files(each for match in matches for each in (match, *match.rglob("*")))]


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from None


@functools.cache
def package_digest() -> str:
    """Of all in this package that can change a result, so that a changed checkout counts too."""
    digest = hashlib.sha256(importlib.metadata.version("kernel-synth").encode())
    templates = next(filter(Path.is_dir, (_PACKAGE / "templates", _PACKAGE.parent / "templates")))
    for root, suffixes in ((_PACKAGE, (".py", ".toml", ".lark")), (templates, (".j2",))):
        for path in sorted(root.rglob("*")):
            counts = path.relative_to(root).parts[0] not in _PRESENTATION
            if path.suffix in suffixes and (counts or path.name in _RUN_BY_JOBS):
                digest.update(path.read_bytes())
    return digest.hexdigest()
