"""Each command's keys and status, through the installed `synth`."""

import importlib.metadata
import os
import subprocess
import sys

import pytest

from tests.cli.conftest import PROGRAMS, SYNTH, WORKLOADS, contents, run_synth


def test_shrink_writes_a_proxy_and_keeps_the_programs_output_out_of_the_json(shrunk):
    folder, ran = shrunk
    assert ran.json["met"] is True
    assert 0 <= ran.json["ipc_error"] <= 0.2
    assert ran.json["raw_ipc_error"] >= 0
    assert ran.json["instruction_reduction"] >= 2
    assert ran.json["manifest"]["max_error"] == 0.2
    assert ran.stderr == "PASSED\n"
    assert {"proxy.cu", "proxy.cl", "Makefile", "manifest.json"} <= contents(folder).keys()


def test_score_agrees_with_shrink(shrunk):
    folder, first = shrunk
    again = run_synth("score", WORKLOADS / "matmul_tiled.cu", folder, "--json", "--", "192").json
    for key in ("ipc_error", "instruction_reduction"):
        assert again[key] == first.json[key]


def test_a_proxy_that_is_too_large_is_written_with_status_3_and_the_reason(cases, tmp_path):
    ran = run_synth("shrink", cases, "-o", tmp_path, "--", "echo", "hello", status=3)
    assert ran.stdout.startswith("<hello>\n")
    for words in ("built-in simulator", "Not met", "Original", "Proxy", "launch latency", "Levers"):
        assert words in ran.stdout
    assert "under the 2x" in ran.stderr
    assert (tmp_path / "proxy.cu").exists()


def test_synthesize_takes_a_trip_factor_and_show_reads_its_folder(shrunk, tmp_path):
    arguments = ("synthesize", shrunk[0] / "profile.json", "-o", tmp_path, "--trip-factor", "1")
    made = run_synth(*arguments, "--json", status=3).json
    assert made["cut_error"] >= 0
    assert made["instruction_reduction"] == pytest.approx(1, abs=0.01)
    assert (made["met"], made["manifest"]["method"]) == (False, "loops")
    assert "error" not in made
    assert "Levers, method loops" in run_synth("show", tmp_path).stdout


def test_profile_and_simulate_count_alike_and_pass_on_all_that_follows_the_dashes(cases, tmp_path):
    theirs = ("--", "echo", "--help", "-o", "--", "a b")
    profiled = run_synth("profile", cases, "-o", tmp_path / "p.json", "--json", *theirs)
    assert profiled.stderr == "<--help><-o><--><a b>\n"
    assert profiled.json["launches"] == 1
    assert profiled.json["thread_instructions"] == 32 * profiled.json["warp_instructions"]
    simulated = run_synth("simulate", cases, "--json", *theirs).json
    assert simulated["thread_instructions"] == profiled.json["thread_instructions"]
    assert simulated["ipc"] == simulated["thread_instructions"] / simulated["cycles"]
    assert simulated["cycles_with_launch_latency"] > simulated["cycles"]


def test_flags_reach_nvcc_and_the_programs_json_flag_is_not_ours(tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers/other.h").write_text("void other();")
    (tmp_path / "other.cu").write_text("__global__ void k() {}\nvoid other() { k<<<1, N>>>(); }")
    (tmp_path / "main.cu").write_text('#include "other.h"\nint main() { other(); }')
    flags = ("-I", "headers", "-DN=64", "--flag", "other.cu", "--flag", "-O2")
    ran = run_synth("simulate", "main.cu", *flags, "--", "--json", cwd=tmp_path)
    assert ran.stdout.startswith("Built-in simulator, rtx2060")
    assert ["Thread", "instructions", "64"] in map(str.split, ran.stdout.splitlines())


def test_cc_stands_in_for_nvcc_in_a_makefile(tmp_path):
    (tmp_path / "Makefile").write_text(
        "k.o: k.cu\n\t$(NVCC) --json -O3 -arch=sm_20 -Xcompiler -Wall -DN=1 -c $< -o $@"
    )
    (tmp_path / "k.cu").write_text("__global__ void k() { int unused = N; }")
    ran = subprocess.run(
        ["make", "-s", f"NVCC={SYNTH} cc"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert '"-O3", "-Xcompiler", "-Wall", "-DN=1", "-c", "k.cu", "-o", "k.o"]' in ran.stdout
    assert "warning" in ran.stderr
    assert (tmp_path / "k.o").exists()
    assert "Cuda compilation tools" in run_synth("cc", "--version").stdout


def test_doctor_fails_only_for_what_is_required(tmp_path):
    assert run_synth("doctor", "--json").json["ok"] is True
    ran = run_synth("doctor", env=os.environ | {"PATH": str(tmp_path)}, status=1)
    assert "apt install g++" in ran.stdout
    assert "required and missing: g++" in ran.stderr


def test_show_gives_the_profile_and_the_manifest_of_a_folder(shrunk, tmp_path):
    folder, first = shrunk
    shown = run_synth("show", folder, "--json", "--draw", tmp_path / "graph.dot").json
    assert shown["manifest"] == first.json["manifest"]
    assert [each["name"] for each in shown["kernels"]] == ["matmul_tiled"]
    assert (tmp_path / "graph.dot").read_text().startswith("digraph")


def test_version():
    assert run_synth("--version").stdout == f"synth {importlib.metadata.version('kernel-synth')}\n"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "networkx", "rich", "numba", "matplotlib"}),
        (["show", "profile.json"], {"numba", "llvmlite", "matplotlib"}),
    ],
)
def test_light_commands_import_nothing_heavy(shrunk, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "synth.cli", *arguments]
    ran = subprocess.run(command, cwd=shrunk[0], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["shrink", "a.cu"], "--output"),
        (["shrink", "a.cu", "-o", "mini", "512"], "follow `--`"),
        (["shrink", "a.cu", "-o", "mini", "--max-error", "2"], "ambiguous"),
        (["shrink", "a.cu", "-o", "mini", "--max-error", "few"], "like 2%"),
        (["shrink", "a.cu", "-o", "mini", "--max-error", "0%"], "between 0 and 1"),
        (["shrink", "a.cu", "-o", "mini", "--method", "blocks"], "loops"),
        (["shrink", "a.cu", "-o", "mini", "--method", "all", "--trip-factor", "4"], "trip factor"),
        (["shrunk", PROGRAMS], "shrink"),
    ],
)
def test_wrong_usage_is_status_2(tmp_path, arguments, cause):
    ran = run_synth(*arguments, "--json", cwd=tmp_path, status=2)
    assert cause in ran.json["error"]
    assert cause in ran.stderr
    assert not contents(tmp_path)
