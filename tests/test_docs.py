"""The examples in the docs, as they are written. `tests/outside` has those that need GPGPU-Sim."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import synth
from tests.examples import ROOT, blocks, labels, run_shell

SAXPY = """__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"""
JACOBI = """kernel void relax(global const float *from, global float *to, int n) {
    int i = get_global_id(1) * n + get_global_id(0);
    to[i] = (from[i] + from[(i + n) % (n * n)]) / 2;
}"""


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("workloads").symlink_to(ROOT / "workloads")


def test_the_tutorial_up_to_gpgpu_sim(tmp_path):
    printed = run_shell("".join(blocks("tutorial.md", "sh")[:3]), tmp_path)
    assert labels(blocks("tutorial.md", "text")[0]) <= labels(printed)
    table = (ROOT / "docs/tutorial.md").read_text().partition("| In `mini/`")[2].split("\n\n")[0]
    named = set(re.findall(r"`([\w.]+)`", table))
    assert len(named) == 8 and named <= {each.name for each in Path("mini").iterdir()}


def test_the_api_page():
    names = {}
    exec("".join(blocks("api.md", "python")), names)
    assert names["scored"].met and names["made"].manifest.max_error == 0.01
    assert names["graph"].number_of_edges() > 1
    assert "<svg" in Path("dfsg.svg").read_text()


def test_a_launch_file_and_a_launch_from_python(tmp_path):
    Path("saxpy.cu").write_text(SAXPY)
    Path("saxpy.toml").write_text(blocks("kernels.md", "toml")[0])
    # So short a kernel may have no proxy that is twice as small.
    run_shell(blocks("kernels.md", "sh")[0].strip() + " || test $? = 3", tmp_path)
    assert json.loads(Path("mini/manifest.json").read_text())["original_launches"] == 1
    assert np.load("y.npy").mean() == pytest.approx(2, abs=0.01)
    exec(blocks("kernels.md", "python")[0], {})


@pytest.mark.opencl
def test_a_file_of_several_launches():
    Path("jacobi.cl").write_text(JACOBI)
    Path("jacobi.toml").write_text(blocks("kernels.md", "toml")[1])
    assert synth.profile_program("jacobi.toml").launches == 2
