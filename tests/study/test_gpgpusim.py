"""A study on a stand-in GPGPU-Sim."""

import pytest

import synth
from tests.external.installation import install
from tests.external.logs import Launch
from tests.study.conftest import write_study


def test_its_own_options_are_swept_and_a_changed_simulator_runs_again(tmp_path):
    installed = install(tmp_path)
    installed.play(tiny=[Launch(cycles=1234)])
    (tmp_path / "tiny.cu").write_text("__global__ void k() {}\nint main() { k<<<1, 32>>>(); }")
    text = """
        gpus = ["rtx2060"]
        evaluators = ["gpgpusim"]
        subjects = ["original"]
        gpgpusim = { root = "gpgpusim", cuda = "cuda" }
        set.sm.count = 3
        sweep.-my_policy = ["fair"]
        workloads = [{ input = "tiny.cu" }]
    """
    path, out = write_study(tmp_path, text), tmp_path / "out"
    result = synth.run_study(path, out, jobs=1)
    (row,) = result.rows
    assert (row.status, row.cycles, row.settings) == ("ok", 1234, {"-my_policy": "fair"})
    assert row.ipc == pytest.approx(6400 / 1234)
    (log,) = out.glob("jobs/*.gpgpusim.log")
    options = [line.split()[:2] for line in log.read_text().splitlines()]
    assert ["-my_policy", "fair"] in options
    assert ["-gpgpu_n_clusters", "3"] in options

    assert synth.run_study(path, out, dry_run=True).jobs[-1].status == "stored"
    with next(installed.root.rglob("libcudart.so")).open("ab") as library:
        library.write(b"\0")
    assert synth.run_study(path, out, dry_run=True).jobs[-1].status == "pending"
