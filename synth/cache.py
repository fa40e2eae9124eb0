"""Where compiled code is kept between runs."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
lazy import tempfile

_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    """The user's cache for this package. It may not exist yet, and is safe to delete."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kernel-synth"


def sources_digest(*patterns: str, salt: object) -> str:
    """Changes with `salt`, and with any of this package's files that the patterns match."""
    digest = hashlib.sha256(repr(salt).encode())
    for pattern in patterns:
        for path in sorted(Path(__file__).parent.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def cache_folders() -> Iterator[Path]:
    """The user's, and then one among the temporary files, in case the first cannot be written."""
    yield cache_folder().absolute()
    with contextlib.suppress(OSError):
        spare = Path(tempfile.gettempdir(), f"kernel-synth-{os.getuid()}")
        if not _is_writable(cache_folder()):
            spare.mkdir(mode=0o700, exist_ok=True)
        # We run what it holds, so nobody else may have made it or be able to write there.
        found = spare.lstat()
        if (found.st_uid, found.st_mode) == (os.getuid(), stat.S_IFDIR | 0o700):
            yield spare


def _is_writable(folder: Path) -> bool:
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def load(name: str) -> bytes | None:
    """None if the entry is missing or damaged. LLVM would end the process on a damaged one."""
    for folder in cache_folders():
        with contextlib.suppress(OSError):
            stored = (folder / name).read_bytes()
            checksum, contents = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(contents).digest() == checksum:
                return contents
    return None


def store(name: str, contents: bytes) -> None:
    """A cache that cannot be written costs only time."""
    for folder in cache_folders():
        with contextlib.suppress(OSError):
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete_on_close=False) as file:
                file.write(hashlib.sha256(contents).digest() + contents)
                file.close()
                Path(file.name).replace(path)
            return
