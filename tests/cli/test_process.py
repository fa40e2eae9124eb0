"""Signals, closed pipes and terminals."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.cli.conftest import SYNTH

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_child_folder_or_traceback(cases, tmp_path, number):
    with subprocess.Popen(
        [SYNTH, "shrink", cases, "-o", tmp_path / "mini", "--json", "--", "hang"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        **PIPES,
    ) as process:
        host = int(process.stderr.readline())
        assert list(tmp_path.iterdir())
        process.send_signal(number)
        stdout, stderr = process.communicate()
    assert process.returncode == -number
    assert json.loads(stdout) == {"error": f"stopped by {number.name}"}
    assert stderr == f"synth: error: stopped by {number.name}\n"
    assert not Path(f"/proc/{host}").exists()
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_ends_it_in_silence(shrunk):
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run([SYNTH, "show", shrunk[0]], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (-signal.SIGPIPE, b"")


def test_a_full_disk_is_an_error(shrunk):
    with Path("/dev/full").open("w") as full:
        ran = subprocess.run([SYNTH, "show", shrunk[0]], **PIPES | {"stdout": full})
    assert ran.returncode == 1
    assert ran.stderr == "synth: error: cannot print: No space left on device\n"


def screen(output):
    """The lines that are left on a terminal."""
    lines = [""]
    for piece in re.split(r"(\x1b\[A\x1b\[2K|\r\n)", re.sub(r"\x1b\[[\d;]*m", "", output)):
        if piece == "\r\n":
            lines.append("")
        elif piece.startswith("\x1b"):
            lines[-2:] = [""]
        else:
            lines[-1] += piece
    return lines


def test_the_bar_on_a_terminal_leaves_the_programs_output_whole(cases):
    ours, theirs = os.openpty()
    with subprocess.Popen(
        [SYNTH, "simulate", cases, "--", "converse"],
        stdin=subprocess.PIPE,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(theirs)
        output = b""
        while b"Simulating" not in output.partition(b"a whole line")[2]:
            output += os.read(ours, 4096)
        process.stdin.close()
        # Linux reports the end of a pseudo-terminal as an error.
        with contextlib.suppress(OSError):
            while True:
                output += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0
    lines = screen(output.decode())
    assert lines[:3] == ["a whole line", "half a line", "Built-in simulator, rtx2060  1 kernel"]
