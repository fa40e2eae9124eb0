import struct
import threading

import pytest

from synth.emulator.device import Device, Launch
from synth.errors import KernelFault
from synth.gpus import load_gpu
from synth.timing import Simulator
from synth.timing.partitions import run_side_by_side
from tests.timing.conftest import _MODULE

GPU = load_gpu("rtx2060")
STREAM = """mul.wide.u32 %d0, %global, 32; add.u64 %d0, %d0, %buffer;
    ld.global.u32 %r0, [%d0]; add.u32 %r0, %r0, 1;"""
COMPUTE = "add.f32 %f0, %f0, %f0;" * 200


def program(body, blocks=120, launches=1):
    def run(engine):
        device = Device(engine.gpu, engine)
        params = struct.pack("<Q", device.allocate(8 << 20))
        kernel = device.load(_MODULE.format(body=body)).program("probe")
        for _ in range(launches):
            device.launch(Launch(kernel, (blocks, 1, 1), (256, 1, 1), params, 16))

    return run


def cycles(programs, shares):
    timings = run_side_by_side(GPU, programs, shares)
    return [sum(launch.cycles for launch in each) for each in timings]


def test_one_program_on_every_sm_is_an_ordinary_run():
    program(STREAM, launches=2)(ordinary := Simulator(GPU))
    assert run_side_by_side(GPU, [program(STREAM, launches=2)], [30]) == [ordinary.launches]


def test_computation_runs_as_on_a_smaller_machine():
    program(COMPUTE)(small := Simulator(GPU.changed({"sm.count": 10})))
    assert cycles([program(STREAM), program(COMPUTE)], [20, 10])[1] == small.launches[0].cycles


def test_programs_with_the_same_addresses_share_bandwidth_and_not_data():
    alone = cycles([None, program(STREAM)], [15, 15])
    both = cycles([program(STREAM), program(STREAM)], [15, 15])
    assert alone[0] == 0
    assert max(both) == pytest.approx(2 * alone[1], rel=0.15)
    assert both == cycles([program(STREAM), program(STREAM)], [15, 15])


def test_a_fault_in_one_ends_them_all():
    threads = threading.active_count()
    with pytest.raises(KernelFault):
        cycles([program(COMPUTE, launches=50), program(STREAM + "trap;")], [15, 15])
    assert threading.active_count() == threads
