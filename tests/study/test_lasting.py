"""Studies that are killed, lose a worker, or hold jobs that fail."""

import contextlib
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import distributed
import pytest

import synth
from synth.errors import ToolError
from tests.cli.conftest import SYNTH, run_synth
from tests.study.conftest import finished_jobs, read_csv, results_in, wait_for, write_study

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]

MISHAPS = """
#include <csignal>
#include <cstdio>
#include <unistd.h>
__global__ void nothing() {}
int main(int, char **argv) {
    nothing<<<1, 32>>>();
    printf("%d\\n", getpid()), fflush(stdout);
    if (*argv[1] == 'h') pause();
    if (*argv[1] == 'k') kill(getppid(), SIGKILL);
    fputs("new", fopen("output.txt", "w")), fputs("new", fopen(argv[2], "w"));
    return *argv[1] == 'f' ? 7 : 0;
}
"""


def test_a_killed_study_resumes_and_repeats_no_finished_job(model_study, tmp_path):
    path, calm = model_study
    moment = random.Random(7).randrange(2, 150)
    with subprocess.Popen([SYNTH, "study", path, "-o", tmp_path, "-j1"]) as process:
        wait_for(lambda: len(finished_jobs(tmp_path)) >= moment, process)
        process.kill()
    before = finished_jobs(tmp_path)
    assert len(before) < len(finished_jobs(calm))
    resumed = synth.run_study(path, tmp_path, jobs=1)
    assert before.items() < finished_jobs(tmp_path).items()
    assert {f"{each.key}.json" for each in resumed.jobs if each.status == "stored"} >= {*before}
    assert results_in(tmp_path) == results_in(calm)


def test_dask_gives_the_same_results_although_it_loses_a_worker(model_study, tmp_path):
    path, calm = model_study
    before = {}
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(
            distributed.LocalCluster(
                n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
            )
        )
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        workers = {}
        for name in "ab":
            options = [*LOOPBACK, "--no-nanny", "--nthreads=1", f"--name={name}"]
            workers[name] = stack.enter_context(subprocess.Popen([*command, *options]))
            stack.callback(workers[name].kill)
        wait_for(lambda: len(scheduler.scheduler.workers) == 2)

        def kill_a_busy_worker(job, ended, total):
            if ended > 1 and not before:
                states = [*scheduler.scheduler.workers.values()]
                busiest = max(states, key=lambda each: len(each.processing))
                assert busiest.processing
                workers[busiest.name].kill()
                before.update(finished_jobs(tmp_path))

        address = scheduler.scheduler_address
        result = synth.run_study(path, tmp_path, scheduler=address, on_job=kill_a_busy_worker)
    assert not result.failures
    assert before.items() < finished_jobs(tmp_path).items()
    assert results_in(tmp_path) == results_in(calm)


def test_slurm_is_given_the_files_options_and_its_jobs_are_cancelled(
    model_study, tmp_path, monkeypatch
):
    path, calm = model_study
    scripts = {
        "sbatch": f'grep -q "^#SBATCH -p short" "$1" || {{ echo no such queue >&2; exit 1; }}\n'
        f'cp "$1" "{tmp_path}/job"; setsid bash "{tmp_path}/job" >/dev/null 2>&1 &\n'
        "echo Submitted batch job $!",
        "scancel": f'kill -KILL -- "-$1"; touch "{tmp_path}/cancelled"',
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def run(queue):
        table = f"""
            [slurm]
            queue = "{queue}"
            nanny = false
            scheduler_options.host = "127.0.0.1"
            worker_extra_args = {LOOPBACK}
        """
        study = write_study(tmp_path, path.read_text() + table)
        return synth.run_study(study, tmp_path / "out", slurm=True)

    with pytest.raises(ToolError, match=r"(?s)Slurm refused a job.*no such queue"):
        run("missing")
    run("short")
    assert results_in(tmp_path / "out") == results_in(calm)
    assert (tmp_path / "cancelled").exists()


def test_jobs_that_fail_hang_or_crash_are_reported_and_the_rest_go_on(tmp_path):
    (tmp_path / "mishaps.cu").write_text(MISHAPS)
    (tmp_path / "earlier.txt").write_text("old")
    synth.cc([str(tmp_path / "mishaps.cu"), "-o", str(tmp_path / "mishaps")])
    text = 'gpus = ["rtx2060"]\nevaluators = ["mwp-cwp"]\n'
    for name, timeout in (("fails", 600), ("hangs", 2), ("kills", 600), ("passes", 600)):
        text += f'[[workloads]]\nname = "{name}"\ninput = "mishaps"\ntimeout = {timeout}\n'
        text += f'args = ["{name}", "earlier.txt"]\n'
    out = tmp_path / "out"
    ran = run_synth("study", write_study(tmp_path, text), "-o", out, "-j1", "--json", status=1)
    fails, hangs, kills, passes = (each for each in ran.json["jobs"] if "profile" in each["label"])
    assert "3 of 8 jobs failed" in ran.json["error"]
    assert (fails["status"], fails["error"]) == ("failed", "mishaps exited with status 7")
    assert (hangs["status"], passes["status"]) == ("timed out", "ran")
    assert f"killed by signal {signal.SIGKILL:d}" in kills["error"]
    if hangs["log"]:
        assert not Path("/proc", Path(hangs["log"]).read_text().strip()).exists()
    rows = read_csv(out / "results.csv")
    assert [each["status"] for each in rows] == ["skipped", "skipped", "skipped", "ok"]
    assert "profile hangs: it took over 2 s" in (out / "report.html").read_text()
    assert len(finished_jobs(out)) == 2
    assert (tmp_path / "earlier.txt").read_text() == "old"
    assert not (tmp_path / "output.txt").exists()
