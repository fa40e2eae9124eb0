import pytest

from synth.emulator.device import Device, Launch
from synth.gpus import load_description, load_gpu
from synth.timing import Simulator

_CHASE = """
.version 7.0
.target sm_75
.address_size 64
.visible .entry chase(.param .u64 first) {{
    .reg .b64 %at;
    ld.param.u64 %at, [first];
    {loads}
    ret;
}}
"""
_STRIDE_BYTES = 2176
_STEPS = 128


@pytest.mark.parametrize("name", ["a100", "h100"])
def test_every_parameter_of_a_real_gpu_has_a_source_or_is_an_estimate(name):
    described = load_description(name)
    assert described.sources.keys() == described.gpu.parameters().keys() - {"name"}
    assert "l1.miss_queue" in described.estimates
    assert "l1.unified_bytes" not in described.estimates


def load_latency(gpu, cells):
    """Cycles for each step along a ring of pointers that the host has just written."""

    def cycles(steps):
        simulator = Simulator(gpu)
        device = Device(gpu, simulator)
        ring = device.allocate(cells * _STRIDE_BYTES)
        for cell in range(cells):
            following = ring + (cell + 1) % cells * _STRIDE_BYTES
            device.write(ring + cell * _STRIDE_BYTES, following.to_bytes(8, "little") * 16)
        module = device.load(_CHASE.format(loads="ld.global.u64 %at, [%at];" * steps))
        params = ring.to_bytes(8, "little")
        device.launch(Launch(module.program("chase"), (1, 1, 1), (1, 1, 1), params, 8))
        return simulator.launches[-1].cycles

    return (cycles(2 * _STEPS) - cycles(_STEPS)) / _STEPS


@pytest.mark.parametrize(
    ("name", "l1", "l2", "dram"), [("a100", 33, 206, 526), ("h100", 32, 280, 642)]
)
def test_a_load_takes_as_long_as_on_the_real_gpu(name, l1, l2, dram):
    gpu = load_gpu(name)
    cold = gpu.changed({"l2.filled_by_copies": False})
    found = load_latency(gpu, 1), load_latency(gpu, 2 * _STEPS), load_latency(cold, 2 * _STEPS)
    assert found == pytest.approx((l1, l2, dram), rel=0.05)
