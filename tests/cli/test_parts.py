"""A launch file through the commands, and a chosen part of its launches."""

import pytest

import synth
from synth.errors import UsageError
from synth.workflow.choice import Choice
from tests.cli.conftest import run_synth

SOURCE = """
extern "C" __global__ void clear(float *x) { x[blockIdx.x * 128 + threadIdx.x] = 0; }
extern "C" __global__ void iterate(float *x, int trips) {
    float value = x[blockIdx.x * 128 + threadIdx.x];
    for (int i = 0; i < trips; i++) value = value * 0.5f + 1;
    x[blockIdx.x * 128 + threadIdx.x] = value;
}
"""
LAUNCHES = """
source = "k.ptx"
grid = 30
block = 128
buffers.x = { type = "float", count = 3840, fill = 9 }
launches = [
    { kernel = "clear", args = ["x"] },
    { kernel = "iterate", args = ["x", 200], repeat = 6 },
]
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    (folder / "k.cu").write_text(SOURCE)
    synth.cc(["-ptx", str(folder / "k.cu"), "-o", str(folder / "k.ptx")])
    (folder / "k.toml").write_text(LAUNCHES)
    return folder / "k.toml"


def test_only_the_chosen_launches_are_profiled(file):
    whole = {each.name: each for each in synth.profile_program(file).profile.kernels}
    for name in ("iterate", "iter"):
        part = synth.profile_program(file, kernels=name, launches="1-3")
        assert part.thread_instructions == whole["iterate"].thread_instructions // 3
        assert part.notes == ("The figures are of 2 of 7 launches.",)
    (left,) = (
        synth.profile_program(file, launches=2).profile.kernels[0].strata[0].samples[0].inherited
    )
    assert [(each.high - each.low, each.written) for each in left] == [(4 * 3840, True)]
    with pytest.raises(UsageError, match="none of the chosen launches is of clear"):
        synth.profile_program(file, kernels="clear", launches="2-")


def test_a_proxy_of_a_part_is_scored_against_that_part(file, tmp_path):
    choice = ("--kernel", "iterate", "--launch", "3-")
    shrunk = run_synth("shrink", file, "-o", tmp_path, *choice, "--json").json
    alone = synth.simulate(file, kernels="iterate", launches="3-")
    assert (shrunk["original"]["launches"], shrunk["original"]["cycles"]) == (5, alone.cycles)
    assert synth.score(file, tmp_path).ipc_error == shrunk["ipc_error"]


@pytest.mark.parametrize(
    "choice", [Choice.of(None, None), Choice.of(["f<1, 'a]'>", "g"], "2,4-6,9-")]
)
def test_a_choice_is_read_back_from_its_label(choice):
    assert Choice.of_label(choice.label("my [own] program.c")) == choice
