"""Rewritten kernels, run on the emulator."""

import math
from dataclasses import replace

import numpy as np
import pytest

from synth.emulator.device import Executor
from synth.profile.profiler import Profiler
from synth.proxy.bench import Bench
from synth.proxy.rewrite import Changes
from synth.proxy.specimen import Specimen, Trial
from synth.proxy.workshop import Workshop
from tests.profile.profiling import GPU, profile_of, zeros


class Rewritten:
    def __init__(self, body, *arguments, **shape):
        profile = profile_of(body, *arguments, **shape)
        self.original = profile.kernels[0].strata[0]
        self.specimen = Specimen(Workshop(profile, GPU), self.original, least_trips=2)

    def _perform(self, engine, wave, trial):
        bench = Bench(self.specimen.workshop.layout.arena_bytes)
        self.weights = bench.perform([self.specimen.run(trial)], GPU, engine, wave)

    def output(self, wave=0, **trial):
        """The first argument's words after a run on zeroed memory."""
        words = []

        class Reading(Executor):
            def launch(_, launch):
                super().launch(launch)
                address = int.from_bytes(launch.params[:8], "little")
                size = self.specimen.call.buffers[0].size
                words.extend(launch.site.memory.view(address, size).view(np.int32).tolist())

        self._perform(Reading(), wave, Trial(**trial))
        return words

    def drawn(self, **draws):
        """The stratum of a run on zeroed memory, so that only the draws can steer it."""
        self.specimen.set_draws(Changes(**{name: frozenset(each) for name, each in draws.items()}))
        profiler = Profiler()
        self._perform(profiler, 0, Trial())
        return profiler.profile("", (), "", "").kernels[0].strata[0]


def trips_and_counter(start, step, test):
    """A loop that notes its trips in r1 with a multiplication, which no cut restores."""
    return f"""{start}; mov.u32 r1, 0; mov.u32 r2, 1;
    AGAIN: mad.lo.u32 r1, r1, r2, 1; {step}; {test} bra AGAIN;
    cvt.u32.u64 r3, d0; add.u32 r3, r3, r0; st.global.v2.u32 [%a], {{r1, r3}}; ret;"""


@pytest.mark.parametrize(
    ("start", "step", "test", "last"),
    [
        ("mov.u32 r0, 0", "add.s32 r0, r0, 1", "setp.lt.s32 p0, r0, 101; @p0", 101),
        ("mov.u32 r0, 0", "add.s32 r0, r0, 3", "setp.lt.s32 p0, r0, 301; @p0", 303),
        ("mov.u32 r0, 0", "add.s32 r0, r0, 3", "setp.lt.s32 p0, 300, r0; @!p0", 303),
        ("mov.u32 r0, 404", "add.s32 r0, r0, -4", "setp.ne.s32 p0, r0, 0; @p0", 0),
        ("mov.u32 r0, 201", "sub.s32 r0, r0, 2", "setp.gt.s32 p0, r0, 0; @p0", -1),
        ("mov.u32 r0, 200", "sub.s32 r0, r0, 2", "setp.lt.s32 p0, r0, 0; @!p0", -2),
        ("mov.u64 d0, 0", "add.s64 d0, d0, %b", "setp.lo.u64 p0, d0, 701; @p0", 707),
    ],
)
def test_a_cut_loop_keeps_its_share_of_trips_and_restores_its_counter(start, step, test, last):
    body = "mov.u32 r0, 0; mov.u64 d0, 0;" + trips_and_counter(start, step, test)
    kernel = Rewritten(body, zeros(2), 7, block=1)
    assert kernel.output() == [101, last]
    assert kernel.output(keep=0.095) == [11, last]
    assert kernel.output(keep=0) == [2, last]


@pytest.mark.parametrize("keep", [0, 0.1, 0.25, 0.5])
def test_threads_that_start_apart_still_meet_at_every_barrier(keep):
    body = """mov.u32 r0, %t; mov.u32 r1, 0; mov.u32 r2, 1;
    AGAIN: bar.sync 0; mad.lo.u32 r1, r1, r2, 1;
    add.u32 r0, r0, 64; setp.lt.u32 p0, r0, 2688; @p0 bra AGAIN;
    st.global.u32 [%mine], r1; ret;"""
    trips = Rewritten(body, zeros(64), block=64).output(keep=keep)
    assert set(trips) == {1 + max(math.ceil(41 * keep), 1)}


@pytest.mark.parametrize("leaving", ["@p1 bra FIRST;", "@!p1 bra SECOND; bra FIRST;"])
def test_a_cut_loop_can_lead_straight_into_another_that_has_two_ways_in(leaving):
    body = f"""mov.u32 r0, 0; mov.u32 r1, 0; mov.u32 r2, 1; setp.eq.u32 p0, %t, 0; @p0 bra SECOND;
    FIRST: add.u32 r0, r0, 1; setp.lt.u32 p1, r0, 100; {leaving}
    SECOND: mad.lo.u32 r1, r1, r2, 1; add.u32 r0, r0, 1; setp.lt.u32 p2, r0, 201; @p2 bra SECOND;
    st.global.u32 [%mine], r1; ret;"""
    assert Rewritten(body, zeros(2), block=2).output(keep=0.099) == [21, 11]


IDS = """mov.u32 r0, %ctaid.z; mad.lo.u32 r0, r0, %nctaid.y, %ctaid.y;
mad.lo.u32 r0, r0, %nctaid.x, %ctaid.x; mad.wide.u32 d0, r0, 4, %a;
mad.lo.u32 r1, %ctaid.z, 100, %ctaid.y; mad.lo.u32 r1, r1, 100, %ctaid.x; add.u32 r1, r1, 1;
st.global.u32 [d0], r1; ret;"""


@pytest.mark.parametrize("grid", [(60, 1, 1), (1, 60, 1), (5, 4, 3), (4, 1, 15)])
@pytest.mark.parametrize(("spread", "chosen"), [(False, range(12)), (True, range(0, 60, 5))])
def test_sampled_blocks_run_under_their_original_ids(grid, spread, chosen):
    kernel = Rewritten(IDS, zeros(60), grid=grid, block=1)
    whole = kernel.output()
    sampled = kernel.output(wave=6, waves=2, spread=spread)
    assert len(set(whole)) == 60
    assert sampled == [whole[block] if block in chosen else 0 for block in range(60)]


def test_a_sample_is_weighted_by_the_blocks_that_it_stands_for():
    kernel = Rewritten(IDS, zeros(60), grid=60, block=1)
    run = replace(kernel.specimen.run(Trial(waves=2)), factor=3)
    bench = Bench(kernel.specimen.workshop.layout.arena_bytes)
    assert bench.perform([run], GPU, Executor(), wave=6) == [15]


@pytest.mark.parametrize("grid", [(2000, 1, 1), (25, 20, 4)])
def test_one_sm_runs_in_rounds_the_blocks_that_it_would_be_dealt(grid):
    kernel = Rewritten(IDS, zeros(2000), grid=grid, block=1)
    whole, wave = kernel.output(), GPU.sm.count * GPU.sm.max_blocks
    dealt = range(0, 3 * wave, GPU.sm.count)
    sampled = kernel.output(waves=3, one_sm=True)
    assert sampled == [whole[block] if block in dealt else 0 for block in range(2000)]


@pytest.mark.parametrize("grid", [(2000, 1, 1), (25, 20, 4)])
def test_sleepers_run_none_of_the_kernel_and_the_sample_keeps_its_ids(grid):
    kernel = Rewritten(IDS, zeros(2000), grid=grid, block=1)
    assert kernel.output(waves=2, stagger=500) == kernel.output(waves=2) != kernel.output()


@pytest.mark.parametrize(
    ("leaving", "can"),
    [
        ("setp.gt.u32 p0, %t, 40; @p0 bra END;", False),
        ("setp.gt.u32 p0, %t, 40; @p0 ret;", False),
        ("ld.global.u32 r0, [%mine]; setp.ne.u32 p0, r0, 0; @p0 bra END;", False),
        ("mov.u32 r0, %ctaid.x; setp.gt.u32 p0, r0, 0; @p0 bra END;", True),
        ("setp.gt.u32 p0, %t, 40; @p0 bra WAIT; st.global.u32 [%mine], 1; WAIT:", True),
    ],
)
def test_blocks_run_in_rounds_only_if_no_thread_skips_a_barrier_alone(leaving, can):
    body = f"{leaving} bar.sync 0; END: ret;"
    assert Rewritten(body, zeros(128), grid=2, block=64).specimen.anatomy.can_run_in_rounds == can


SHAPE = {"grid": 128, "block": 128}
THREADS = 128 * 128


@pytest.mark.parametrize(("group", "scope"), [(1, "thread"), (32, "warp"), (128, "block")])
def test_a_drawn_branch_has_its_rate_and_its_uniformity(group, scope):
    flags = np.repeat(np.random.default_rng(0).random(THREADS // group) < 0.3, group)
    body = "ld.global.u32 r0, [%mine]; setp.eq.u32 p0, r0, 0; @!p0 bra END; exit; END: ret;"
    kernel = Rewritten(body, flags.astype(np.uint32), **SHAPE)
    (guard,) = kernel.drawn(drawn_guards={8}).guards
    assert guard.taken_threads / guard.threads == pytest.approx(flags.mean(), abs=0.02 * group**0.3)
    assert guard.steered == scope


DATA_ENDS = """ld.global.u32 r0, [%mine];
AGAIN: shr.u32 r0, r0, 1; setp.ne.u32 p0, r0, 0; @p0 bra AGAIN; ret;"""


def test_drawn_trips_have_the_means_of_threads_and_of_warps():
    trips = np.random.default_rng(0).integers(1, 31, THREADS)
    kernel = Rewritten(DATA_ENDS, (1 << trips - 1).astype(np.uint32), **SHAPE)
    (wanted,), (drawn,) = kernel.original.loops, kernel.drawn(drawn_loops={7}).loops
    for name in ("by_thread", "by_warp"):
        totals = (sum(total for _, total in getattr(each, name)) for each in (drawn, wanted))
        assert next(totals) == pytest.approx(next(totals), rel=0.05)


def test_a_loop_that_data_never_ends_is_capped_and_fails_no_assertion():
    body = """mov.u64 d0, %b; mov.u32 r1, 0; mov.u32 r2, 1;
    AGAIN: ld.global.u32 r0, [d0]; mad.lo.u32 r1, r1, r2, 1; setp.eq.u32 p0, r0, 1; @p0 bra DONE;
    setp.eq.u32 p1, r0, 2; @p1 bra FAIL; add.u64 d0, d0, 4; bra AGAIN;
    FAIL: trap; DONE: st.global.u32 [%a], r1; ret;"""
    kernel = Rewritten(body, zeros(1), np.array([0, 0, 0, 0, 1], np.uint32), block=1)
    assert kernel.output() == [5]


GATHER = "ld.global.u32 r0, [%mine]; mad.wide.u32 d0, r0, 4, %b; ld.global.u32 r1, [d0]; ret;"


@pytest.mark.parametrize(("run", "sectors"), [(1, 32), (8, 4)])
def test_drawn_addresses_have_their_coalescing_and_their_range(run, sectors):
    starts = np.random.default_rng(0).integers(0, 2**20 // run, THREADS // run) * run
    indices = (starts[:, None] + np.arange(run)).ravel().astype(np.uint32)
    kernel = Rewritten(GATHER, indices, zeros(2**20), **SHAPE)
    access = kernel.drawn(drawn_addresses={(8, 1.0)}).accesses[-1]
    assert access.sectors / access.requests == pytest.approx(sectors, rel=0.02)
    assert access.high - access.low == pytest.approx(2**22, rel=0.01)


def test_a_generic_address_that_reached_two_spaces_is_drawn_in_one():
    body = """.shared .align 4 .b8 tile[64]; ld.global.u32 r0, [%mine]; setp.eq.u32 p0, r0, 0;
    mov.u64 d0, tile; cvta.shared.u64 d0, d0; selp.u64 d0, d0, %mine, p0; st.u32 [d0], r0; ret;"""
    kernel = Rewritten(body, np.arange(THREADS, dtype=np.uint32) % 2, **SHAPE)
    access = kernel.drawn(drawn_addresses={(11, 1.0)}).accesses[-1]
    assert 2 * THREADS < access.high - access.low <= 4 * THREADS
