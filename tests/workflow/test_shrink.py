"""From a program to a proxy that runs."""

import shutil
import subprocess
import sys
import tomllib
from os import environ
from pathlib import Path

import pytest

import synth
from synth.errors import KernelFault
from synth.proxy.emit import parse_output
from tests.proxy.test_emit_stock import unsupported

WORKLOADS = Path(__file__).parents[2] / "workloads"
PROGRAMS = Path(__file__).parent / "programs"
BUNDLED = tomllib.loads((WORKLOADS / "workloads.toml").read_text())["workloads"]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module", params=BUNDLED, ids=lambda each: each["name"])
def shrunk(request, tmp_path_factory):
    """The score, and what the program printed."""
    workload, folder = request.param, tmp_path_factory.mktemp("shrunk")
    with (folder / "printed").open("w") as printed:
        source, args = WORKLOADS / workload["input"], workload["test"]
        scored = synth.shrink(source, folder / "mini", args=args, stdout=printed)
    return scored, (folder / "printed").read_text()


def test_a_bundled_workload_gives_a_proxy_for_the_stock_simulator(shrunk):
    scored, printed = shrunk
    assert "PASSED" in printed
    assert unsupported((scored.folder / "proxy.cu").read_text()) == []
    # Threads that race do a little more or less in another order.
    profiled = scored.manifest.original_thread_instructions
    assert profiled == pytest.approx(scored.original.thread_instructions, rel=0.001)
    assert scored.met == (scored.ipc_error <= 0.02 and scored.instruction_reduction >= 2)


@pytest.mark.opencl
def test_its_opencl_proxy_runs(shrunk):
    scored, _ = shrunk
    subprocess.run(["make", "opencl"], cwd=scored.folder, check=True, capture_output=True)
    printed = subprocess.check_output([scored.folder / "proxy_opencl"], text=True, timeout=300)
    assert printed.endswith("\nPASSED\n")
    assert len(parse_output(printed).launches) == scored.manifest.proxy_launches


def test_a_mid_sized_program_meets_its_bound(tmp_path):
    scored = synth.shrink(WORKLOADS / "nbody.cu", tmp_path, args=["1280"])
    assert scored.ipc_error <= 0.02
    assert scored.instruction_reduction >= 2


def test_a_stray_load_that_is_discarded_is_noted():
    (note,) = synth.profile_program(PROGRAMS / "halo.cu").notes
    assert "halo.cu:3" in note
    assert note.endswith("no result depends on it")


def test_a_stray_load_that_reaches_a_result_is_refused():
    with pytest.raises(KernelFault, match=r"halo\.cu:3.*the results depend on it"):
        synth.profile_program(PROGRAMS / "halo.cu", args=["keep"])


def _contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_same_program_gives_the_same_bytes_anywhere_and_its_profile_is_enough(tmp_path):
    here, there = tmp_path / "here", tmp_path / "somewhere" / "else"
    for folder in (here, there):
        folder.mkdir(parents=True)
        shutil.copy(PROGRAMS / "awkward.cu", folder)
    command = [Path(sys.executable).with_name("synth"), "shrink", "awkward.cu", "-o", "mini"]
    ran = subprocess.run(command, cwd=here, env=environ | {"TMPDIR": str(here)})
    assert ran.returncode == 3  # it is too small to get any smaller

    synth.profile_program(there / "awkward.cu", there / "profile.json")
    (there / "awkward.cu").unlink()
    synth.synthesize(there / "profile.json", there / "mini")
    (there / "profile.json").rename(there / "mini" / "profile.json")
    (here / "mini" / "report.html").unlink()  # it has the score, which needs the original
    assert _contents(here / "mini") == _contents(there / "mini")
