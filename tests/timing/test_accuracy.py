"""No small reference may move further from GPGPU-Sim than `benchmarks/results/` records."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
SLACK = 0.015


def cycle_errors(path):
    with path.open() as file:
        return {row["name"]: abs(float(row["cycles"])) for row in csv.DictReader(file)}


@pytest.mark.parametrize(
    ("choice", "least_runs"),
    [
        ("--group mechanism", 45),
        ("--group tuned --group other_gpu matmul matmul_tiled saxpy scan stencil", 10),
    ],
    ids=["microbenchmarks", "workloads"],
)
def test_cycles_are_as_close_to_gpgpu_sims_as_recorded(tmp_path, choice, least_runs):
    command = [sys.executable, BENCHMARKS / "accuracy.py", "--csv", tmp_path / "now.csv"]
    subprocess.run([*command, *choice.split()], check=True)
    now = cycle_errors(tmp_path / "now.csv")
    recorded = cycle_errors(BENCHMARKS / "results/accuracy.csv")
    assert len(now) >= least_runs
    assert {name: error for name, error in now.items() if error > recorded[name] + SLACK} == {}
