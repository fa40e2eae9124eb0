"""Folders of generated files, each made once and kept in the cache."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

from synth.cache import cache_folder, cache_folders
from synth.errors import OutputError
from synth.leftovers import scratch_folder


def cached_folder(
    kind: str, files: Mapping[str, str], build: Callable[[Path], object] | None = None
) -> Path:
    """A folder with these files and what `build` makes of them. It appears whole or not at all."""
    digest = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]
    name, reason = f"{kind}-{digest}", None
    for cache in cache_folders():
        try:
            if not (cache / name).is_dir():
                _make(cache / name, files, build)
        except OSError as error:
            reason = reason or error.strerror
        # The rename fails when another process has just finished the same folder.
        if (cache / name).is_dir():
            return cache / name
    raise OutputError(
        f"cannot write to the cache {cache_folder()}: {reason}; "
        "set XDG_CACHE_HOME to a folder that can be written"
    )


def _make(folder: Path, files: Mapping[str, str], build: Callable[[Path], object] | None) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder.parent) as scratch:
        draft = scratch / "draft"
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text)
        if build:
            build(draft)
        draft.rename(folder)
