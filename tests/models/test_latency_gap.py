import re

import pytest

import synth
from synth.errors import LaunchError
from synth.gpus import load_gpu
from synth.models import latency_gap
from synth.models.emulation import emulate
from tests.models.conftest import ROOT, stored

GPU = load_gpu()
KINDS = re.findall(r'is\("(.+?)"\)', (ROOT / "benchmarks" / "bottlenecks.cu").read_text())

AWKWARD = """
extern "C" __global__ void no_memory(int trips) {
    float x = threadIdx.x;
    #pragma unroll 16
    for (int i = 0; i < trips; i++) asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(x));
}
extern "C" __global__ void empty() {}
extern "C" __global__ void nested(float *out, int outer, int inner) {
    float x = threadIdx.x;
    #pragma unroll 1
    for (int i = 0; i < outer; i++) {
        x += out[threadIdx.x];
        __syncthreads();
        #pragma unroll 1
        for (int j = 0; j < inner; j++) x = x * x + 1;
    }
    out[threadIdx.x] = x;
}
int main() {
    float *out;
    cudaMalloc(&out, 4096);
    no_memory<<<1, 1024>>>(4096);
    empty<<<1, 1>>>();
    nested<<<2, 256>>>(out, 60, 50);
}
"""


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    source = tmp_path_factory.mktemp("awkward") / "awkward.cu"
    source.write_text(AWKWARD)
    synth.cc([str(source), "-o", str(program := source.with_suffix(""))])
    return synth.profile_program(program).profile, synth.simulate(program).kernels


@pytest.mark.parametrize("kind", KINDS)
def test_it_names_the_bottleneck(built_for, kind):
    result = synth.predict(built_for(kind))
    assert f"{result.bottleneck} {result.limit}" == kind


@pytest.mark.parametrize(
    ("kind", "cycles"),
    [
        ("fp64 throughput", 64 * 4 * 64),
        ("shared throughput", 64 * 8 * 32),
        ("atomic throughput", 30 * 256 * 16),
        ("dram throughput", 240 * 512 * 32 / 8 * 4 / 12 * 1365 / 3500.5),
    ],
)
def test_a_full_resource_takes_the_sum_of_its_gaps(built_for, kind, cycles):
    assert cycles <= synth.predict(built_for(kind)).cycles < 1.1 * cycles


def test_the_gain_is_that_of_changing_the_machine(built_for):
    profile = built_for("fp64 throughput")
    faster = GPU.changed({"units.fp64.mad.interval": 32})
    before, after = synth.predict(profile), synth.predict(profile, gpu=faster)
    gain = before.resources[0].speedup_with_twice_the_throughput
    assert gain == pytest.approx(before.cycles / after.cycles, rel=0.03)
    assert gain > 1.8


@pytest.mark.parametrize("model", ["latency-gap", "mwp-cwp"])
def test_a_kernel_with_no_memory_instructions(awkward, model):
    profile, simulated = awkward
    result = synth.predict(profile, model=model, kernel="no_memory")
    assert result.cycles == pytest.approx(simulated["no_memory"].cycles, rel=0.12)
    assert result.bottleneck in ("fp32", "compute")
    assert 0 < synth.predict(profile, model=model, kernel="empty").cycles < 20


def test_nested_loops_are_extrapolated(awkward):
    profile, simulated = awkward
    cycles = synth.predict(profile, kernel="nested").cycles
    assert cycles == pytest.approx(simulated["nested"].cycles, rel=0.1)


def test_a_stencil_waits_for_its_own_row_and_for_one_halo():
    def cycles(latency):
        gpu = GPU.changed({"l2.latency": latency, "sm.count": 1, "sm.max_blocks": 1})
        return synth.predict(stored("stencil"), gpu=gpu, sensitivity=False).cycles

    # A block's third trip to L2 is its store's.
    blocks = sum(each.blocks for each in stored("stencil").kernels[0].strata)
    assert (cycles(2000) - cycles(1000)) / 1000 / blocks == pytest.approx(3, abs=0.4)


def test_copies_that_bypass_l2_leave_their_data_in_dram(built_for):
    gpu = GPU.changed({"l2.filled_by_copies": False})
    bypassed = synth.predict(built_for("l2 latency"), gpu=gpu)
    assert bypassed.cycles == pytest.approx(synth.predict(built_for("dram latency")).cycles, 0.01)


def test_a_short_crossbar_queue_does_not_add_l1s_latency_to_each_request():
    short = GPU.changed({"interconnect.buffer_packets": 1})
    before, after = (synth.predict(stored("scan"), gpu=each).cycles for each in (GPU, short))
    assert after < 1.1 * before


def test_the_kernels_add_up():
    result = synth.predict(stored("scan"))
    assert [each.name for each in result.kernels] == ["scan_tiles", "add_offsets"]
    assert result.cycles == pytest.approx(sum(each.cycles for each in result.kernels))
    assert result.cycles_with_launch_latency == result.cycles + 5 * 5000
    assert result.ipc == stored("scan").thread_instructions / result.cycles
    quick = synth.predict(stored("scan"), sensitivity=False)
    assert (quick.cycles, quick.bottleneck) == (result.cycles, None)


def test_the_work_does_not_grow_with_the_run(monkeypatch):
    emulated = []

    def counting(kit, paths, scales):
        emulated.append(len(paths.pcs))
        return emulate(kit, paths, scales)

    monkeypatch.setattr(latency_gap, "emulate", counting)
    one, many = (
        synth.predict(stored("matmul"), gpu=GPU.changed({"sm.count": sms}), sensitivity=False)
        for sms in (1, 2)
    )
    assert one.cycles == pytest.approx(2 * many.cycles, rel=0.1)
    assert max(emulated) < 50_000 < stored("matmul").warp_instructions / 20


@pytest.mark.parametrize("model", ["latency-gap", "mwp-cwp"])
def test_a_kernel_that_fits_no_sm_is_named(model):
    with pytest.raises(LaunchError, match=r"kernel \w*saxpy.* does not fit an SM"):
        synth.predict(stored("saxpy"), model=model, gpu=GPU.changed({"sm.max_threads": 128}))
