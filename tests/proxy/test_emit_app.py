"""The app definition, and the Makefile's targets that put it where Accel-Sim looks."""

import os
import re
import subprocess
from dataclasses import replace

import pytest
import yaml

from synth.frontend import Toolkit
from tests.proxy import test_emit_scripts as scripts
from tests.proxy.test_emit_scripts import HEADER

APP = "proxy_sample_cu_0123abcd"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a proxy").mkdir()
    scripts.write_files(scripts.emit_as_it_is(scripts.mixed_script()), tmp_path / "a proxy")
    return tmp_path / "a proxy"


@pytest.fixture
def framework(tmp_path, monkeypatch):
    for each in ("gpu-simulator", "util/job_launching/apps"):
        (tmp_path / "accel sim" / each).mkdir(parents=True)
    monkeypatch.setenv("ACCELSIM_ROOT", str(tmp_path / "accel sim/gpu-simulator"))
    return tmp_path / "accel sim"


def make(folder, *arguments):
    return subprocess.run(["make", *arguments], cwd=folder, capture_output=True, text=True)


def test_the_definition_leads_to_the_installed_program(folder, framework):
    assert make(folder, "accelsim", f"NVCC={Toolkit.find().nvcc}").returncode == 0
    (definition,) = framework.glob("util/job_launching/apps/define-*.yml")
    suite = yaml.safe_load(definition.read_text())[APP]
    assert suite["execs"] == [{APP: [{"args": None}]}]
    assert os.access(f"{os.path.expandvars(suite['exec_dir'])}/{APP}", os.X_OK)


def test_only_this_proxys_trace_is_linked(folder, framework):
    link = framework / "proxies/traces" / APP / "NO_ARGS/traces"
    (folder / "traces").mkdir()
    (folder / "traces/weights.txt").write_text("proxy ffff stands for 1 thread instructions\n")
    assert "synth trace" in make(folder, "accelsim-traces").stderr
    assert not link.exists()
    (folder / "traces/weights.txt").write_text(f"proxy {HEADER.id} stands for 1 thread")
    for _ in range(2):
        assert make(folder, "accelsim-traces", "NVCC=absent").returncode == 0
    assert link.samefile(folder / "traces")
    assert [each.name for each in link.iterdir()] == ["weights.txt"]


def test_make_says_what_to_do_without_accelsim(folder, monkeypatch):
    monkeypatch.delenv("ACCELSIM_ROOT", raising=False)
    made = make(folder, "accelsim")
    assert made.returncode and "setup_environment.sh" in made.stderr


def test_apps_are_plain_words_that_differ_for_each_proxy():
    names = set()
    for proxy_id in ("0a", "0b"):
        header = replace(HEADER, id=proxy_id, program="a: b\n- $(c) #d.cu" * 40)
        files = scripts.emit_as_it_is(scripts.mixed_script(), header)
        names |= yaml.safe_load(files["define-proxy.yml"]).keys()
    assert len(names) == 2 and all(re.fullmatch(r"\w{,64}", each) for each in names)
