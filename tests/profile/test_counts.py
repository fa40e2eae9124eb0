"""Every figure here is worked out from the kernel's text. The frame is pcs 0 to 5."""

import numpy as np
import pytest

from synth.profile.consistency import contradiction
from synth.profile.dfsg import dfsg, extremes, mean, typical
from tests.profile.profiling import profile_of, stratum_of, zeros

DIAMOND = """
setp.lt.u32 p0, %t, 40; @p0 bra LOW;
add.u32 r0, %t, 1; bra JOIN;
LOW: add.u32 r0, %t, 2;
JOIN: ret;
"""


def test_a_branch_that_splits_one_warp_of_three():
    (kernel,) = profile_of(DIAMOND, block=96).kernels
    (stratum,) = kernel.strata
    graph = dfsg(kernel, stratum)
    assert {(a, b): (e["warps"], e["threads"]) for a, b, e in graph.edges(data=True)} == {
        (0, 10): (2, 40),
        (0, 8): (2, 56),
        (8, 11): (2, 56),
        (10, 11): (2, 40),
        (11, -1): (3, 96),
    }
    branch = graph.nodes[0]["branch"]
    assert (branch.pc, branch.divergent_warps, branch.divergent_taken_threads) == (7, 1, 8)
    assert branch.steered is None
    assert stratum.warp_instructions == 3 * 8 + 2 * 2 + 2 + 3
    assert stratum.thread_instructions == 96 * 7 + 40 + 56 * 2 + 40 + 96


def test_trips_by_thread_warp_and_block():
    body = """and.b32 r0, %t, 3;
    AGAIN: sub.s32 r0, r0, 1; setp.ge.s32 p0, r0, 0; @p0 bra AGAIN; ret;"""
    (loop,) = stratum_of(body, grid=3, block=64).loops
    assert loop.by_thread == ((48, 48), (48, 96), (48, 144), (48, 192))
    assert (loop.by_warp, loop.by_block) == (((6, 24),), ((3, 24),))
    assert (mean(loop.by_thread), typical(loop.by_thread)) == (2.5, 3)
    assert extremes(loop.by_thread) == (1, 4)


def test_an_inner_loop_is_counted_for_each_entry():
    body = """mov.u32 r0, 0; OUTER: mov.u32 r1, 0;
    INNER: add.u32 r1, r1, 1; setp.lt.u32 p0, r1, 100; @p0 bra INNER;
    add.u32 r0, r0, 1; setp.lt.u32 p1, r0, 5; @p1 bra OUTER; ret;"""
    assert [each.by_warp for each in stratum_of(body).loops] == [((1, 5),), ((5, 500),)]


@pytest.mark.parametrize(("stride", "sectors"), [(0, 1), (1, 4), (2, 8), (32, 32)])
def test_sectors_and_strides_of_a_global_load(stride, sectors):
    body = f"mad.wide.u32 d0, %t, {4 * stride}, %a; ld.global.u32 r0, [d0]; ret;"
    (access,) = stratum_of(body, zeros(4096), grid=2, block=64).accesses
    assert (access.requests, access.threads, access.sectors) == (4, 128, 4 * sectors)
    assert (access.lane_stride, access.block_stride) == (4 * stride, 256 * stride)
    assert access.high - access.low == 127 * 4 * stride + 4


@pytest.mark.parametrize(("stride", "passes"), [(0, 1), (1, 1), (2, 2), (32, 32), (33, 1)])
def test_bank_conflicts(stride, passes):
    body = f""".shared .align 4 .b8 tile[8192]; mov.u32 r0, tile;
    mad.lo.u32 r0, %t, {4 * stride}, r0; ld.shared.u32 r1, [r0]; ret;"""
    (access,) = stratum_of(body).accesses
    assert (access.bank_passes, access.sectors) == (passes, 0)


def test_a_second_sweep_reuses_at_the_distance_of_the_footprint():
    body = """mov.u32 r0, 0; PASS: mov.u64 d0, %mine; mov.u32 r1, 0;
    NEXT: ld.global.u32 r2, [d0]; add.u64 d0, d0, 128;
    add.u32 r1, r1, 1; setp.lt.u32 p0, r1, 6144; @p0 bra NEXT;
    add.u32 r0, r0, 1; setp.lt.u32 p1, r0, 2; @p1 bra PASS; ret;"""
    (access,) = stratum_of(body, zeros(768 * 256)).accesses
    assert access.trip_stride == 128
    assert access.footprint_bytes == pytest.approx(768 << 10, rel=0.1)
    # 768 KiB is in the bucket under 2^10 KiB, and first uses are in the last.
    assert access.reuse[10] == pytest.approx(access.reuse[-1], rel=0.03)
    assert access.reuse[10] + access.reuse[-1] == sum(access.reuse)


@pytest.mark.parametrize(
    ("group", "scope"), [(1, "thread"), (32, "warp"), (64, "block"), (256, "launch")]
)
def test_the_scope_in_which_data_steers_alike(group, scope):
    body = """ld.global.u32 r0, [%mine]; mad.wide.u32 d0, r0, 4, %b; ld.global.u32 r1, [d0];
    setp.eq.u32 p0, r0, 0; @p0 add.u32 r1, r1, 1; ret;"""
    flags = np.arange(256, dtype=np.uint32) // group % 2
    stratum = stratum_of(body, flags, zeros(2), grid=4, block=64)
    assert [each.steered for each in stratum.guards] == [scope]
    assert [each.steered for each in stratum.accesses] == [None, scope]
    assert [each.size for each in stratum.samples[0].tables] == [1024]


def test_lanes_that_a_spin_scattered_are_counted_up_to_the_barrier_where_they_join():
    body = """setp.ne.u32 p0, %t, 0; @p0 bra GO;
    WAIT: ld.volatile.global.u32 r0, [%b]; setp.eq.u32 p1, r0, 0; @p1 bra WAIT;
    GO: st.volatile.global.u32 [%b], 1; add.u32 r1, %t, 1; bar.sync 0;
    add.u32 r1, r1, 1; add.u32 r1, r1, 1; st.global.u32 [%mine], r1; ret;"""
    profile = profile_of(body, zeros(32), zeros(1))
    (stratum,) = profile.kernels[0].strata
    spins, flag, result = stratum.accesses
    assert [(each.requests, each.threads) for each in (flag, result)] == [(2, 32), (1, 32)]
    assert stratum.warp_instructions == 8 + 3 * spins.requests + 2 * 3 + 4
    assert contradiction(profile) is None
