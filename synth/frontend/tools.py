"""Runs other programs so that nothing they start outlives the call."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from synth.errors import ToolError
from synth.leftovers import KILL_GROUP, if_killed, scratch_folder

type Command = Sequence[str | Path]


@contextlib.contextmanager
def process_group(command: Command, **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """Starts a command, and on leaving kills whatever is left of it and its children."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            with if_killed(KILL_GROUP, str(process.pid)):
                yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def run_tool(command: Command, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a tool to its end, in the C locale because we parse what it prints."""
    try:
        # A compiler that is killed leaves its temporary files, so it gets a folder that we delete.
        with (
            scratch_folder() as scratch,
            process_group(
                command,
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                env=os.environ | {"LC_ALL": "C", "TMPDIR": str(scratch)},
            ) as process,
        ):
            stdout, stderr = process.communicate()
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}; see `synth doctor`") from None
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def tool_output(command: Command) -> str:
    """The output of a tool that fails only if it is broken."""
    result = run_tool(command)
    if result.returncode:
        raise ToolError(f"{command[0]} failed: {(result.stderr + result.stdout).strip()}")
    return result.stdout
