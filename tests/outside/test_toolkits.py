"""Programs built by CUDA 11 and 12. NVCC11 and NVCC12 hold the paths of their compilers."""

import os
from pathlib import Path

import pytest

from synth.emulator.device import Device
from synth.frontend import Toolkit, capture, prepare
from synth.gpus import load_gpu

SOURCE = Path(__file__).parent.parent / "frontend" / "programs" / "calls.cu"
CASES = ["arguments", "copies", "rows", "symbols", "streams", "statuses", "resources", "threads"]
GPU = load_gpu("rtx2060")


@pytest.fixture(scope="module", params=[11, 12])
def host(request, tmp_path_factory):
    variable = f"NVCC{request.param}"
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    toolkit = Toolkit.find(Path(os.environ[variable]))
    assert toolkit.major == request.param
    return prepare(SOURCE, GPU, toolkit, [], tmp_path_factory.mktemp("calls"))


@pytest.mark.parametrize("case", CASES)
def test_the_programs_own_checks_pass(host, case, capfd):
    capture(host, [case], Device(GPU))
    assert capfd.readouterr().err == ""


def test_once_built_it_needs_only_the_wheels_and_sees_the_same_device(host, tmp_path, capfd):
    built = prepare(host.path, GPU, Toolkit.find(), [], tmp_path)
    assert built.compiler == f"CUDA {host.toolkit.major}"
    capture(built, ["properties"], Device(GPU))
    theirs = capfd.readouterr().out
    capture(prepare(SOURCE, GPU, Toolkit.find(), [], tmp_path), ["properties"], Device(GPU))
    assert theirs == capfd.readouterr().out != ""
