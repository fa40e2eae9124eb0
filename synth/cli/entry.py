"""Runs one command, prints how it ended, and exits with the status for that."""

import gc
import itertools
import os
import signal
import sys
from typing import NoReturn

import typer

from synth.cli.commands import app
from synth.cli.interruption import Interruption, end_by
from synth.cli.outcome import FAILED, WRONG_USAGE, Outcome
from synth.errors import SynthError, UsageError

_OBJECTS_BETWEEN_COLLECTIONS = 200_000
"""Imports and parsed kernels make many objects that last, and few cycles."""


def main() -> NoReturn:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    arguments = sys.argv[1:] or ["--help"]
    # A command line that does not parse must still fail in JSON.
    as_json = "--json" in itertools.takewhile(lambda each: each != "--", arguments)
    interruption = Interruption()
    try:
        status = _run(arguments).print(as_json)
    except BrokenPipeError:
        end_by(signal.SIGPIPE)
    except BaseException as error:
        # Compiled code can turn the exception that a signal raised into any other.
        if received := interruption.received:
            try:
                Outcome.failure(128 + received, f"stopped by {received.name}").print(as_json)
            finally:
                end_by(received)
        if not isinstance(error, OSError):
            if isinstance(error, Exception):
                Outcome.failure(FAILED, f"a bug in synth: {error!r}").print(as_json)
            raise
        # Standard output failed, and would fail again when it is flushed at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = Outcome.failure(FAILED, f"cannot print: {error.strerror}").print(as_json)
    # Otherwise the interpreter would search all of Numba for cycles on its way out.
    gc.freeze()
    sys.exit(status)


def _run(arguments: list[str]) -> Outcome:
    try:
        outcome = app(arguments, prog_name="synth", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "synth"
        message = error.format_message().removesuffix(".")
        return Outcome.failure(WRONG_USAGE, f"{message}; see `{command} --help`")
    except UsageError as error:
        return Outcome.failure(WRONG_USAGE, str(error))
    except (SynthError, OSError) as error:
        return Outcome.failure(FAILED, str(error))
    except MemoryError:
        return Outcome.failure(FAILED, "out of memory")
    # --help and --version have printed, and return only their status.
    return outcome if isinstance(outcome, Outcome) else Outcome(status=outcome)
