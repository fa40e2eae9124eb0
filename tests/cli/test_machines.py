import re
from pathlib import Path

import pytest

from synth.gpus import preset_names
from tests.cli.conftest import WORKLOADS, run_synth

SMALL = Path(__file__).parents[1] / "gpus/small.config"


@pytest.fixture
def modified(tmp_path):
    path = tmp_path / "gpgpusim.config"
    path.write_text("-gpgpu_l1_prefetch_latency 4\n-gpgpu_perfect_mem 1\n" + SMALL.read_text())
    return path


def test_the_presets_are_listed():
    assert [each["name"] for each in run_synth("gpus", "--json").json["gpus"]] == preset_names()
    assert re.search(r"rtx2060 +7\.5 +30 +1,365 MHz +3 MiB +336 GB/s", run_synth("gpus").stdout)


def test_the_effective_machine_has_its_changes():
    printed = run_synth("gpus", "qv100", "--set", "l2.size=1MiB", "--set=sm.count=4", "--json").json
    assert printed["name"] == "qv100 (sm.count=4, l2.size=1MiB)"
    assert (printed["parameters"]["l2.size"], printed["l2_bytes"]) == (1 << 20, 960 << 10)


def test_a_configs_report_has_lines_for_what_has_no_effect(modified):
    ran = run_synth("gpus", modified)
    assert re.search(r"sm\.count +6 +-gpgpu_n_clusters \(line 7\)", ran.stdout)
    assert re.search(r"not modelled\n.*\n +2 +-gpgpu_perfect_mem +1", ran.stdout)
    assert re.search(r"Unknown options\n.*\n +1 +-gpgpu_l1_prefetch_latency", ran.stdout)
    (unknown,) = run_synth("gpus", modified, "--json").json["unknown"]
    assert (unknown["line"], unknown["nearest"]) == (1, "-gpgpu_l1_latency")


def test_a_config_and_settings_reach_the_simulator(modified):
    def simulate(*settings):
        source = WORKLOADS / "saxpy.cu"
        return run_synth("simulate", source, "--gpu", modified, *settings, "--json", "--", "5000")

    plain, slow = simulate(), simulate("--set", "l2.latency=2000")
    assert re.search(r"line 1: -gpgpu_l1_prefetch_latency: .*-gpgpu_l1_latency", plain.stderr)
    assert "1 of the config's options is not modelled" in plain.stderr
    assert slow.json["gpu"] == f"{modified.parent.name} (l2.latency=2000)"
    assert slow.json["cycles"] > plain.json["cycles"] + 1500


@pytest.mark.parametrize(
    "command",
    [
        "shrink a.cu -o d",
        "profile a.cu -o f",
        "synthesize f -o d",
        "simulate a.cu",
        "score a.cu d",
        "cc a.cu",
        "gpus",
    ],
)
def test_every_command_with_a_machine_checks_its_settings(command, tmp_path):
    ran = run_synth(*command.split(), "--set", "l2.sise=1MiB", status=1, cwd=tmp_path)
    assert "did you mean l2.size" in ran.stderr
