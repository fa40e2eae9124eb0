import pytest

import synth
from synth.errors import LaunchError, UsageError
from synth.gpus import load_gpu
from tests.models.conftest import stored


def pair(*names):
    return [stored(name) for name in names]


def test_alone_is_the_prediction_on_so_many_sms():
    result = synth.corun(pair("saxpy", "matmul_tiled"), sms=[20, 10])
    small = synth.predict(stored("matmul_tiled"), gpu=load_gpu().changed({"sm.count": 10}))
    assert result.solo_cycles[1] == pytest.approx(small.cycles)
    assert result.total_cycles == max(result.cycles)


def test_two_streams_halve_the_bandwidth(built_for):
    result = synth.corun([built_for("dram throughput")] * 2)
    assert result.sms == (15, 15)
    assert sum(result.cycles) / 2 == pytest.approx(result.serial_cycles, rel=0.1)


def test_computation_neither_slows_nor_is_slowed():
    slowdowns = synth.corun(pair("saxpy", "mandelbrot"), sms=[20, 10]).slowdowns
    assert slowdowns == pytest.approx((1, 1), abs=0.03)


def test_interference_ends_with_the_neighbour(built_for):
    result = synth.corun([built_for("dram throughput"), stored("pointer_chase")], sms=[22, 8])
    lost = result.cycles[1] - result.solo_cycles[1]
    assert result.solo_cycles[1] > 10 * result.cycles[0]
    assert 0.1 * result.cycles[0] < lost < result.cycles[0]


def test_the_best_partition_is_the_least_of_all():
    programs = pair("saxpy", "matmul_tiled")
    least = min(synth.corun(programs, sms=[n, 30 - n]).total_cycles for n in range(1, 30, 2))
    assert synth.corun(programs, best=True).total_cycles <= least


def test_a_deadline_takes_sms_from_the_others():
    programs = pair("mandelbrot", "matmul_tiled", "histogram")
    free = synth.corun(programs, best=True)
    bound = synth.corun(programs, best=True, deadlines=[0.6 * free.cycles[0], None, None])
    assert bound.deadlines_met
    assert bound.sms[0] > free.sms[0]
    assert bound.total_cycles > free.total_cycles
    assert synth.corun(programs, best=True, deadlines=[10, None, None]).deadlines_met is False


def test_the_simulator_checks_programs_and_profiles_alike(microbenchmarks, built_for):
    names = "l2 throughput", "dram latency"
    programs = synth.corun([microbenchmarks] * 2, args=[[each] for each in names], simulate=True)
    profiles = synth.corun([built_for(each) for each in names], simulate=True)
    assert programs.cycles == profiles.cycles
    assert (len(programs.notes), len(profiles.notes)) == (0, 1)
    for real, drawn in zip(programs.programs, profiles.programs, strict=True):
        assert drawn.simulated_cycles == pytest.approx(real.simulated_cycles, rel=0.1)
    assert programs.slowdown_error < 0.08


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sms": [20, 11]}, r"31 SMs \(20 for saxpy.cu \+ 11 for scan.cu\); rtx2060 has 30"),
        ({"sms": [30, 0]}, "the share of scan.cu is 0 SMs"),
        ({"sms": [30]}, "2 programs need as many shares"),
        ({"sms": [15, 15], "best": True}, "not both"),
        ({"deadlines": [5, -1]}, "the deadline of scan.cu is -1 cycles"),
        ({"args": [["5"], []]}, "saxpy.cu is a profile"),
    ],
)
def test_bad_input_is_refused_by_name(options, message):
    with pytest.raises(UsageError, match=message):
        synth.corun(pair("saxpy", "scan"), **options)


def test_a_kernel_that_fits_no_sm_is_named():
    with pytest.raises(LaunchError, match=r"kernel \w*saxpy.* does not fit an SM"):
        synth.corun(pair("saxpy", "scan"), gpu=load_gpu().changed({"sm.max_threads": 128}))
