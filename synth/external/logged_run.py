"""Runs a simulated program into a log, and follows the log while it grows."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from synth.errors import OutputError, SimulatorError
from synth.external.log import CPU_SECONDS_LABEL
from synth.frontend.tools import process_group

type Progress = Callable[[int], None]
"""Is told the thread instructions of the launches that have ended since it was last told."""

_POLL_SECONDS = 0.1
_INSTRUCTIONS = re.compile(rb"gpu_sim_insn = (\d+)\n")


def run_logged(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    log: Path,
    progress: Progress | None = None,
) -> tuple[int, float]:
    """The exit status and the CPU seconds. Standard error goes last, where it splits no line."""
    with _created(log) as file, log.open("rb") as growing, tempfile.TemporaryFile() as errors:
        try:
            with process_group(
                command, cwd=folder, env=environment, stdout=file, stderr=errors
            ) as process:
                while not (ended := os.wait4(process.pid, os.WNOHANG if progress else 0))[0]:
                    time.sleep(_POLL_SECONDS)
                    if progress:
                        progress(sum(map(int, _INSTRUCTIONS.findall(growing.read()))))
                process.returncode = os.waitstatus_to_exitcode(ended[1])
        except OSError as error:
            raise SimulatorError(f"cannot start {command[0]}: {error.strerror}") from None
        finally:
            errors.seek(0)
            file.seek(0, os.SEEK_END)
            shutil.copyfileobj(errors, file)
        seconds = ended[2].ru_utime + ended[2].ru_stime
        file.write(f"\n{CPU_SECONDS_LABEL} {seconds:.3f}\n".encode())
    return process.returncode, seconds


def _created(path: Path) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("wb")
    except OSError as error:
        raise OutputError(f"cannot write the log {path}: {error.strerror}") from None
