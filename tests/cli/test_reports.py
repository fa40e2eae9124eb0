"""The page on one program. `tests/study` opens it in a browser."""

import synth
from synth.gpus import load_gpu
from tests.cli.conftest import run_synth


def test_shrink_writes_a_report_with_its_score(shrunk):
    folder, ran = shrunk
    page = (folder / "report.html").read_text()
    assert f"<dd>{ran.json['ipc_error']:.2%}</dd>" in page
    assert f">{ran.json['original']['cycles']:,}<" in page


def test_show_times_a_profile_on_the_machine_that_is_named(shrunk, tmp_path):
    profile, page = shrunk[0] / "profile.json", tmp_path / "a page.html"
    ran = run_synth("show", profile, "--html", page, "--gpu", "qv100", "--set", "sm.count=3")
    assert str(page) in ran.stdout
    predicted = synth.predict(profile, gpu=load_gpu("qv100").changed({"sm.count": 3}))
    assert f">{predicted.cycles:,.0f}<" in page.read_text()


def test_a_machine_is_only_for_the_page(shrunk):
    assert "only for --html" in run_synth("show", shrunk[0], "--gpu", "qv100", status=2).stderr
