"""Cleans up after this process even if it is killed, when no `finally` runs."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
lazy import subprocess
lazy import tempfile

# A child that is being killed at the same moment may still write a file.
REMOVE = 'rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }'
KILL_GROUP = 'kill -s KILL -- "-$1"'
RENAME_PAIRS = 'while [ $# -gt 0 ]; do mv -f -- "$1" "$2"; shift 2; done'


@contextlib.contextmanager
def if_killed(action: str, *arguments: str | Path) -> Iterator[None]:
    """A shell waits on a pipe of ours, and takes the action if that closes inside the context."""
    with subprocess.Popen(
        ["/bin/sh", "-c", f"read -r _; {action}", "synth", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder that lasts as long as the context, by default among the temporary files."""
    folder = tempfile.TemporaryDirectory(prefix=".synth-" if parent else "synth-", dir=parent)
    with if_killed(REMOVE, folder.name), folder:
        yield Path(folder.name)
