"""What is found, and what is refused, before any job starts."""

import shutil
import socket

import pytest

import synth
from synth.errors import FormatError, OutputError, UsageError
from synth.study.plan import Plan
from tests.study.conftest import ROOT, write_study

GPUS = 'gpus = ["rtx2060"]\n'
WORKLOAD = '\n[[workloads]]\ninput = "a.cu"\n'


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "project"
    (made / "include").mkdir(parents=True)
    files = {
        "a.cu": '#include <outer.h>\nint main() { fopen("table.bin", "r"); }',
        "b.cu": "int main() {}",
        "include/outer.h": '#include "inner.h"',
        "include/inner.h": "",
        "table.bin": "1",
        "graph.txt": "1",
        "include/unnamed.dat": "1",
        "notes.txt": "1",
    }
    for name, text in files.items():
        (made / name).write_text(text)
    return made


def labels_by_key(path):
    return {each.key: each.label for each in synth.run_study(path, dry_run=True).jobs}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('gpu = ["rtx2060"]' + WORKLOAD, r"gpu: there is no such key \(did you mean gpus\?\)"),
        (GPUS + WORKLOAD + "arg = []", r"workloads\[1\].arg: .*did you mean args"),
        (WORKLOAD + GPUS, "goes above the file's first table"),
        (GPUS + "shrink.method = 1" + WORKLOAD, "did you mean methods"),
        (GPUS + 'evaluators = ["builtin"]' + WORKLOAD, "'built-in'.*not 'builtin'"),
        (GPUS + "shrink.max_errors = [2]" + WORKLOAD, r"max_errors\[1\]: .*less than 1"),
        (GPUS + 'shrink = {speedups = [5], match = "raw"}' + WORKLOAD, "raw match"),
        (GPUS + '[[workloads]]\ninput = "gone.cu"', "cannot read .*gone.cu"),
        (GPUS + WORKLOAD + 'flags = ["gone.cu"]', "cannot read .*gone.cu"),
        (GPUS + WORKLOAD + 'files = ["*.gone"]', r"nothing matches .*\*.gone"),
        (GPUS + WORKLOAD + WORKLOAD, "another is named `a`"),
        ('gpus = ["rtx2061"]' + WORKLOAD, "rtx2061: not a file, nor one of the presets"),
        (GPUS + 'sweep."l2.sise" = [1]' + WORKLOAD, r"l2.sise: .*did you mean l2.size"),
        (GPUS + "sweep.sm.count = [4, 0]" + WORKLOAD, "sm.count: .*not 0"),
        (GPUS + "sweep.sm.count = 4" + WORKLOAD, "sm.count: .*list"),
        (GPUS + 'sweep.l2.size = ["1MiB", 1048576]' + WORKLOAD, "there twice"),
        (GPUS + "sweep.-my_option = [1]" + WORKLOAD, "only the evaluator `gpgpusim`"),
        (GPUS + WORKLOAD + "skip = true", "nothing can be skipped"),
        ("gpus = [", "not a TOML study"),
    ],
)
def test_a_fault_in_the_file_is_named_and_nothing_is_written(folder, text, named):
    with pytest.raises(FormatError, match=named):
        synth.run_study(write_study(folder, text), folder / "out")
    assert not (folder / "out").exists()


def test_wrong_options_and_a_folder_of_other_files_are_refused(folder):
    path = write_study(folder, GPUS + WORKLOAD)
    with socket.create_server(("127.0.0.1", 0)) as ours:
        address = "tcp://{}:{}".format(*ours.getsockname())
        for options in ({"jobs": 0}, {"jobs": 2, "scheduler": address}):
            with pytest.raises(UsageError):
                synth.run_study(path, folder / "out", **options)
    (folder / "results.csv").write_text("mine")
    with pytest.raises(OutputError, match=r"results\.csv that is no study's"):
        synth.run_study(path, folder)


def test_a_workload_is_profiled_once_and_shrunk_once_in_each_way(folder):
    text = """
        gpus = ["rtx2060", "qv100"]
        evaluators = ["built-in", "latency-gap"]
        sweep = { "l2.size" = ["1MiB", "2MiB", "4MiB"], sm.count = [10, 20] }
        shrink = { methods = ["all", "loops"], max_errors = [0.02, "5%"] }
    """
    result = synth.run_study(write_study(folder, text + WORKLOAD), folder / "out", dry_run=True)
    kinds = [each.label.split()[0] for each in result.jobs]
    counts = {"profile": 1, "shrink": 4, "build": 2 * 5, "built-in:": 12 * 5, "latency-gap:": 12}
    assert {kind: kinds.count(kind) for kind in kinds} == counts
    assert not (folder / "out").exists()


def test_a_change_renews_only_the_jobs_that_depend_on_it(folder):
    text = GPUS + "sweep.sm.count = [4]" + WORKLOAD
    text += 'flags = ["-Iinclude"]\nargs = ["--in=graph.txt"]\nfiles = ["include/*.dat"]\n'
    text += '[[workloads]]\ninput = "b.cu"'
    path = write_study(folder, text)

    def renewed_by(name, contents):
        before = labels_by_key(path)
        (folder / name).write_text(contents)
        return [label for key, label in labels_by_key(path).items() if key not in before]

    of_a = [each for each in labels_by_key(path).values() if " a" in each]
    assert len(of_a) == 6
    for name in ("include/inner.h", "table.bin", "graph.txt", "include/unnamed.dat"):
        assert renewed_by(name, "2") == of_a
    assert renewed_by("notes.txt", "2") == []
    assert renewed_by("study.toml", text + '\nname = "renamed"\ntimeout = 9') == []
    added = renewed_by("study.toml", text.replace("[4]", "[4, 8]"))
    assert [each.partition(" on ")[2] for each in added] == 4 * ["rtx2060 (sm.count=8)"]
    moved = shutil.copytree(folder, folder.with_name("moved"))
    assert labels_by_key(moved / path.name) == labels_by_key(path)


def test_a_sweep_of_l2_widens_the_panel_and_one_more_size_makes_no_new_proxy(folder):
    def panel_and_key(text):
        plan = Plan(write_study(folder, GPUS + text + WORKLOAD))
        (key,) = plan.workloads[0].proxies.values()
        return [each.gpu.l2.size >> 10 for each in plan.jobs[key].task.panel], key

    swept = panel_and_key('sweep.l2.size = ["3MiB"]')
    assert swept[0] == [384, 768, 1536, 6144]
    assert panel_and_key('sweep.l2.size = ["3MiB", "12MiB"]') == swept
    assert panel_and_key("sweep.sm.count = [4]")[0] == []
    given = panel_and_key('sweep.l2.size = ["3MiB"]\nshrink.panel = [{ l2.size = "96KiB" }]')
    assert given[0] == [96]
    assert given[1] != swept[1]


@pytest.mark.parametrize(("name", "machines"), [("speedup", 1), ("memory_sweep", 50), ("nas", 3)])
def test_the_examples_plan(name, machines):
    assert synth.run_study(ROOT / f"studies/{name}.toml", dry_run=True).machines == machines
