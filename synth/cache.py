"""Where compiled code is kept between runs."""

import contextlib
import hashlib
import os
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


def load(name: str) -> bytes | None:
    """None if the entry is missing or damaged. LLVM would end the process on a damaged one."""
    try:
        stored = (cache_folder() / name).read_bytes()
    except OSError:
        return None
    checksum, contents = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return contents if hashlib.sha256(contents).digest() == checksum else None


def store(name: str, contents: bytes) -> None:
    """A cache that cannot be written costs only time."""
    path = cache_folder() / name
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete_on_close=False) as file:
            file.write(hashlib.sha256(contents).digest() + contents)
            file.close()
            Path(file.name).replace(path)
