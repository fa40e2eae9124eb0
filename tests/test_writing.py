"""Whatever stops a process, its files are all old or all new, and nothing else is left."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from synth.writing import write_whole

NAMES = ("a", "b", "c")
_STOPPED = """
import os, pathlib, resource, sys
from synth.writing import write_whole
method, calls, number = sys.argv[1], [], int(sys.argv[2])
real = getattr(pathlib.Path, method)
def second_call_is_stopped(*arguments):
    calls.append(real(*arguments))
    if len(calls) == 2:
        os.kill(os.getpid(), number)
setattr(pathlib.Path, method, second_call_is_stopped)
write_whole({pathlib.Path(name): "new" for name in "abc"})
"""


def python(code, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
    )


def eventually(condition):
    """What follows a kill is done by another process."""
    for _ in range(1500):
        if condition():
            return True
        time.sleep(0.02)
    return False


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


def holds(folder, text):
    names = sorted(each.name for each in folder.iterdir())
    return names == [*NAMES] and {(folder / each).read_text() for each in NAMES} == {text}


@pytest.fixture
def folder(tmp_path):
    write_whole({tmp_path / name: "old" for name in NAMES})
    return tmp_path


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize(("method", "text"), [("write_bytes", "old"), ("replace", "new")])
def test_a_signal_between_two_files(folder, method, number, text):
    with python(_STOPPED, method, number.value, cwd=folder) as process:
        process.communicate()
    assert process.returncode == -number
    assert eventually(lambda: holds(folder, text))


def test_a_full_disk(folder):
    code = """import pathlib, resource, synth.writing as w
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
w.write_whole({pathlib.Path("a"): "new", pathlib.Path("b"): "new" * 100})"""
    with python(code, cwd=folder) as process:
        assert "OutputError: cannot write b: File too large" in process.communicate()[1]
    assert holds(folder, "old")


def test_two_runs_do_not_mix_their_files(folder):
    """The first stops between two of its files, until the second has ended or is kept waiting."""
    second = "import pathlib, synth.writing as w\n"
    second += "w.write_whole({pathlib.Path(name): 'later' for name in 'abc'})"
    with python(_STOPPED, "replace", signal.SIGSTOP.value, cwd=folder) as first:
        os.waitpid(first.pid, os.WUNTRACED)
        with python(second, cwd=folder) as later:
            eventually(lambda: later.poll() is not None or len([*folder.iterdir()]) == 7)
            first.send_signal(signal.SIGCONT)
    assert holds(folder, "later")


def test_a_link_and_a_pipe_stay_what_they_are(tmp_path):
    (link := tmp_path / "link").symlink_to("target")
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_whole({link: "linked", pipe: "piped", tmp_path / ("x" * 255): ""})
        assert reader.read() == "piped"
    assert link.is_symlink() and pipe.is_fifo()
    assert (tmp_path / "target").read_text() == "linked"


def test_a_kill_leaves_no_tool_running_and_no_scratch_folder(tmp_path):
    code = """from synth.frontend.tools import process_group
from synth.leftovers import scratch_folder
import subprocess
script = "sleep 600 & echo $$ $! > pids; cat pids; wait"
with scratch_folder() as folder, process_group(["sh", "-c", script], cwd=folder, stdout=-1) as tool:
    print(tool.stdout.readline().decode(), end="", flush=True)
    tool.wait()"""
    with python(code, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        pids = process.stdout.readline().split()
        assert len(pids) == 2 and [*tmp_path.iterdir()]
        process.kill()
    assert eventually(lambda: all(map(has_ended, pids)) and not [*tmp_path.iterdir()])
