"""Divergence and reconvergence, step by step."""

from collections import Counter

import numpy as np
import pytest

from synth.emulator.device import Device
from synth.errors import KernelFault
from synth.timing import Simulator

ALL, LOW, HIGH = 0xFFFF_FFFF, 0x0000_00FF, 0xFFFF_FF00


def active(steps):
    return [(pc, lanes) for pc, lanes, _ in steps]


def test_both_sides_run_and_meet_again(trace):
    steps = trace("""setp.lt.u32 p0, %t, 8; @p0 bra THEN; mov.u32 r0, 1; bra JOIN;
        THEN: mov.u32 r0, 2; JOIN: ret;""")
    assert active(steps) == [(0, ALL), (1, ALL), (4, LOW), (2, HIGH), (3, HIGH), (5, ALL)]
    assert steps[1] == (1, ALL, LOW)


def test_lanes_meet_at_a_join_that_comes_earlier_in_the_text(trace):
    steps = trace("""bra START; JOIN: ret;
        START: setp.lt.u32 p0, %t, 8; @p0 bra JOIN; mov.u32 r0, 1; bra JOIN;""")
    assert active(steps)[3:] == [(4, HIGH), (5, HIGH), (1, ALL)]


def test_a_guard_turns_lanes_off_without_a_branch(trace):
    out = np.zeros(32, np.uint32)
    steps = trace("setp.lt.u32 p0, %t, 8; @!p0 st.global.u32 [%mine], 5;", out)
    assert steps[1] == (1, ALL, HIGH)
    assert out.tolist() == [0] * 8 + [5] * 24


def test_lanes_leave_a_loop_one_by_one_across_many_chunks(trace):
    body = """mul.lo.u32 r0, %t, 10; LOOP: sub.s32 r0, r0, 1; setp.ge.s32 p0, r0, 0;
        @p0 bra LOOP; ret;"""
    steps = trace(body)
    assert Counter(pc for pc, _, _ in steps) == {0: 1, 1: 311, 2: 311, 3: 311, 4: 1}
    trips = sum(10 * lane + 1 for lane in range(32))
    assert sum(lanes.bit_count() for _, _, lanes in steps) == 32 + 2 * trips + (trips - 32) + 32


def test_a_full_tree_of_branches_parts_all_lanes_and_joins_them(trace):
    def tree(path):
        if len(path) == 5:
            return f"st.global.u32 [%mine], {int(path[::-1], 2)};"
        return f"""and.b32 r0, %t, {1 << len(path)}; setp.ne.u32 p0, r0, 0; @p0 bra T{path};
            {tree(path + "0")} bra J{path}; T{path}: {tree(path + "1")} J{path}: mov.u32 r1, 0;"""

    steps = trace(tree(""), out := np.zeros(32, np.uint32))
    assert out.tolist() == list(range(32))
    assert max(Counter(pc for pc, _, _ in steps).values()) == 1
    assert steps[-1][1] == ALL


def test_lanes_that_end_do_not_hold_up_the_rest(trace):
    steps = trace("setp.lt.u32 p0, %t, 8; @p0 exit; mov.u32 r0, 1; ret;", block=20)
    assert active(steps) == [(0, 0xFFFFF), (1, 0xFFFFF), (2, 0xFFF00), (3, 0xFFF00)]


SWITCH = """rem.u32 r0, %t, {cases}; TABLE: .branchtargets A, B, C; brx.idx r0, TABLE;
    A: mov.u32 r1, 10; bra END; B: mov.u32 r1, 20; bra END; C: mov.u32 r1, 30;
    END: st.global.u32 [%mine], r1;"""


def test_switch_table(run):
    run(SWITCH.format(cases=3), out := np.zeros(32, np.uint32))
    assert (out == 10 + 10 * (np.arange(32) % 3)).all()


def test_an_index_past_the_switch_table_traps(run):
    with pytest.raises(KernelFault, match="trapped"):
        run(SWITCH.format(cases=4), np.zeros(32, np.uint32))


@pytest.mark.parametrize("engine", [lambda _gpu: None, Simulator])
def test_ids_of_a_3x5x2_block_on_a_2x3_grid(run, gpu, engine):
    names = [f"%{name}.{axis}" for name in ("tid", "ctaid", "ntid", "nctaid") for axis in "xyz"]
    stores = (
        f"mov.u32 r1, {each}; st.global.u32 [d0+{4 * n}], r1;" for n, each in enumerate(names)
    )
    body = f"""mad.lo.u32 r0, %ctaid.y, 2, %ctaid.x; mad.lo.u32 r0, r0, 30, %laneid;
        mad.wide.u32 d0, r0, 48, %a; {" ".join(stores)}"""
    out, device = np.zeros(180 * 12, np.uint32), Device(gpu, engine(gpu))
    run(body, out, grid=(2, 3, 1), block=(3, 5, 2), device=device)
    assert out.reshape(180, 12).tolist() == [
        [x, y, z, block_x, block_y, 0, 3, 5, 2, 2, 3, 1]
        for block_y, block_x, z, y, x in np.ndindex(3, 2, 2, 5, 3)
    ]
