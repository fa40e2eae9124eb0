"""Against GPGPU-Sim's figures. PROGRAMS holds the programs that `benchmarks/reference/` lists."""

import csv
import os
import re
from pathlib import Path

import pytest

import synth
from synth.proxy.emit import parse_output
from tests.outside import test_stock_simulator as stock

with (Path(__file__).parents[2] / "benchmarks/reference/gpgpusim.csv").open() as file:
    ROWS = {
        row["workload"]: row
        for row in csv.DictReader(file)
        if row["group"] in ("tuned", "short") and row["suite"] != "bundled"
    }

pytestmark = pytest.mark.skipif(not os.environ.get("PROGRAMS"), reason="PROGRAMS is not set")


def profile(name):
    program = Path(os.environ["PROGRAMS"], name)
    with Path(os.devnull).open("w") as nowhere:
        return synth.profile_program(program, args=ROWS[name]["arguments"].split(), stdout=nowhere)


@pytest.mark.parametrize("name", ROWS)
def test_instructions_are_counted_as_gpgpu_sim_counts_them(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours, theirs = profile(name), int(ROWS[name]["thread_instructions"])
    print(f"\n{name}: {ours.thread_instructions:,} against {theirs:,}")
    assert ours.launches == int(ROWS[name]["launches"])
    assert ours.thread_instructions == pytest.approx(theirs, rel=0.001)


@stock.pytestmark
@pytest.mark.parametrize("name", ["2DConv", "atax", "gaussian", "lud", "nw"])
def test_a_proxy_estimates_its_original_on_gpgpu_sim(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = synth.synthesize(profile(name).profile, tmp_path / "proxy")
    log = stock.simulate(made.folder)
    latency = int(re.search(r"^-gpgpu_kernel_launch_latency +(\d+)", log, re.MULTILINE)[1])
    cycles = [int(each) for each in re.findall(r"^gpu_sim_cycle = (\d+)", log, re.MULTILINE)]
    launches = zip(parse_output(log).launches, cycles, strict=True)
    estimate = sum(launch.weight * (taken - latency) for launch, taken in launches)
    error = int(ROWS[name]["cycles"]) / estimate - 1
    print(f"\n{name}: IPC error {error:+.1%} at {made.instruction_reduction:.1f}x")
    assert sum(stock.counted(log)) == pytest.approx(made.manifest.proxy_thread_instructions, 0.01)
    assert abs(error) < 0.15
