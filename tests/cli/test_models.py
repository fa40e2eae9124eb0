from tests.cli.conftest import run_synth
from tests.models.conftest import ROOT
from tests.models.test_mwp_cwp import EXAMPLE

SAXPY, SCAN = (ROOT / "profiles" / f"{name}.json" for name in ("saxpy", "scan"))


def test_predict_gives_the_cycles_and_the_bottleneck():
    result = run_synth("predict", SAXPY, "--json", "--set", "dram.channels=6").json
    assert (result["bottleneck"], result["limit"]) == ("dram", "throughput")
    assert 190_000 < result["cycles"] < 220_000


def test_raw_inputs_need_no_profile():
    inputs = ",".join(f"{key}={value}" for key, value in EXAMPLE.items())
    printed = run_synth("predict", "--model", "mwp-cwp", "--input", inputs).stdout
    assert all(each in printed for each in ("50,728.19", "2.28125", "12,300", "memory"))


def test_corun_lists_the_latencies():
    printed = run_synth("corun", SAXPY, SCAN, "--sms", "20,10", "--deadlines", "-,1e3").stdout
    assert all(each in printed for each in ("SMs 20,10", "scan.json", "1,000", "missed"))


def test_corun_refuses_shares_that_are_no_numbers():
    refused = run_synth("corun", SAXPY, SCAN, "--sms", "20,half", "--json", status=2).json
    assert "`20,half`" in refused["error"]
