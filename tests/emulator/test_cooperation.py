"""Shuffles, votes, barriers and atomics."""

import functools

import numpy as np
import pytest

from synth.errors import KernelFault

LANE = np.arange(32)
KEEP = "st.global.u32 [%mine], r0;"


def words(count=32):
    return np.zeros(count, np.uint32)


@pytest.mark.parametrize(
    ("mode", "operands", "source", "valid"),
    [
        ("idx", "5, 31", 5, True),
        ("idx", "2, 0x181F", LANE // 8 * 8 + 2, True),
        ("up", "3, 0", LANE - 3, LANE >= 3),
        ("down", "3, 0x101F", LANE + 3, LANE % 16 < 13),
        ("bfly", "9, 31", LANE ^ 9, True),
    ],
)
def test_shuffle_with_both_destinations(run, mode, operands, source, valid):
    body = f"shfl.sync.{mode}.b32 r0|p0, %t, {operands}, -1; @p0 add.u32 r0, r0, 100; {KEEP}"
    run(body, out := words())
    assert (out == np.where(valid, source + 100, LANE)).all()


def test_votes_count_only_living_lanes(run):
    body = f"""setp.lt.u32 p0, %t, 20; vote.sync.all.pred p1, p0, -1;
        vote.sync.ballot.b32 r0, p1, -1; {KEEP}"""
    run(body, out := words(20), block=20)
    assert (out == 0xFFFFF).all()


def test_a_warp_barrier_waits_for_the_other_side_of_a_branch(run):
    body = """setp.lt.u32 p0, %t, 8; @p0 bra READ; st.global.u32 [%b], 7; bar.warp.sync -1; ret;
        READ: bar.warp.sync -1; ld.global.u32 r0, [%b];"""
    run(body + KEEP, out := words(8), words(1))
    assert (out == 7).all()


def test_bounds_are_checked_after_awaited_lanes_have_ended(run):
    body = """setp.lt.u32 p0, %t, 8; @p0 bra WAIT; exit;
        WAIT: bar.warp.sync -1; st.global.u32 [%mine], 1;"""
    run(body, out := words(8))
    assert (out == 1).all()
    with pytest.raises(KernelFault, match="out of bounds"):
        run(body, words(7))


@pytest.mark.parametrize("barrier", ["bar.sync 0", "barrier.sync 0", "barrier.sync.aligned 3"])
def test_a_barrier_in_a_loop_with_threads_that_left(run, barrier):
    body = f""".shared .u32 ring[40];
        setp.ge.u32 p0, %t, 40; @p0 ret;
        mov.u32 r0, %t; mov.u32 r1, 0; mov.u32 r2, ring; mad.lo.u32 r3, %t, 4, r2;
        add.u32 r4, %t, 1; rem.u32 r4, r4, 40; mad.lo.u32 r4, r4, 4, r2;
        LOOP: st.shared.u32 [r3], r0; {barrier}; ld.shared.u32 r0, [r4]; {barrier};
        add.u32 r1, r1, 1; setp.lt.u32 p0, r1, 7; @p0 bra LOOP; {KEEP}"""
    run(body, out := words(40), block=128)
    assert (out == (np.arange(40) + 7) % 40).all()


def test_named_barriers_hand_over_between_two_warps_while_a_third_waits(run):
    body = f"""setp.eq.u32 p0, %warpid, 1; @p0 bra PRODUCE; setp.eq.u32 p0, %warpid, 2; @p0 bra END;
        bar.sync 1, 64; ld.global.u32 r0, [%b]; {KEEP} bra END;
        PRODUCE: st.global.u32 [%b], 9; bar.arrive 1, 64;
        END: bar.sync 0;"""
    run(body, out := words(), words(1), block=96)
    assert (out == 9).all()


@pytest.mark.parametrize(
    ("reduction", "below", "expected"),
    [
        ("bar.red.popc.u32 r0, 0, p0;", 45, 45),
        ("bar.red.popc.u32 r0, 0, !p0;", 45, 25),
        ("bar.red.and.pred p1, 0, p0; selp.u32 r0, 1, 0, p1;", 69, 0),
        ("bar.red.and.pred p1, 0, p0; selp.u32 r0, 1, 0, p1;", 70, 1),
        ("bar.red.or.pred p1, 2, 96, p0; selp.u32 r0, 1, 0, p1;", 1, 1),
    ],
)
def test_barrier_reductions(run, reduction, below, expected):
    run(f"setp.lt.u32 p0, %t, {below}; {reduction} {KEEP}", out := words(70), block=70)
    assert (out == expected).all()


def test_a_reduction_counts_lanes_that_arrive_apart(run):
    body = f"""setp.lt.u32 p0, %t, 8; setp.eq.u32 p1, %t, 99; @p0 bra MEET; @p1 exit;
        MEET: barrier.red.popc.u32 r0, 0, !p1; {KEEP}"""
    run(body, out := words())
    assert (out == 32).all()


def test_there_is_no_barrier_16(run):
    with pytest.raises(KernelFault, match="there is no barrier 16"):
        run("bar.sync 16;")


UPDATES = {
    "add.u32": lambda old, x: old + x,
    "max.s32": max,
    "min.u32": min,
    "xor.b32": lambda old, x: old ^ x,
    "exch.b32": lambda old, x: x,
    "inc.u32": lambda old, x: 0 if old >= x else old + 1,
    "dec.u32": lambda old, x: x if old == 0 or old > x else old - 1,
}


@pytest.mark.parametrize("space", [".global", ""])
@pytest.mark.parametrize("update", UPDATES)
def test_lanes_take_turns_at_an_atomic(run, update, space):
    values = np.random.default_rng(0).integers(0, 12, 32, np.uint32)
    history = [functools.reduce(UPDATES[update], values[:n].tolist(), 5) for n in range(33)]
    body = f"ld.global.u32 r1, [%mine]; atom{space}.{update} r0, [%b], r1; {KEEP}"
    run(body, values, cell := words(1) + 5)
    assert [*values, *cell] == history


def test_wide_and_shared_atomics(run):
    body = """.shared .f64 sum; red.shared.add.f64 [sum], 0.5; bar.sync 0;
        ld.shared.f64 d0, [sum]; atom.global.cas.b64 d1, [%a], 0, d0;"""
    run(body, out := np.zeros(1), grid=2, block=100)
    assert out == 50
