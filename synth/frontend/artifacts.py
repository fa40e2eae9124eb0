"""Folders of generated files, each made once and kept in the cache."""

import hashlib
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from synth.cache import cache_folder
from synth.errors import OutputError


def cached_folder(
    kind: str, files: Mapping[str, str], build: Callable[[Path], object] | None = None
) -> Path:
    """A folder with these files and what `build` makes of them. It appears whole or not at all."""
    digest = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]
    folder = cache_folder().absolute() / f"{kind}-{digest}"
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, kind)
            for name, text in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_text(text)
            if build:
                build(draft)
            draft.rename(folder)
    except OSError as error:
        # The rename fails when another process has just finished the same folder.
        if not folder.is_dir():
            raise OutputError(
                f"cannot write to the cache {folder.parent}: {error.strerror}; "
                "set XDG_CACHE_HOME to a folder that can be written"
            ) from None
    return folder
