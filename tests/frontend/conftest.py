from pathlib import Path

import pytest

from synth.emulator.device import Device
from synth.errors import ToolError
from synth.frontend import Toolkit, capture, prepare
from synth.frontend.clang import Clang
from synth.gpus import load_gpu


@pytest.fixture(scope="session")
def gpu():
    return load_gpu("rtx2060")


@pytest.fixture(scope="session")
def toolkit():
    return Toolkit.find()


@pytest.fixture(scope="session")
def calls(gpu, toolkit, tmp_path_factory):
    """The program whose argument picks one case of using the runtime."""
    source = Path(__file__).parent / "programs" / "calls.cu"
    return prepare(source, gpu, toolkit, [], tmp_path_factory.mktemp("calls"))


@pytest.fixture
def run(gpu, tmp_path):
    """Captures a program and returns what it printed."""

    def run(host, *args, device=None, recording=None):
        with (tmp_path / "stdout").open("w") as stdout:
            capture(host, args, device or Device(gpu), recording, stdout)
        return (tmp_path / "stdout").read_text()

    return run


@pytest.fixture(scope="session")
def clang(request):
    """Skips a test where OpenCL kernels cannot be compiled, unless that is forbidden."""
    try:
        return Clang.find()
    except ToolError as error:
        (pytest.fail if request.config.getoption("--require-opencl") else pytest.skip)(str(error))
