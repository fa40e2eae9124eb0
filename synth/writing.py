"""Writes files whole or not at all."""

import contextlib
import fcntl
import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from synth.errors import OutputError
from synth.leftovers import REMOVE, RENAME_PAIRS, if_killed


def write_whole(files: Mapping[Path, str | bytes]) -> None:
    """Writes every file beside its place before any replaces an earlier one."""
    places = {path: path.resolve() for path in files if path.is_file() or not path.exists()}
    staged = {path: places[path].with_name(f".synth-{os.urandom(8).hex()}") for path in places}
    moves = {staged[path]: places[path] for path in places}
    with contextlib.ExitStack() as staging:
        staging.enter_context(if_killed(REMOVE, *moves))
        try:
            for path, contents in files.items():
                if path.is_dir():
                    raise OutputError(f"cannot write {path}: it is a folder")
                # A device or a pipe, such as /dev/null, must not be replaced.
                with _naming(path):
                    (file := staged.get(path, path)).parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(contents.encode() if isinstance(contents, str) else contents)
            if moves:
                with _naming(path), _locked(min(moves).parent):
                    _replace(moves, staging)
        finally:
            for each in filter(Path.exists, moves):
                each.unlink()


def _replace(moves: dict[Path, Path], staging: contextlib.ExitStack) -> None:
    """Once one file is new, the others must follow it, whatever signal comes."""
    with if_killed(RENAME_PAIRS, *itertools.chain(*moves.items())):
        staging.close()
        try:
            _rename_the_rest(moves)
        finally:
            _rename_the_rest(moves)


def _rename_the_rest(moves: dict[Path, Path]) -> None:
    for each in filter(Path.exists, moves):
        each.replace(moves[each])


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps two runs from mixing their files, where the file system has locks."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
