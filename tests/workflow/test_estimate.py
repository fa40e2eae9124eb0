import csv
import io
import os
import shutil
from dataclasses import replace

import pytest

import synth
from synth.errors import FormatError, LogError
from tests.cli.conftest import run_synth
from tests.external.logs import EXIT, Launch, log_text
from tests.workflow.proxy_logs import CYCLES, FILL, RAISE, TOTAL, proxy_launches


@pytest.fixture
def folder(phases_proxy, tmp_path):
    return shutil.copytree(phases_proxy.folder, tmp_path / "proxies/mini")


@pytest.fixture
def launches(phases_proxy):
    return lambda **options: proxy_launches(phases_proxy.manifest, **options)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_counts_are_weighted_and_latency_is_the_originals(phases_proxy, folder, launches, write):
    result = synth.estimate(folder, write("a.log", log_text(launches())))
    original = phases_proxy.original
    assert (result.cycles, result.launches) == (CYCLES, 22)
    assert result.ipc == original.thread_instructions / CYCLES
    assert result.cycles_with_launch_latency == CYCLES + 22 * 5000
    assert (result.l2_accesses, result.l2_hit_rate) == (580, 1 - 18 / 580)
    assert (result.dram_reads, result.stalls["scoreboard"]) == (22 * 12, 22 * 700)
    assert {name: each.cycles for name, each in result.kernels.items()} == {
        FILL: 200,
        RAISE: 5000,
        TOTAL: 100,
    }
    raised = result.kernels[RAISE]
    assert raised.thread_instructions == original.kernels[RAISE].thread_instructions
    assert raised.cycles_with_launch_latency == 5000 + 20 * 5000
    assert result.lengths_agree is None


def test_the_manifest_is_enough(folder, launches, write):
    log = write("a.log", log_text(launches()))
    exact = synth.estimate(folder, log)
    (folder / "profile.json").unlink()
    result = synth.estimate(folder, log)
    assert (result.ipc, result.kernels[RAISE].launches) == (exact.ipc, 20)


def test_an_unusable_log_is_refused_by_cause(folder, launches, write):
    whole = launches()
    slow = [*whole[:2], replace(whole[2], cycles=9000), *whole[3:]]
    for text, cause in (
        (log_text(launches(id="0123456789ab")), "another proxy: 0123456789ab"),
        (log_text([Launch()]), "not of a proxy"),
        (log_text(whole).removesuffix(EXIT), "cut short"),
        (log_text(whole[:4]), "cut short: the proxy ended before"),
        (log_text(whole).replace(" launch 3 ", " "), "lacks launch 3"),
        (log_text([*whole[:4], replace(whole[4], blocks=3)]), "launch 5 is 3 blocks"),
        (log_text(slow), "not positive"),
    ):
        with pytest.raises((LogError, FormatError), match=cause):
            synth.estimate(folder, write("a.log", text))


def test_a_trace_driven_log_takes_its_weights_from_the_trace(folder, launches, write):
    silent = [replace(each, before="", lines="") for each in launches()]
    log = write("job/a.log", log_text(silent, trace="./traces/kernelslist.g"))
    with pytest.raises(LogError, match="`synth trace` writes it"):
        synth.estimate(folder, log)
    write(folder / "traces/weights.txt", "".join(each.before for each in launches()))
    assert synth.estimate(folder, log).cycles == CYCLES
    with pytest.raises(LogError, match="times 4 launches, and the proxy has 5"):
        synth.estimate(folder, write("b.log", log_text(silent[:4], trace="kernelslist.g")))
    uncut = [replace(each, instructions=4 * each.instructions) for each in silent]
    with pytest.raises(LogError, match="with its weights, the log has 563,200"):
        synth.estimate(folder, write("b.log", log_text(uncut, trace="kernelslist.g")))
    write("job/traces/weights.txt", "".join(each.before for each in launches(id="other")))
    with pytest.raises(LogError, match="another proxy"):
        synth.estimate(folder, log)


@pytest.mark.parametrize(("slower", "agree"), [(100, True), (120, False)])
def test_two_lengths_are_held_to_the_bound(folder, launches, write, slower, agree):
    logs = [
        write("short.log", log_text(launches())),
        write("long.log", log_text(launches(length=2, slower=slower))),
    ]
    result = synth.estimate(folder, logs)
    assert (result.lengths_agree, result.length, result.cycles) == (agree, 2, CYCLES + slower)
    assert result.length_checks[0].ipc_difference == pytest.approx(slower / CYCLES)


def test_lengths_on_two_machines_are_not_compared(folder, launches, write):
    other = write("long.log", log_text(launches(length=2), gpgpu_n_clusters=15))
    result = synth.estimate(folder, [write("short.log", log_text(launches())), other])
    assert (result.lengths_agree, result.length) == (None, 1)
    assert "-gpgpu_n_clusters 15, not 30" in result.notes[0]


STATS = r"""
collect_aggregate:
  - 'my_hits\s*=\s*(.*)'
  - 'gpu_tot_sim_cycle\s*=\s*(.*)'
  - '\s+L2_cache_stats_breakdown\[GLOBAL_ACC_R\]\[HIT\]\s*=\s*(.*)'
  - 'my_early = (\d+)'
  - 'my_falling = (\d+)'
  - 'my_absent = (\d+)'
collect_abs:
  - 'my_own = (\d+)'
  - 'my_max_depth = (\d+)'
collect_rates:
  - 'gpu_tot_ipc\s*=\s*(.*)'
  - 'my_speed = (.*)'
"""


def test_a_users_counters_are_extrapolated_and_rates_are_not(folder, launches, write):
    extra = "my_own = 4\nmy_max_depth = 9\nmy_speed = 1.5\n"
    extra += "\tL2_cache_stats_breakdown[GLOBAL_ACC_R][HIT] = 6\n"
    counted = [
        replace(
            each,
            before=f"{each.before}my_early = {n * n}\n",
            lines=f"{each.lines}{extra}my_falling = {9 - n}\n",
            stream=n,
        )
        for n, each in enumerate(launches(), 1)
    ]
    result = synth.estimate(folder, write("a.log", log_text(counted)), stats=write("s.yml", STATS))
    found = {each.label: each.problem or each.value for each in result.stats}
    assert found["my_hits"] == 2_000_000_000 + 180 + 1
    assert result.stats[0].kernels[RAISE] == 180
    assert found["gpu_tot_sim_cycle"] == result.cycles_with_launch_latency
    assert found["gpu_tot_ipc"] == result.ipc_with_launch_latency
    assert found["L2_cache_stats_breakdown[GLOBAL_ACC_R][HIT]"] == 22 * 6
    assert found["my_early"] == 3 - 10 * 5 + 30 * 7 + 9
    assert found["my_own"] == 22 * 4
    assert "collect_abs" in found["my_falling"]
    assert "no line" in found[None]
    assert "cannot be weighted" in found["my_max_depth"]
    assert "cannot be weighted" in found["my_speed"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("collect_abs: [", "not YAML"),
        ("- a", "lists nothing"),
        ("collect_abs: ['(a)']\ncollect_agg: []", "collect_agg is not one of"),
        ("collect_abs: ['a = (']", "not a regular expression"),
        ("collect_abs: ['a = .*']", "no group"),
    ],
)
def test_a_bad_statistics_file_is_refused(folder, write, text, cause):
    with pytest.raises(FormatError, match=cause):
        synth.estimate(folder, "a.log", stats=write("s.yml", text))


def test_a_tree_gives_one_csv_and_its_failed_jobs_are_rows_too(folder, launches, write, tmp_path):
    app = "sim_run_11.0/mini/NO_ARGS"
    os.utime(write(f"{app}/BASE/mini.o9", "an earlier try"), (1, 1))
    write(f"{app}/BASE/mini.o10", log_text(launches()))
    write(f"{app}/BASE/mini.e10", "")
    write(f"{app}/=1+1, or so/mini.o11", log_text(launches(slower=700)))
    write(f"{app}/CRASHED/mini.o12", "")
    write("sim_run_11.0/bfs/graph/BASE/bfs.o13", log_text([Launch()]))
    stats = write("s.yml", r"collect_aggregate: ['my_hits = (.*)']")
    arguments = ("estimate", folder.parent, tmp_path / "sim_run_11.0", "--stats", stats)
    ran = run_synth(*arguments, status=1)
    rows = {row["config"]: row for row in csv.DictReader(io.StringIO(ran.stdout))}
    assert {name: row["cycles"] for name, row in rows.items()} == {
        "BASE": "5300",
        "'=1+1, or so": "6000",
        "CRASHED": "",
    }
    assert (rows["BASE"]["app"], rows["BASE"]["my_hits"]) == ("mini", "2000000181")
    assert "not a log" in rows["CRASHED"]["refused"]
    assert "Skipped 1 log" in ran.stderr
    assert "mini.o12" in ran.stderr
    shutil.rmtree(tmp_path / app / "CRASHED")
    assert "NO_ARGS/BASE" in run_synth(*arguments, "-o", tmp_path / "r.csv", "--by-kernel").stdout
    with (tmp_path / "r.csv").open() as file:
        kernels = [row["kernel"] for row in csv.DictReader(file)]
    assert kernels == 2 * ["", "fill", "raise_by<3>", "fill_total"]
    with pytest.raises(LogError, match="not of a proxy"):
        synth.estimate(folder, tmp_path / "sim_run_11.0/bfs")


def test_the_command_prints_the_contracts_keys_and_the_source_names(folder, launches, write):
    log = write("a.log", log_text(launches()))
    assert run_synth("estimate", folder, log, "--json").json["cycles"] == CYCLES
    assert "raise_by<3>" in run_synth("estimate", folder, log).stdout
