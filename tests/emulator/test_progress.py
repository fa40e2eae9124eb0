"""Waits that end, and waits that cannot."""

import numpy as np
import pytest

from synth.emulator import scheduler, watchdog
from synth.errors import DeadlockError, KernelFault

SPIN = "SPIN: {count} ld.volatile.global.u32 r0, [%a]; setp.eq.u32 p0, r0, 0; @p0 bra SPIN;"


@pytest.fixture(autouse=True)
def watch_often(monkeypatch):
    """Lets a short kernel meet the watchdog as often as a long one does."""
    monkeypatch.setattr(scheduler, "_QUANTUM", 1 << 17)


def words(count=1):
    return np.zeros(count, np.uint32)


def test_warps_at_different_barriers(run):
    with pytest.raises(DeadlockError, match=r"kernel k.*bar\.sync.*barrier that cannot fill"):
        run("mov.u32 r0, %warpid; bar.sync r0;", block=64)


@pytest.mark.parametrize("count", ["", "add.u32 r1, r1, 1;"])
@pytest.mark.parametrize(("grid", "block"), [(1, 1), (100, 256)])
def test_a_spin_that_nothing_ends(run, count, grid, block):
    with pytest.raises(DeadlockError, match="loops for ever"):
        run(SPIN.format(count=count) + "st.global.u32 [%a], r1;", words(), grid=grid, block=block)


def test_a_loop_with_no_way_out(run):
    with pytest.raises(DeadlockError, match="loops for ever"):
        run("LOOP: add.u32 r0, r0, 1; bar.sync 0; bra LOOP;", block=64)


@pytest.mark.parametrize(
    "loop",
    [
        "ld.global.u32 r0, [%a]; setp.eq.u32 p0, r0, 7; @p0 bra LOOP; bra LOOP;",
        "and.b32 r0, r0, 6; setp.lt.u32 p0, r0, 9; @p0 bra LOOP;",
    ],
    ids=["no way out", "a test that never changes"],
)
def test_an_endless_loop_that_keeps_storing(run, loop):
    with pytest.raises(DeadlockError, match="loops for ever"):
        run(f"LOOP: red.global.add.u32 [%a], 1; {loop}", words(), grid=3, block=64)


def test_a_loop_whose_only_way_out_is_a_trap_reaches_it(run):
    with pytest.raises(KernelFault, match="trapped"):
        run("LOOP: add.u32 r0, r0, 1; setp.eq.u32 p0, r0, 300000; @p0 trap; bra LOOP;")


def test_the_limit_on_a_warps_instructions_starts_again_with_each_block(run, monkeypatch):
    monkeypatch.setattr(watchdog, "MAX_WARP_INSTRUCTIONS", 500_000)
    loop = "mov.u32 r0, 0; LOOP: add.u32 r0, r0, 1; setp.lt.u32 p0, r0, {}; @p0 bra LOOP;"
    run(loop.format(150_000), grid=4)
    with pytest.raises(DeadlockError, match="a warp has run over 500,000 instructions"):
        run(loop.format(400_000))


def test_a_grid_barrier_with_more_blocks_than_fit(run):
    body = """red.global.add.u32 [%a], 1; mul.lo.u32 r1, %nctaid.x, %ntid.x;
        SPIN: ld.volatile.global.u32 r0, [%a]; setp.lt.u32 p0, r0, r1; @p0 bra SPIN;"""
    run(body, words(), grid=30, block=1024)
    with pytest.raises(DeadlockError, match="no running block can end that"):
        run(body, words(), grid=31, block=1024)


@pytest.mark.parametrize(
    "wait",
    [
        "ld.volatile.global.u32 r0, [%a];",
        "membar.gl; ld.global.u32 r0, [%a];",
        "atom.global.add.u32 r0, [%a], 2; and.b32 r0, r0, 1;",
    ],
)
@pytest.mark.parametrize("writer", [0, 31, 127])
@pytest.mark.parametrize("order", ["@p1 bra SET;", "@!p1 bra SPIN; bra SET;"])
def test_a_spin_lets_the_thread_that_it_waits_for_run(run, wait, writer, order):
    body = f"""setp.eq.u32 p1, %t, {writer}; {order}
        SPIN: {wait} setp.eq.u32 p0, r0, 0; @p0 bra SPIN;
        SET: red.global.or.b32 [%a], 1; red.global.add.u32 [%b], 1;"""
    run(body, words(), done := words(), grid=2, block=64)
    assert done == 128


def test_a_long_loop_that_touches_no_memory(run):
    body = "LOOP: add.u32 r0, r0, 1; setp.lt.u32 p0, r0, 2000000; @p0 bra LOOP;"
    run(f"mov.u32 r0, 0; {body} st.global.u32 [%a], r0;", out := words())
    assert out == 2_000_000


@pytest.mark.parametrize("space", ["global", "shared", "local"])
def test_a_long_loop_whose_only_progress_is_in_memory(run, monkeypatch, space):
    # A chunk is a quantum, and an outer trip 32 chunks, so each shows the registers of the last.
    monkeypatch.setattr(scheduler, "_QUANTUM", 1)
    cell = "%a" if space == "global" else "cell"
    body = f""".{"local" if space == "local" else "shared"} .u32 cell;
        OUTER: mov.u32 r0, 0; INNER: add.u32 r0, r0, 1; setp.lt.u32 p0, r0, 2728; @p0 bra INNER;
        ld.{space}.u32 r1, [{cell}]; add.u32 r1, r1, 1; st.{space}.u32 [{cell}], r1;
        setp.lt.u32 p0, r1, 12; mov.u32 r1, 0; mov.u32 r1, 0; @p0 bra OUTER;
        st.global.u32 [%b], 1;"""
    run(body, words(), done := words(), block=1)
    assert done == 1


def test_a_wait_for_the_clock(run):
    body = "LOOP: mov.u64 d0, %clock64; setp.lt.u64 p0, d0, 3000000; @p0 bra LOOP;"
    run(f"{body} st.global.u32 [%a], 1;", done := words())
    assert done == 1
