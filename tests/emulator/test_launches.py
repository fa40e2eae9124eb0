"""What lasts from one launch or process to the next, and what must not."""

import struct

import numpy as np
import pytest

import synth
from synth.emulator.device import Launch
from synth.emulator.resident import Resident
from synth.errors import KernelFault, LaunchError

PTX = """.entry k(.param .u64 .ptr .global .align 4 out) {
    .reg .b64 d0; .reg .b32 r<2>; .local .u32 kept;
    ld.param.u64 d0, [out]; ld.local.u32 r1, [kept]; add.u32 r0, r0, r1; add.u32 r0, r0, %nctaid.x;
    st.local.u32 [kept], r0; mad.wide.u32 d0, %tid.x, 4, d0; st.global.u32 [d0], r0;
    ret;
}"""


@pytest.fixture
def launch(device):
    program = device.load(PTX).program("k")

    def launch(address, grid=(1, 1, 1), block=(32, 1, 1), shared=0):
        device.launch(Launch(program, grid, block, struct.pack("<Q", address), 16, shared))
        return device.read(address, 4).cast("i")[0]

    return launch


def test_a_launch_sees_its_own_grid_and_nothing_of_the_last(device, launch):
    out = device.allocate(128)
    first = launch(out, (2, 1, 1))
    assert [launch(out), launch(out), launch(out, (2, 1, 1))] == [1, 1, first]


def test_a_launch_sees_its_own_allocations_even_after_a_fault(device, launch):
    assert launch(device.allocate(128)) == 1
    with pytest.raises(KernelFault, match="out of bounds"):
        launch(device.allocate(64))
    assert launch(device.allocate(128)) == 1


def test_residents_that_live_together_share_nothing(device):
    params = struct.pack("<Q", device.allocate(4))
    launch = Launch(device.load(PTX).program("k"), (1, 1, 1), (1, 1, 1), params, 16)
    device.launch(launch)
    first, second = Resident(launch, 1), Resident(launch, 1)
    assert not np.shares_memory(first.warps, second.warps)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"grid": (0, 1, 1)}, "the grid is"),
        ({"block": (64, 32, 1)}, "a block has 2,048 threads"),
        ({"shared": 1 << 20}, "does not fit an SM"),
    ],
)
def test_impossible_shapes(launch, shape, message):
    with pytest.raises(LaunchError, match=message):
        launch(0, **shape)


def test_a_tiny_vector_add_has_its_launch_latency_apart(gpu, tmp_path):
    path = tmp_path / "add.cu"
    path.write_text("__global__ void add(float *x, float *y) { x[threadIdx.x] += y[threadIdx.x]; }")
    x, y = np.arange(32, dtype=np.float32), np.ones(32, np.float32)
    ran = synth.simulate(synth.KernelLaunch(path, "add", grid=1, block=32, args=[x, y]))
    assert (x == np.arange(1, 33)).all()
    assert ran.cycles < 1000 < gpu.launch_latency_cycles
    assert ran.cycles_with_launch_latency == ran.cycles + gpu.launch_latency_cycles
