"""A whole study: its figures, its files, and its report in a browser."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import synth
from synth.errors import OutputError
from synth.gpus import load_gpu
from synth.study.agreement import kendall_tau
from tests.study.conftest import FORMULA, SCRIPT, finished_jobs, read_csv

TWO_SMS = load_gpu("rtx2060").changed({"sm.count": 2})


@pytest.fixture(scope="module")
def scored(full_study):
    out = full_study.folder
    folder = out / full_study.proxies[0].folder
    return synth.score(out.parent / "<script>.cu", folder, args=["64"], gpu=TWO_SMS)


def test_rows_hold_what_score_and_predict_give(full_study, scored):
    assert not full_study.failures
    original, proxy, model = (
        each
        for each in full_study.rows
        if (each.workload, each.settings["sm.count"]) == (SCRIPT, 2)
    )
    assert (original.cycles, original.stalls) == (scored.original.cycles, scored.original.stalls)
    assert (proxy.cycles, proxy.l2_hit_rate) == (
        scored.estimate.cycles,
        scored.estimate.l2_hit_rate,
    )
    for name in ("ipc_error", "raw_ipc_error", "instruction_reduction", "met"):
        assert getattr(proxy, name) == getattr(scored, name)
    assert model.cycles == synth.predict(scored.folder, gpu=TWO_SMS, model="mwp-cwp").cycles
    assert model.cycle_error == abs(model.cycles / original.cycles - 1)
    assert original.microseconds == original.cycles / 1365
    own = [each for each in full_study.rows if each.workload == SCRIPT]
    times = [[each.cycles for each in own if each.subject == s] for s in ("original", "proxy")]
    assert full_study.agreements[0].kendall_tau == kendall_tau(*times)


def test_the_csv_the_json_and_the_figures_are_written(full_study):
    out = full_study.folder
    rows, document = read_csv(out / "results.csv"), json.loads((out / "results.json").read_text())
    assert [float(each["cycles"]) for each in rows] == [each.cycles for each in full_study.rows]
    assert {(each["gpu"], each["sm.count"]) for each in rows} == {("rtx2060", n) for n in "124"}
    assert document["rows"] == [each.model_dump() for each in full_study.rows]
    svgs = list(out.glob("figures/*.svg"))
    assert {"error", "ipc", "ranks", "roofline", "sweep"} <= {e.stem.split("-")[0] for e in svgs}
    assert all(each.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for each in svgs)
    again = synth.run_study(out.parent / "study.toml", out, dry_run=True)
    assert [each.status for each in again.jobs] == len(finished_jobs(out)) * ["stored"]


def test_awkward_names_stay_text(full_study):
    out = full_study.folder
    assert {each["workload"] for each in read_csv(out / "results.csv")} == {SCRIPT, f"'{FORMULA}"}
    proxy = out / full_study.proxies[0].folder
    emitted = [proxy / name for name in ("proxy.cu", "proxy.cl", "Makefile", "README.md")]
    for path in (out / "report.html", *out.glob("figures/*.svg"), *emitted):
        assert "<script" not in path.read_text()


@pytest.fixture(scope="module")
def browser(request, tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Chromium is missing: apt install chromium chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (
        *("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"),
        *("disable-background-networking", "disable-component-update", "disable-dev-shm-usage"),
        "host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1 , EXCLUDE localhost",
        f"user-data-dir={tmp_path_factory.mktemp('chromium')}",
        *["no-sandbox"] * (os.geteuid() == 0),
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


def opened(browser, path):
    """The page's text, once it has been found sound on a wide screen and on a phone."""
    browser.get(path.as_uri())
    for width in (360, 1400):
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        sizes = "return [...document.querySelectorAll('figure svg')].map(e => e.clientWidth)"
        assert min(browser.execute_script(sizes)) > 280
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert not browser.find_elements(By.TAG_NAME, "script")
    assert browser.get_log("browser") == []
    return browser.find_element(By.TAG_NAME, "body").text


def test_the_studys_report_in_a_browser(browser, full_study):
    text = opened(browser, full_study.folder / "report.html")
    assert browser.title == SCRIPT
    chapters = [each.text for each in browser.find_elements(By.TAG_NAME, "h2")]
    assert {"Error against speed-up", "Original against proxy", "Rank agreement"} < {*chapters}
    assert "Failures" not in chapters
    assert f"{FORMULA} on rtx2060, against SM count" in text
    assert f"{full_study.rows[0].cycles:,}" in text
    assert f"{full_study.agreements[0].worst_ipc_error:.2%}" in text
    links = browser.execute_script(
        "return [...document.querySelectorAll('figure a')].map(e => e.getAttribute('href'))"
    )
    assert {full_study.folder / each for each in links} == {*full_study.folder.glob("figures/*")}


def test_a_programs_report_in_a_browser(browser, scored, tmp_path):
    text = opened(browser, synth.write_report(scored, tmp_path / "one.html", gpu=TWO_SMS))
    assert browser.title == "'<script>.cu' 64"
    for expected in ("Instruction mix", "stalled", "roofline", "and divergence", "ld.global.f32"):
        assert expected in text
    assert f"{scored.ipc_error:.2%}" in text
    assert f"{scored.original.cycles:,}" in text


def test_a_new_proxy_is_checked_on_more_machines_and_takes_the_last_report_away(scored, tmp_path):
    folder = shutil.copytree(scored.folder, tmp_path / "mini")
    (folder / "report.html").write_text("of an earlier proxy")
    made = synth.synthesize(folder / "profile.json", folder, panel=[TWO_SMS])
    assert [each.machine for each in made.manifest.panel][2:] == [TWO_SMS.name]
    assert not (folder / "report.html").exists()
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(OutputError, match=r"report\.html that is no proxy's"):
        synth.synthesize(folder / "profile.json", tmp_path)
