"""Tensor cores, asynchronous copies and cooperative groups, in the emulator and the simulator."""

import functools
import subprocess
from pathlib import Path

import numpy as np
import pytest

from synth.emulator.device import Device
from synth.errors import KernelFault
from synth.external.accelsim.listing import list_kernel
from synth.frontend import Toolkit
from synth.gpus import load_gpu
from synth.ptx.link import link
from synth.ptx.module import Module
from synth.timing import Simulator
from tests.emulator.conftest import FRAME, launch

GROUPS = Path(__file__).with_name("groups.cu")
MATMUL = Path(__file__).parents[2] / "benchmarks/recent/tensor_matmul.cu"
VALUES = np.arange(128, dtype=np.int32) ** 2 % 101


@functools.cache
def compiled(source):
    command = [Toolkit.find().nvcc, "-ptx", "-arch=compute_80", source, "-o", "/dev/stdout"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(params=["emulated", "simulated"])
def either(request, gpu):
    return Device(gpu, Simulator(gpu) if request.param == "simulated" else None)


def labelled_scan(x):
    return [
        sum(each for each in x[n - n % 32 : n + 1] if each % 3 == x[n] % 3) for n in range(len(x))
    ]


@pytest.mark.parametrize(
    ("kernel", "blocks", "expected"),
    [
        ("narrow_tiles", 1, VALUES.reshape(-1, 8).sum(axis=1).repeat(8)),
        ("wide_tiles", 1, VALUES.reshape(-1, 64).sum(axis=1).repeat(64)),
        ("labelled", 1, labelled_scan(VALUES)),
        ("whole_grid", 4, np.roll(VALUES, -96)),
        ("staged", 1, VALUES[::-1]),
        ("staged_by_barrier", 1, VALUES[::-1]),
    ],
)
def test_cooperative_groups(either, kernel, blocks, expected):
    program = either.load(compiled(GROUPS)).program(kernel)
    launch(either, program, [x := VALUES.copy()], grid=blocks, block=128 // blocks)
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("kernel", ["by_wmma", "by_mma"])
def test_a_matrix_product(either, kernel):
    a, b = np.random.default_rng(1).standard_normal((2, 128, 128)).astype(np.float16)
    arguments = a.ravel(), b.ravel(), (c := np.zeros(128 * 128, np.float32)), 128
    program = either.load(compiled(MATMUL)).program(kernel)
    launch(either, program, arguments, grid=(2, 2, 1), block=128)
    np.testing.assert_allclose(c, (a.astype(float) @ b.astype(float).T).ravel(), atol=1e-4)


@pytest.mark.parametrize("source", [GROUPS, MATMUL])
def test_they_survive_being_stored_as_text(source):
    module = Module(compiled(source))
    for name in module.kernel_names:
        text = link(module, name).as_module()
        assert link(Module(text), name).as_module() == text


STAGE = ".shared .align 16 .b8 stage[512];"
MINE = "mov.u32 r0, stage; mad.lo.u32 r0, %tid.x, 16, r0; mad.wide.u32 d0, %t, 16, %a;"


def test_a_copy_reads_only_the_bytes_that_it_keeps(run, device):
    body = f"""{MINE} mad.lo.s32 r1, %t, -16, 20; max.s32 r1, r1, 0; min.s32 r1, r1, 16;
        setp.eq.u32 p0, r1, 0; selp.b64 d0, 0, d0, p0; st.shared.u32 [r0+4], 7;
        cp.async.cg.shared.global [r0], [d0], 16, r1; cp.async.wait_all;
        ld.shared.v4.u32 {{r1, r2, r3, r4}}, [r0]; mad.wide.u32 d1, %t, 16, %b;
        st.global.v4.u32 [d1], {{r1, r2, r3, r4}};"""
    run(body, np.arange(1, 6, dtype=np.uint32), out := np.ones(128, np.uint32), before=STAGE)
    assert (out.tolist(), device.strays) == ([1, 2, 3, 4, 5] + [0] * 123, {})


@pytest.mark.parametrize("offset", [4, 16])
def test_a_copy_to_a_bad_place_is_a_fault(run, offset):
    body = f"{MINE} cp.async.cg.shared.global [r0+{offset}], [d0], 16;"
    with pytest.raises(KernelFault, match="misaligned, or is outside its 512 bytes"):
        run(body, np.zeros(128, np.uint32), before=STAGE)


@pytest.fixture
def cycles(run):
    def cycles(body, changes=None, **shape):
        gpu = load_gpu("rtx2060").changed({"l2.filled_by_copies": False} | (changes or {}))
        device = Device(gpu, Simulator(gpu))
        run(body, np.zeros(1 << 16, np.uint32), before=STAGE, device=device, **shape)
        return device.engine.launches[0].cycles

    return cycles


def test_a_wait_lets_as_many_groups_stay_in_flight_as_it_says(cycles):
    def pipeline(wait):
        return cycles(f"""{MINE} mov.u32 r1, 0;
            AGAIN: cp.async.cg.shared.global [r0], [d0], 16; cp.async.commit_group; {wait}
            add.u64 d0, d0, 4096; add.u32 r1, r1, 1; setp.lt.u32 p0, r1, 48; @p0 bra AGAIN;""")

    serial = pipeline("cp.async.wait_group 0;")
    assert pipeline("cp.async.wait_all;") == serial
    assert pipeline("cp.async.wait_group 1;") == pytest.approx(serial / 2, rel=0.15)
    assert pipeline("cp.async.wait_group 3;") == pytest.approx(serial / 4, rel=0.15)
    assert pipeline("") < serial / 6


@pytest.mark.parametrize(("shape", "a", "b", "share"), [("k16", 4, 2, 1 / 2), ("k8", 2, 1, 1 / 4)])
def test_a_product_takes_its_share_of_the_tensor_units_time(cycles, shape, a, b, share):
    operands = "{r0, r1, r2, r3}", *("{" + ", ".join(["r4"] * n) + "}" for n in (a, b))
    product = f"mma.sync.aligned.m16n8{shape}.row.col.f32.f16.f16.f32 "
    product += ", ".join([*operands, operands[0]]) + ";"

    def each(threads):
        unit = {"units.tensor.latency": 60, "units.tensor.interval": 40}
        short, long = (cycles(product * n, unit, block=threads) for n in (16, 32))
        return (long - short) / 16

    assert each(threads=32) == pytest.approx(20 + 40 * share + 5, abs=2)
    assert each(threads=1024) == pytest.approx(8 * 40 * share, rel=0.03)


def test_in_a_trace_a_wait_depends_on_the_copies_that_it_awaits():
    copy = "cp.async.cg.shared.global [r0], [d0], 16; cp.async.commit_group;"
    text = FRAME.format(before=STAGE, body=f"{MINE} {copy * 2} cp.async.wait_group 1;")
    book = list_kernel(link(Module(text), "k"), 80)
    lines = [bytes(book.words[each["split"] : each["end"]]).split() for each in book.table[:, 0]]
    first, _, second, _, wait, _ = lines[-6:]
    assert first[2] == second[2] == b"LDG.E.128.STRONG.GPU"
    assert wait[2:4] == [b"1", first[1]] != [b"1", second[1]]
