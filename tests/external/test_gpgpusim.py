import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from synth.errors import CompileError, SimulatorError, ToolError
from synth.external.gpgpusim import GpgpuSim
from synth.external.log import read_log
from tests.external.installation import ROOT, SMALL_CONFIG, install
from tests.external.logs import Launch


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    made = install(tmp_path_factory.mktemp("installed"))
    made.play(app=[Launch(), Launch()], program=[Launch()])
    return made


@pytest.fixture(scope="module")
def simulator(installed):
    return GpgpuSim.find(installed.root, installed.cuda)


@pytest.fixture(scope="module")
def app(simulator, tmp_path_factory):
    source = tmp_path_factory.mktemp("app") / "app.cpp"
    source.write_text("__global__ void k() {}\nint main() { k<<<1, N>>>(); }")
    return simulator.build(source, source.with_suffix(""), flags=["-DN=32"])


def test_a_run_finds_relative_files_and_leaves_only_its_log(simulator, app, tmp_path, monkeypatch):
    here, machine = tmp_path / "work/here", tmp_path / "machine"
    files = {
        here / "near": "from here",
        here / "gpgpu_inst_stats.txt": "an earlier run's",
        here / "mesh.icnt": "the wrong network",
        tmp_path / "data/far": "from above",
        machine / "mesh.icnt": "the network",
        machine / "gpgpusim.config": "-gpgpu_n_clusters 9 -inter_config_file mesh.icnt -mine 1",
        machine / "small.config": "-config gpgpusim.config # its base\n-mine 2",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.chdir(here)
    run = simulator.run(
        app,
        ["read", "near", "../../data/far"],
        config=machine / "small.config",
        overrides={"gpgpu_n_clusters": 4},
        log="logs/app.log",
    )
    assert "the network\nfrom here from above" in run.log.path.read_text()
    assert (run.log.options["-gpgpu_n_clusters"], run.log.options["-mine"]) == ("4", "2")
    assert run.log == read_log(here / "logs/app.log")
    left = {path: path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    assert left.pop(run.log.path)
    assert left == files


def test_cpu_seconds_are_the_programs_and_stay_in_the_log(simulator, app):
    run = simulator.run(app, ["burn"], config=SMALL_CONFIG)
    assert run.cpu_seconds >= 0.49
    assert run.log.cpu_seconds == pytest.approx(run.cpu_seconds, abs=0.001)


def test_a_path_that_a_shell_would_split_is_not_shown_to_the_simulator(simulator, app, tmp_path):
    spaced = shutil.copy(app, tmp_path / "my app")
    assert len(simulator.run(spaced, config=SMALL_CONFIG).log.launches) == 1


@pytest.mark.parametrize(
    ("misfortune", "cause"),
    [("abort", r"(?s)signal 6.*last lines:.*unknown opcode"), ("fail", "exited with status 7")],
)
def test_a_failure_keeps_both_logs_and_says_why(simulator, app, tmp_path, misfortune, cause):
    (tmp_path / "app.log").write_text("earlier")
    with pytest.raises(SimulatorError, match=cause) as failure:
        simulator.run(app, [misfortune], config=SMALL_CONFIG, log=tmp_path / "app.log")
    assert f"{tmp_path}/app.log.part" in str(failure.value)
    assert "GPGPU-Sim Simulator" in (tmp_path / "app.log.part").read_text()
    assert (tmp_path / "app.log").read_text() == "earlier"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError, ProcessLookupError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def test_ctrl_c_leaves_no_process_and_no_scratch_folder(installed, app, tmp_path):
    log, scratch = tmp_path / "app.log.part", tmp_path / "scratch"
    scratch.mkdir()
    code = (
        "import signal, sys; from synth.external.gpgpusim import GpgpuSim\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "GpgpuSim.find().run(sys.argv[1], ['hang'], config=sys.argv[2], log=sys.argv[3])"
    )
    variables = {"GPGPUSIM_ROOT": installed.root, "CUDA_INSTALL_PATH": installed.cuda}
    with subprocess.Popen(
        [sys.executable, "-c", code, app, SMALL_CONFIG, log.with_suffix("")],
        env=os.environ | variables | {"TMPDIR": scratch, "PYTHONPATH": ROOT},
        stderr=subprocess.DEVNULL,
    ) as caller:
        try:
            children = eventually(
                lambda: log.exists() and re.search(r"children (\d+) (\d+)\n", log.read_text())
            )
        finally:
            caller.send_signal(signal.SIGINT)
    eventually(lambda: not any(map(is_running, children.groups())))
    assert list(scratch.iterdir()) == []


def test_a_program_that_cannot_reach_the_simulator_is_refused(simulator, app, tmp_path):
    static = tmp_path / "static"
    source = app.with_suffix(".cpp")
    subprocess.run([simulator.toolkit.nvcc, "-x", "cu", "-DN=1", source, "-o", static], check=True)
    with pytest.raises(SimulatorError, match="static CUDA runtime"):
        simulator.run(static, config=SMALL_CONFIG)
    older = replace(simulator, toolkit=replace(simulator.toolkit, version="11.8.89"))
    with pytest.raises(SimulatorError, match=r"built by CUDA 13, .* only programs of CUDA 11"):
        older.run(app, config=SMALL_CONFIG)
    with pytest.raises(CompileError, match='"N" is undefined'):
        simulator.build(source, tmp_path / "broken")


def test_the_build_is_found_wherever_make_or_cmake_put_it(installed, tmp_path, monkeypatch):
    def found_after(folder):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "libcudart.so").touch()
        return str(GpgpuSim.find(tmp_path, installed.cuda).runtime.parent.relative_to(tmp_path))

    with pytest.raises(ToolError, match="no built GPGPU-Sim"):
        GpgpuSim.find(tmp_path, installed.cuda)
    assert found_after("build") == "build"
    with pytest.raises(ToolError, match="built for cuda-11080"):
        found_after("lib/gcc-7.5.0/cuda-11080/release")
    release = "lib/gcc-7.5.0/cuda-13000/release"
    assert found_after(release) == release
    assert found_after("lib/gcc-7.5.0/cuda-13000/debug") == release
    monkeypatch.setenv("GPGPUSIM_CONFIG", "gcc-8.1.0/cuda-13000/debug")
    assert found_after("lib/gcc-8.1.0/cuda-13000/debug") == "lib/gcc-8.1.0/cuda-13000/debug"
    monkeypatch.delenv("GPGPUSIM_ROOT", raising=False)
    with pytest.raises(ToolError, match="GPGPUSIM_ROOT is not set"):
        GpgpuSim.find()
