"""proxy.cu, built by its Makefile and run on our emulator like any other program."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from synth.emulator.device import Device
from synth.emulator.memory import HEAP_START
from synth.frontend import Toolkit, capture, prepare
from synth.gpus import blocks_per_sm
from synth.proxy.emit import Header, emit, parse_output, register_counter
from synth.proxy.script import Script
from synth.timing.simulator import Simulator
from tests.proxy import test_emit_scripts as scripts
from tests.proxy.test_emit_scripts import GPU, HEADER

TOOLKIT = Toolkit.find()
COUNT_REGISTERS = register_counter(TOOLKIT, GPU)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("proxy"), scripts.mixed_script()
    scripts.write_files(emit(script, HEADER, GPU, COUNT_REGISTERS), folder)
    command = ["make", f"NVCC={TOOLKIT.nvcc}", "NVCCFLAGS=-Werror all-warnings"]
    subprocess.run(command, cwd=folder, check=True)
    device = Device(GPU, Simulator(GPU))
    with (folder / "log").open("w") as log:
        capture(prepare(folder / "proxy", GPU, TOOLKIT, [], folder), [], device, stdout=log)
    return script, device, (folder / "log").read_text()


def test_it_draws_and_computes_the_scripts_bytes(ran):
    script, device, _ = ran
    arena = device.read(HEAP_START, script.arena_bytes)
    np.testing.assert_array_equal(np.array(arena), scripts.perform(script)[0])


def test_it_executes_the_scripts_instructions_and_no_others(ran):
    script, device, _ = ran
    executed = [each.thread_instructions for each in device.engine.launches]
    assert executed == scripts.thread_instructions(script)


def test_it_prints_each_launch_with_its_weight(ran):
    script, _, log = ran
    output = parse_output(log)
    assert (output.id, output.thread_instructions) == (HEADER.id, HEADER.thread_instructions)
    assert output.launches == scripts.perform(script)[1]
    assert log.endswith("\nPASSED\n")
    assert "failed" not in log.lower()


def test_kernels_get_the_originals_occupancy_from_above_and_below():
    runs = scripts.runs_at_other_occupancies()
    source = emit(Script(4096, runs), HEADER, GPU, COUNT_REGISTERS)["proxy.cu"]
    counts = COUNT_REGISTERS(source)
    for run in runs:
        wanted = blocks_per_sm(GPU, run.block[0], run.registers, 0)
        assert blocks_per_sm(GPU, run.block[0], counts[run.kernel.name], 0) == wanted
    assert source.count("__launch_bounds__") == source.count("BALLAST:") == 1


def test_the_same_script_gives_the_same_text():
    first, second = scripts.mixed_script(), scripts.mixed_script()
    assert scripts.emit_as_it_is(first) == scripts.emit_as_it_is(replace(second))


def test_the_programs_name_stays_inert():
    awkward = Header(HEADER.id, 'a */ b\n$(c) `d` "e" <f>\\', 1)
    files = scripts.emit_as_it_is(scripts.mixed_script(), awkward)
    plain = scripts.emit_as_it_is(scripts.mixed_script(), replace(awkward, program="NAME"))
    word = "a____b___c___d___e___f__"
    assert files == {
        name: text.replace("of NAME", f"of {word}")
        .replace("`NAME`", f"`{word}`")
        .replace("proxy_NAME_", f"proxy_{word}_")
        for name, text in plain.items()
    }


def test_make_says_what_to_do_without_nvcc(tmp_path):
    scripts.write_files(scripts.emit_as_it_is(scripts.mixed_script()), tmp_path)
    made = subprocess.run(["make", "NVCC=absent"], cwd=tmp_path, capture_output=True, text=True)
    assert made.returncode
    assert "make NVCC=/path/to/nvcc" in made.stderr
