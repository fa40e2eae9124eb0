"""`score` on a stand-in GPGPU-Sim. tests/outside has the real one."""

import pytest

import synth
from synth.errors import LogError, UsageError
from tests.cli.conftest import run_synth
from tests.external.installation import install
from tests.external.logs import Launch
from tests.workflow.conftest import PHASES
from tests.workflow.proxy_logs import CYCLES, FILL, RAISE, TOTAL, proxy_launches


@pytest.fixture(scope="module")
def installed(phases_proxy, tmp_path_factory):
    def launch(kernel, cycles, blocks):
        timing = phases_proxy.original.kernels[kernel]
        return Launch(kernel, cycles, timing.thread_instructions // timing.launches, blocks)

    made = install(tmp_path_factory.mktemp("installed"))
    original = [launch(FILL, 200, 8), *20 * [launch(RAISE, 235, 8)], launch(TOTAL, 100, 1)]
    made.play(phases=original, proxy=proxy_launches(phases_proxy.manifest))
    return made


@pytest.fixture(scope="module")
def score(phases_proxy, installed, tmp_path_factory):
    fixed = {
        "simulator": "gpgpusim",
        "gpgpusim": installed.root,
        "nvcc": installed.cuda / "bin/nvcc",
        "logs": tmp_path_factory.mktemp("logs"),
        "args": ["20"],
        "changes": {"sm.count": 3},
    }
    return lambda input=PHASES, **more: synth.score(input, phases_proxy.folder, **fixed | more)


@pytest.fixture(scope="module")
def first(score):
    return score()


def test_both_programs_run_under_the_changed_machine(first):
    assert (first.original.cycles, first.estimated_cycles) == (5000, CYCLES)
    assert first.ipc_error == pytest.approx(1 - 5000 / CYCLES)
    assert first.cycle_error == pytest.approx(CYCLES / 5000 - 1)
    assert (first.met, first.simulator, first.notes) == (False, "GPGPU-Sim 4.2.0", ())
    assert (first.clock, first.speedup) == ("cpu", first.original_seconds / first.proxy_seconds)
    for log in (first.original_log, first.proxy_log):
        assert ["-gpgpu_n_clusters", "3"] in (line.split()[:2] for line in log.open())


def test_a_log_of_the_original_spares_its_run_and_no_log_is_replaced(score, first, tmp_path):
    theirs = tmp_path / "theirs.log"
    theirs.write_text(first.original_log.read_text().partition("kernel-synth:")[0])
    again = score(original_log=theirs, changes={"sm.count": 3, "launch_latency_cycles": 0})
    assert (again.ipc_error, again.original_log) == (first.ipc_error, theirs)
    assert (again.clock, again.speedup) == ("elapsed", 22 / 5)
    assert [each.name for each in again.proxy_log.parent.iterdir()] == ["proxy.log"]
    assert again.proxy_log != first.proxy_log
    assert "launch latency" in again.notes[0]


@pytest.mark.parametrize(
    ("difference", "cause"),
    [
        ({"changes": {}}, "another machine .* -gpgpu_n_clusters 3, not 6"),
        ({"args": ["21"]}, "another size .* 22 launches"),
        ({"args": ["20", "9"]}, "another size .* 169 blocks"),
        ({"flags": ["-DWAITING"]}, "another size or build .* thread instructions"),
        ({"flags": ["-Dfill_total=other"]}, "another program"),
    ],
)
def test_a_log_of_another_run_is_refused_first(score, first, tmp_path, difference, cause):
    with pytest.raises(LogError, match=cause):
        score(original_log=first.original_log, logs=tmp_path / "logs", **difference)
    assert not (tmp_path / "logs").exists()


def test_the_built_in_simulator_takes_no_log(score, first):
    with pytest.raises(UsageError, match="only with the simulator `gpgpusim`"):
        score(simulator="built-in", original_log=first.original_log)


def test_the_commands_find_it_by_its_variables(phases_proxy, installed, tmp_path, monkeypatch):
    monkeypatch.setenv("GPGPUSIM_ROOT", str(installed.root))
    monkeypatch.setenv("CUDA_INSTALL_PATH", str(installed.cuda))
    found = synth.doctor().checks[-1]
    assert (found.name, found.found, found.version) == ("GPGPU-Sim", True, "4.2.0")
    options = ("--simulator", "gpgpusim", "--logs", tmp_path, "--set", "sm.scheduler=gto")
    printed = run_synth("score", PHASES, phases_proxy.folder, *options, "--", "20").stdout
    for words in ("5.66%", "CPU seconds", "-gpgpu_scheduler gto", f"{tmp_path}/1/original.log"):
        assert words in printed
    monkeypatch.delenv("GPGPUSIM_ROOT")
    assert synth.doctor().ok
    assert not synth.doctor().checks[-1].found
