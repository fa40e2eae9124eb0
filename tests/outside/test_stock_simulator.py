"""Proxies on unchanged GPGPU-Sim. GPGPUSIM is its built checkout, and NVCC11 the nvcc it needs."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from synth.frontend import Toolkit
from synth.gpus import blocks_per_sm
from synth.proxy.emit import emit, parse_output, register_counter
from synth.proxy.script import Run, Script
from synth.ptx.portable import guard_divisor
from tests.proxy import test_emit_forms as forms
from tests.proxy import test_emit_scripts as scripts
from tests.proxy.test_emit_scripts import GPU, HEADER

pytestmark = pytest.mark.skipif(
    not (os.environ.get("GPGPUSIM") and os.environ.get("NVCC11")),
    reason="GPGPUSIM and NVCC11 are not both set",
)


def simulate(folder):
    """Builds and runs the proxy in this folder as its README says, and gives the log."""
    simulator, cuda = Path(os.environ["GPGPUSIM"]), Path(os.environ["NVCC11"]).parent.parent
    shutil.copytree(simulator / "configs/tested-cfgs/SM75_RTX2060", folder, dirs_exist_ok=True)
    # setup_environment looks only for a build by the gcc that is now on the path.
    runtime = next(simulator.glob("lib/*/*/release"))
    ran = subprocess.run(
        ["bash", "-c", 'source "$GPGPUSIM/setup_environment" release && make && ./proxy'],
        cwd=folder,
        env=os.environ | {"CUDA_INSTALL_PATH": str(cuda), "LD_LIBRARY_PATH": str(runtime)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr[-2000:]
    assert "PASSED\n" in ran.stdout
    assert "failed" not in ran.stdout.lower()
    return ran.stdout


def counted(log):
    return [int(each) for each in re.findall(r"^gpu_sim_insn = (\d+)", log, re.MULTILINE)]


def run(script, folder):
    """Its log and its arena."""
    scripts.write_files(scripts.showing_arena(script, "proxy.cu"), folder)
    return simulate(folder), np.fromfile(folder / "arena.bin", np.uint8)


def test_launches_instructions_and_memory_are_our_emulators(tmp_path):
    script = scripts.mixed_script()
    (log, arena), (expected, launches) = run(script, tmp_path), scripts.perform(script)
    assert parse_output(log).launches == launches
    assert counted(log) == scripts.thread_instructions(script)
    np.testing.assert_array_equal(arena, expected)


def test_every_form_runs_once_substituted_and_exact_ones_have_their_value(tmp_path):
    script = forms.forms_script(forms.EVERY_FORM, forms.portable)
    (log, arena), (expected, _) = run(script, tmp_path), scripts.perform(script)
    wrong = forms.differing(forms.EVERY_FORM, arena, expected)
    assert [each for each in wrong if each not in forms.forms(forms.ONLY_RUN)] == []
    assert counted(log) == scripts.thread_instructions(script)


def test_a_guarded_division_by_zero_runs(tmp_path):
    script = forms.forms_script(forms.DIVISIONS, lambda each: forms.portable(each, guard_divisor))
    np.testing.assert_array_equal(run(script, tmp_path)[1], scripts.perform(script)[0])


def test_ballast_and_launch_bounds_give_the_originals_occupancy(tmp_path):
    runs = scripts.runs_at_other_occupancies()
    script, toolkit = Script(4096, runs), Toolkit.find(Path(os.environ["NVCC11"]))
    scripts.write_files(emit(script, HEADER, GPU, register_counter(toolkit, GPU)), tmp_path)
    log = simulate(tmp_path)
    resident = [int(each) for each in re.findall(r"CTA/core = (\d+)", log)]
    assert resident == [blocks_per_sm(GPU, run.block[0], run.registers, 0) for run in runs]
    lowered, raised = scripts.thread_instructions(script)
    assert counted(log) == [lowered, raised + 2 * runs[1].block[0]]


def test_a_large_arena_costs_nothing(tmp_path):
    script = replace(scripts.mixed_script(), arena_bytes=900 << 20)
    first_run = next(n for n, step in enumerate(script.steps) if isinstance(step, Run))
    script = replace(script, steps=script.steps[: first_run + 1])
    scripts.write_files(scripts.emit_as_it_is(script), tmp_path)
    assert len(counted(simulate(tmp_path))) == 1
