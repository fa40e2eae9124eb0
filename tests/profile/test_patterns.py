"""One load and one store go through many patterns of lanes, each from several starts."""

import numpy as np
import pytest

from tests.profile.profiling import Run

WORDS = 256
LANE = np.arange(32)
# Each trip reads a word's index for each lane from %a, where -1 turns the lane off. It copies that
# word of the table to its row of %c, and then stores its own number there.
BODY = """
cvta.{space}.u64 d7, {table}; mov.u32 r1, %t;
TRIP: mad.wide.u32 d0, r1, 4, %a; ld.global.u32 r0, [d0]; setp.ge.s32 p0, r0, 0; mov.u32 r2, 0;
mad.wide.s32 d1, r0, 4, {base}; @p0 ld{named}.u32 r2, [d1]; @p0 st{named}.u32 [d1], r1;
mad.wide.u32 d2, r1, 4, %c; st.global.u32 [d2], r2;
add.u32 r1, r1, 32; setp.lt.u32 p1, r1, {end}; @p1 bra TRIP; ret;
"""


def indices():
    random = np.random.default_rng(1)
    shapes = [LANE, LANE * 0, LANE // 16 * 32, LANE % 8 + LANE // 8 * 32, 31 - LANE, LANE * 2]
    shapes.append(random.integers(0, 128, 32))
    masks = [LANE >= 0, LANE > 0, LANE != 8, LANE < 8, LANE == 31, LANE < 0]
    return np.array(
        [
            np.where(mask, shape + start, -1)
            for shape in shapes
            for mask in masks
            for start in (0, 8, 9, 64)
        ],
        np.int32,
    )


@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize("generic", [False, True])
def test_values_and_costs_follow_each_request(space, generic):
    rows = indices()
    table = "%b" if space == "global" else "tile"
    base, named = ("d7", "") if generic else (table, f".{space}")
    body = BODY.format(space=space, table=table, base=base, named=named, end=rows.size)
    run = Run(body, before=f".shared .align 4 .b32 tile[{WORDS}];")
    results = run.upload(np.zeros_like(rows))
    run.launch(rows, np.zeros(WORDS, np.int32), results)

    words, expected, sectors, passes = np.zeros(WORDS, np.int32), np.zeros_like(rows), 0, 0
    for trip, row in enumerate(rows):
        on = row >= 0
        expected[trip, on] = words[row[on]]
        words[row[on]] = 32 * trip + LANE[on]
        sectors += len(set(row[on] // 8))
        passes += np.bincount(np.unique(row[on]) % 32, minlength=1).max()
    assert run.device.read(results, rows.nbytes).tobytes() == expected.tobytes()
    _, load, store, _ = run.profile().kernels[0].strata[0].accesses
    costs = (sectors, 0) if space == "global" else (0, passes)
    assert (load.sectors, load.bank_passes) == (store.sectors, store.bank_passes) == costs
