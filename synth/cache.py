"""Where compiled code is kept between runs."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """The user's cache for this package. It may not exist yet, and is safe to delete."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kernel-synth"
