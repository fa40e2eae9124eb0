"""What the search chooses, and the options that steer it."""

import os
import subprocess
from pathlib import Path

import pytest

import synth
from synth.errors import CaptureError, UsageError
from synth.gpus import load_gpu
from synth.proxy.emit import parse_output

WORKLOADS = Path(__file__).parents[2] / "workloads"
POLYNOMIAL = Path(__file__).parent / "programs/polynomial.cu"


@pytest.fixture(scope="module")
def shrunk(tmp_path_factory):
    return synth.shrink(POLYNOMIAL, tmp_path_factory.mktemp("shrunk"), max_error=0.05)


def test_one_sm_stands_for_all_in_cycles_and_in_counts(shrunk):
    original, estimate = shrunk.original, shrunk.estimate
    assert all(each.one_sm for each in shrunk.manifest.representatives)
    assert shrunk.instruction_reduction > 20
    assert shrunk.ipc_error < 0.05
    assert estimate.l1_accesses == pytest.approx(original.l1_accesses, rel=0.1)
    assert estimate.l2_hit_rate == pytest.approx(original.l2_hit_rate, abs=0.05)
    slots = [each.warp_instructions + sum(each.stalls.values()) for each in (estimate, original)]
    assert slots[0] == pytest.approx(slots[1], rel=0.15)


def test_the_gains_of_the_levers_multiply_to_the_reduction(shrunk):
    product = 1
    for gain in shrunk.manifest.gains.values():
        product *= gain
    assert product == pytest.approx(shrunk.instruction_reduction, rel=0.05)


def test_the_same_proxy_follows_a_change_of_sms(shrunk):
    fewer = load_gpu().changed({"sm.count": 15})
    scored = synth.score(POLYNOMIAL, shrunk.folder, gpu=fewer)
    assert scored.original.cycles > 1.5 * shrunk.original.cycles
    assert scored.ipc_error < 0.1


def test_a_length_factor_runs_more_and_the_longest_uses_every_sm(shrunk, tmp_path):
    def printed(length):
        with (tmp_path / "printed").open("w+") as file:
            ran = synth.simulate(shrunk.folder / "proxy.cu", args=[length], stdout=file)
            file.seek(0)
            return file.read(), ran

    for length in ("2", "4"):
        text, ran = printed(length)
        launches = parse_output(text).launches
        timed = zip(launches, ran.per_launch, strict=True)
        cycles = sum(line.weight * launch.cycles for line, launch in timed)
        assert f"length {length}\n" in text
        assert ran.thread_instructions > 1.3 * shrunk.proxy.thread_instructions
        assert cycles == pytest.approx(shrunk.original.cycles, rel=0.06)
        assert any(each.scale > 1 for each in launches) == (length == "2")
    with pytest.raises(CaptureError, match="status 2"):
        printed("3")


@pytest.mark.opencl
def test_a_proxy_on_one_sm_runs_in_opencl(shrunk):
    subprocess.run(["make", "-s", "opencl"], cwd=shrunk.folder, check=True)
    environment = os.environ | {"POCL_MAX_PTHREAD_COUNT": "3"}
    text = subprocess.check_output(
        [shrunk.folder / "proxy_opencl", "2"], env=environment, text=True
    )
    assert text.endswith("PASSED\n")
    assert max(each.scale for each in parse_output(text).launches) == 3


def test_all_sms_keeps_every_sm_busy(shrunk, tmp_path):
    made = synth.synthesize(shrunk.folder / "profile.json", tmp_path, all_sms=True)
    assert not any(each.one_sm for each in made.manifest.representatives)


def test_a_budget_is_kept_or_named_as_out_of_reach(shrunk, tmp_path):
    profile, wanted = shrunk.folder / "profile.json", 1.5 * shrunk.instruction_reduction
    kept = synth.synthesize(profile, tmp_path, speedup=wanted)
    assert kept.instruction_reduction >= wanted
    missed = synth.synthesize(profile, tmp_path, speedup=1e6)
    assert not missed.met
    assert "no cut reaches" in missed.shortfall


def test_a_raw_match_has_the_originals_own_ipc(tmp_path):
    scored = synth.shrink(
        WORKLOADS / "stencil.cu", tmp_path, args=["272"], match="raw", max_error=0.08
    )
    assert scored.met
    assert scored.proxy.ipc == pytest.approx(scored.original.ipc, rel=0.08)


@pytest.mark.parametrize(
    "options", [{"speedup": 0.5}, {"speedup": 4, "method": "loops"}, {"speedup": 4, "match": "raw"}]
)
def test_options_that_do_not_go_together_are_refused(options, tmp_path):
    with pytest.raises(UsageError):
        synth.shrink(POLYNOMIAL, tmp_path, **options)


def test_a_stream_that_fills_l2_partway_is_cut_with_its_share_of_write_backs(tmp_path):
    scored = synth.shrink(WORKLOADS / "saxpy.cu", tmp_path, args=["1000000"])
    assert scored.instruction_reduction > 2
    assert scored.ipc_error < 0.04
    assert scored.estimate.dram_writes == pytest.approx(scored.original.dram_writes, rel=0.2)
    assert not any(each.one_sm for each in scored.manifest.representatives)


def test_data_that_nearly_fits_a_machine_of_the_panel_follows_a_real_launch(tmp_path):
    sizes = ({"l2.size": size, "dram.clock_mhz": 875} for size in ("384KiB", "768KiB"))
    panel = [load_gpu().changed(each) for each in sizes]
    made = synth.shrink(WORKLOADS / "stencil.cu", tmp_path, args=["320"], panel=panel)
    scored = synth.score(WORKLOADS / "stencil.cu", made.folder, args=["320"], gpu=panel[1])
    assert scored.instruction_reduction > 2
    assert scored.ipc_error < 0.04
