import csv
import json
import shutil
import time
from pathlib import Path

import pytest

import synth

ROOT = Path(__file__).parents[2]
SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


def write_study(folder, text, name="study.toml"):
    (folder / name).write_text(text)
    return folder / name


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def wait_for(condition, process=None):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None
        time.sleep(0.002)
    return found


def finished_jobs(folder):
    """A job that ran again would have a new file."""
    stats = {path.name: path.stat() for path in folder.glob("jobs/*.json")}
    return {name: (each.st_ino, each.st_mtime_ns) for name, each in stats.items()}


def results_in(folder):
    names = ("results.csv", "results.json", "report.html")
    return [(folder / name).read_bytes() for name in names]


@pytest.fixture(scope="session")
def full_study(tmp_path_factory):
    """A program and a profile with awkward names, in a folder with a space in its own."""
    folder = tmp_path_factory.mktemp("a study")
    shutil.copy(ROOT / "workloads/matmul.cu", folder / "<script>.cu")
    shutil.copy(ROOT / "workloads/workload.h", folder)
    shutil.copy(ROOT / "profiles/saxpy.json", folder)
    text = f"""
        title = {json.dumps(SCRIPT)}
        gpus = ["rtx2060"]
        evaluators = ["built-in", "mwp-cwp"]
        shrink.trip_factors = [2]
        sweep.sm.count = [1, 2, 4]

        [[workloads]]
        name = {json.dumps(SCRIPT)}
        input = "<script>.cu"
        args = [64]

        [[workloads]]
        name = "{FORMULA}"
        input = "saxpy.json"
        evaluators = ["mwp-cwp"]
    """
    path = folder / "study.toml"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    return synth.run_study(path, folder / "out", jobs=1)


@pytest.fixture(scope="session")
def model_study(tmp_path_factory):
    """The file of a study of many quick jobs, and the folder of a local run that nothing upset."""
    folder = tmp_path_factory.mktemp("models")
    text = f"""
        gpus = ["rtx2060"]
        evaluators = ["mwp-cwp"]
        sweep.dram.latency = {list(range(100, 400))}
        workloads = [{{ input = {json.dumps(str(ROOT / "profiles/saxpy.json"))} }}]
    """
    path = write_study(folder, text)
    assert not synth.run_study(path, folder / "calm", jobs=1).failures
    return path, folder / "calm"
