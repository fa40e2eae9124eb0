import os
import select

import pytest

from synth.emulator.device import Device
from synth.errors import CaptureError, LaunchError
from synth.frontend import capture


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("idle", "calls.cu launched no kernel"),
        ("fail", "calls.cu exited with status 7"),
        ("crash", r"calls.cu was killed by signal 11 \(Segmentation fault\)"),
    ],
)
def test_a_host_that_ends_badly_is_an_error(calls, run, case, message):
    with pytest.raises(CaptureError, match=message):
        run(calls, case)


def test_the_host_runs_here_and_its_commands_are_not_captured(calls, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    assert run(calls, "surroundings") == f"{tmp_path}\npreload=\n"


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, LaunchError])
def test_no_process_outlives_an_interruption(calls, gpu, interruption):
    class Interrupted(Device):
        def launch(self, launch):
            raise interruption

    reader, writer = os.pipe()
    with pytest.raises(interruption):
        capture(calls, ["linger"], Interrupted(gpu), None, writer)
    os.close(writer)
    # The pipe reaches its end only once the host and its child are both gone.
    ended, _, _ = select.select([reader], [], [], 10)
    os.close(reader)
    assert ended
