import io
from pathlib import Path

import pytest

import synth
from synth.errors import UsageError
from synth.report.simulation import simulated_view
from synth.report.terminal import as_text
from synth.workflow.simulating import KEPT_LAUNCHES


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    program = tmp_path_factory.mktemp("phases") / "phases"
    synth.cc([str(Path(__file__).parent / "programs/phases.cu"), "-o", str(program)])
    return program


@pytest.fixture(scope="module")
def whole(phases):
    return synth.simulate(phases, args=["4"])


def test_launches_add_up_to_the_total(whole):
    assert [each.index for each in whole.per_launch] == [1, 2, 3, 4, 5, 6]
    assert (whole.per_launch[1].grid, whole.per_launch[1].block) == ((8, 1, 1), (64, 1, 1))
    for name in ("cycles", "cycles_with_launch_latency", "l2_misses", "thread_instructions"):
        assert getattr(whole, name) == sum(getattr(each, name) for each in whole.per_launch)
    assert whole.stalls["memory"] == sum(each.stalls["memory"] for each in whole.per_launch)
    assert whole.l2_hit_rate == 1 - whole.l2_misses / whole.l2_accesses
    assert whole.per_launch[0].simt_efficiency == 1
    assert whole.per_launch[5].simt_efficiency == 1 / 32


@pytest.mark.parametrize(
    ("choice", "indices"),
    [
        ({"launches": 2}, [2]),
        ({"launches": ["1,3-4", "6-"]}, [1, 3, 4, 6]),
        ({"kernels": "fill"}, [1]),
        ({"kernels": "_Z10fill_totalPi"}, [6]),
        ({"kernels": ["raise_by", "fill"]}, [1, 2, 3, 4, 5]),
        ({"kernels": "raise_by<3>", "launches": "4-99"}, [4, 5]),
    ],
)
def test_a_chosen_launch_has_the_figures_of_a_full_run(phases, whole, choice, indices):
    chosen = synth.simulate(phases, args=["4"], **choice)
    assert chosen.per_launch == tuple(whole.per_launch[n - 1] for n in indices)
    assert chosen.launches == len(indices)
    assert chosen.cycles == sum(each.cycles for each in chosen.per_launch)
    assert f"{len(indices)} of 6 launches" in chosen.notes[0]


@pytest.mark.parametrize(
    ("choice", "timed"),
    [
        ({"launches": 2}, [1, 2]),
        ({"kernels": "raise_by"}, [1, 2, 3, 4, 5]),
        ({"launches": 3, "skip": True}, [3]),
        ({"kernels": "fill_total", "skip": True}, [6]),
    ],
)
def test_only_what_is_needed_is_timed(phases, whole, choice, timed):
    done = {}
    synth.simulate(phases, args=["4"], on_progress=lambda at, n, _: done.update({at: n}), **choice)
    assert done["Simulating"] == sum(whole.per_launch[n - 1].thread_instructions for n in timed)


def test_skipping_leaves_l2_cold_and_says_so(phases, whole):
    skipped = synth.simulate(phases, args=["4"], launches=2, skip=True)
    assert skipped.dram_reads > whole.per_launch[1].dram_reads
    assert "not timed" in skipped.notes[-1]


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"kernels": ["fill", "lower"]}, r"`lower`; .* raise_by<3> \(4 launches from 2 to 5\)"),
        ({"launches": "2,7"}, "no launch 7: they are numbered 1 to 6"),
        ({"kernels": "fill", "launches": 2}, r"none .* is of fill \(launch 1\)"),
        ({"launches": 0}, "counted from 1"),
        ({"launches": "3-2"}, "ends before"),
        ({"launches": "last"}, "not a launch's index"),
        ({"skip": True}, "unless launches are chosen"),
    ],
)
def test_a_choice_that_matches_nothing_names_what_exists(phases, choice, cause):
    with pytest.raises(UsageError, match=cause):
        synth.simulate(phases, args=["4"], **choice)


def test_of_many_launches_only_the_longest_are_kept_unless_all_are_asked_for(phases):
    args = [str(KEPT_LAUNCHES + 50), "2"]
    few, every = (synth.simulate(phases, args=args, every_launch=each) for each in (False, True))
    assert (len(few.per_launch), len(every.per_launch)) == (KEPT_LAUNCHES, KEPT_LAUNCHES + 52)
    longest = sorted(each.cycles for each in every.per_launch)[-KEPT_LAUNCHES:]
    assert sorted(each.cycles for each in few.per_launch) == longest
    short = as_text(simulated_view(few), io.StringIO())
    assert len(short.splitlines()) < 120
    assert "adds the other 1,040" in short
    assert as_text(simulated_view(every, True), io.StringIO()).count("raise_by<3>") > 1050
