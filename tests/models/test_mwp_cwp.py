import pytest

import synth
from synth.errors import UsageError
from tests.models.conftest import stored

EXAMPLE = {
    "warps_per_block": 4,
    "blocks": 80,
    "active_blocks": 5,
    "sms": 16,
    "clock_ghz": 1,
    "bandwidth_gb_s": 80,
    "mem_ld": 420,
    "departure_uncoalesced": 10,
    "departure_coalesced": 4,
    "transactions": 32,
    "bytes_per_warp": 128,
    "issue_cycles": 4,
    "comp_insts": 27,
    "uncoalesced_insts": 6,
    "coalesced_insts": 0,
    "sync_insts": 6,
}
COALESCED = {"uncoalesced_insts": 0, "coalesced_insts": 6, "sync_insts": 0}


def predicted(**changes):
    return synth.predict(model="mwp-cwp", inputs=EXAMPLE | changes)


def test_the_papers_example():
    result = predicted()
    solved = result.mwp_cwp
    assert (solved.mem_l, solved.mwp, solved.cwp) == (730, 2.28125, 20)
    assert (solved.case, result.bottleneck) == ("memory", "memory")
    assert result.sync_cycles == 320 * 1.28125 * 6 * 5
    assert round(result.cycles, 2) == 50_728.19


def test_too_few_warps_wait_out_every_access():
    result = predicted(**COALESCED, active_blocks=1)
    assert (result.mwp_cwp.mwp, result.mwp_cwp.cwp, result.bottleneck) == (4, 4, "few_warps")
    assert result.cycles == (6 * 420 + 132 + 132 / 6 * 3) * 5


def test_computation_hides_all_accesses_but_one():
    result = predicted(**COALESCED, comp_insts=194)
    assert (result.mwp_cwp.mwp_limit, result.bottleneck) == ("bandwidth", "compute")
    assert result.mwp_cwp.mwp == pytest.approx(80 * 420 / 128 / 16)
    assert result.cycles == 420 + 800 * 20


def test_no_case_is_faster_than_issuing():
    result = predicted(**COALESCED, comp_insts=9994)
    assert (result.mwp_cwp.case, result.mwp_cwp.is_issue_bound) == ("memory", True)
    assert (result.cycles, result.bottleneck) == (40_000 * 20, "compute")


def test_with_no_memory_instructions_only_issue_takes_time():
    result = predicted(uncoalesced_insts=0)
    assert (result.cycles, result.bottleneck) == (4 * 27 * 20, "compute")


def test_bandwidth_for_less_than_a_warp_gives_no_negative_time():
    result = predicted(bandwidth_gb_s=1)
    assert result.sync_cycles == 0
    assert result.cycles == pytest.approx(80 * 4 * 6 * 128)


def test_a_raw_input_replaces_only_itself():
    derived = synth.predict(stored("stencil"), model="mwp-cwp")
    changed = synth.predict(stored("stencil"), model="mwp-cwp", inputs={"mem_ld": 5000})
    before, after = (each.mwp_cwp.inputs.model_dump() for each in (derived, changed))
    assert after == before | {"mem_ld": 5000}
    assert changed.cycles > 10 * derived.cycles


def test_hit_rates_set_the_latency(built_for):
    l1, l2, dram = (
        synth.predict(built_for(f"{level} latency"), model="mwp-cwp").mwp_cwp.inputs.mem_ld
        for level in ("l1", "l2", "dram")
    )
    assert 32 <= l1 < 50
    assert 194 < l2 - l1 < 215
    assert 96 < dram - l2 < 140


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (EXAMPLE | {"memld": 1}, "`memld` is not one of the inputs"),
        (EXAMPLE | {"sms": 0}, "sms: .* not 0"),
        (EXAMPLE | {"mem_ld": "nan"}, "mem_ld: .* not 'nan'"),
        ({"mem_ld": 420}, "needed too: warps_per_block, blocks"),
        (EXAMPLE | {"comp_insts": 0, "uncoalesced_insts": 0}, "no instructions"),
    ],
)
def test_bad_inputs_are_named(inputs, message):
    with pytest.raises(UsageError, match=message):
        synth.predict(model="mwp-cwp", inputs=inputs)
