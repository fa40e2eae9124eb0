"""A proxy's folder is written as a trace, through the API and the command."""

import io
import shutil
from pathlib import Path

import pytest
from typer import Typer

import synth
from synth.cli import traces
from synth.errors import FormatError, OutputError
from synth.proxy.emit import parse_output
from synth.report.terminal import as_text
from synth.workflow.tracing import trace
from tests.external.trace_reader import read_trace

WORKLOADS = Path(__file__).parents[2] / "workloads"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced") / "mini"
    scored = synth.shrink(WORKLOADS / "reduction.cu", folder, args=["20000"])
    return scored, trace(folder)


@pytest.fixture
def proxy(made, tmp_path):
    """A copy, with its trace."""
    return shutil.copytree(made[0].folder, tmp_path / "a proxy")


def contents(folder):
    return {each: each.is_file() and each.read_bytes() for each in folder.rglob("*")}


def test_the_trace_is_of_the_proxy_that_was_scored(made):
    scored, traced = made
    assert traced.folder == scored.folder / "traces"
    kernels = read_trace(traced.folder)
    written = sum(each.thread_instructions for each in kernels)
    assert written == traced.thread_instructions == scored.proxy.thread_instructions
    weights = parse_output((traced.folder / "weights.txt").read_text())
    assert weights.id == scored.manifest.id
    assert [(each.kernel, each.blocks) for each in weights.launches] == [
        (each.header["kernel name"], len(each.blocks)) for each in kernels
    ]


def test_the_command_replaces_an_earlier_trace_with_the_same_bytes(proxy):
    before, app = contents(proxy), Typer()
    (proxy / "traces/kernel-99.traceg").write_text("left by a longer proxy")
    app.command()(traces.trace)
    outcome = app([str(proxy)], standalone_mode=False)
    assert contents(proxy) == before
    shown = as_text(outcome.view(), io.StringIO())
    assert f"{outcome.result.thread_instructions:,}" in shown and "mapped from PTX" in shown


def test_a_failure_leaves_the_earlier_trace_and_nothing_else(proxy):
    def interrupt(_stage, done, _total):
        if done:
            raise KeyboardInterrupt

    before = contents(proxy)
    with pytest.raises(KeyboardInterrupt):
        trace(proxy, on_progress=interrupt)
    assert contents(proxy) == before


def test_another_proxys_source_is_refused(made, proxy, tmp_path):
    source = proxy / "proxy.cu"
    source.write_text(source.read_text().replace(made[1].id, "0" * 12))
    with pytest.raises(FormatError, match="not the proxy that its manifest describes"):
        trace(proxy, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [proxy]


@pytest.mark.parametrize(
    ("output", "change", "cause"),
    [
        (".", None, "holds Makefile"),
        ("proxy.cu", None, "it is not a folder"),
        ("proxy.cu/traces", None, "cannot write the trace"),
        ("traces", lambda folder: (folder / "notes.txt").touch(), "holds notes.txt"),
        ("traces", lambda folder: (folder / "weights.txt").unlink(), "holds kernel-1.traceg"),
    ],
)
def test_other_files_are_never_replaced(proxy, output, change, cause):
    if change:
        change(proxy / output)
    before = contents(proxy)
    with pytest.raises(OutputError, match=cause):
        trace(proxy, proxy / output)
    assert contents(proxy) == before
