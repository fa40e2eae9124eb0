"""Kernels that fail on drawn data are changed until they run."""

import numpy as np
import pytest

from synth.emulator.memory import HEAP_START
from synth.errors import KernelFault, LaunchError
from synth.gpus import load_gpu
from synth.proxy import search, steering
from synth.proxy.layout import Layout
from synth.proxy.remedies import make_safe
from synth.proxy.synthesis import Settings, plan_proxy
from tests.profile.profiling import GPU, Run, profile_of, zeros

VALUES = np.random.default_rng(0).integers(0, 1 << 20, 1024, np.uint32)
# The tables are drawn apart, so r0 and r1 are equal in the original alone.
TWINS = """ld.global.u32 r0, [%mine]; mad.wide.u32 d0, %t, 4, %b; ld.global.u32 r1, [d0];
setp.ne.u32 p0, r0, r1;"""


def planned(body):
    profile = profile_of(TWINS + body, VALUES, VALUES, zeros(4), grid=8, block=128)
    (part,) = plan_proxy(profile, GPU, Settings())[0].parts
    return part.weighted


def draws_of(body):
    return planned(body).specimen.draws


@pytest.mark.parametrize(
    "body",
    [
        "@p0 st.global.u32 [%d], r0; ret;",
        "@p0 bra WILD; ret; WILD: add.u32 r0, r0, 1; bra ON; ON: st.global.u32 [%d], r0; ret;",
    ],
)
def test_what_the_original_never_executed_is_shut_off(body):
    assert draws_of(body).drawn_guards == {10}


def test_a_counted_loop_with_an_assertion_still_makes_all_its_trips():
    weighted = planned("""mov.u32 r2, 0; AGAIN: @p0 bra FAIL;
    add.u32 r2, r2, 1; setp.lt.u32 p1, r2, 9; @p1 bra AGAIN; ret; FAIL: trap;""")
    assert weighted.factors == (1,)


def test_an_address_that_goes_astray_is_drawn():
    body = "xor.b32 r2, r0, r1; mad.wide.u32 d1, r2, 4096, %c; st.global.u32 [d1], r0; ret;"
    assert [pc for pc, _ in draws_of(body).drawn_addresses] == [12]


def test_an_endless_cycle_with_two_ways_in_is_limited():
    body = """and.b32 r2, %t, 1; setp.eq.u32 p1, r2, 0; @p1 bra SECOND;
    FIRST: add.u32 r2, r2, 1; SECOND: add.u32 r2, r2, 2; @p0 bra FIRST; ret;"""
    assert draws_of(body).limited_trips


def test_the_arena_closes_long_gaps_and_keeps_short_ones():
    run = Run("ld.global.u32 r0, [%a]; ld.global.u32 r0, [%b]; ld.global.u32 r0, [%c]; ret;")
    first, second = run.device.allocate(1000), run.device.allocate(1000)
    run.device.allocate(1 << 32)
    third = run.device.allocate(1000)
    layout = Layout(run.launch(first, second, third).profile(), spare_bytes=1 << 20)
    places = [layout.offset(each) for each in (first, second, third)]
    assert places[1] - places[0] == second - first
    assert places[1] + 1000 < places[2] < layout.spare_offset < 32 << 20
    assert places[2] % (3 << 20) == (third - HEAP_START) % (3 << 20)


@pytest.mark.parametrize(("reach", "moves"), [("", False), ("+-8", True)])
def test_the_heap_keeps_its_addresses_unless_a_load_strays_below_it(reach, moves):
    run = Run(f"ld.global.u32 r0, [%a{reach}]; ld.global.u32 r0, [%b]; ret;")
    first, second = run.device.allocate(1000), run.device.allocate(1000)
    layout = Layout(run.launch(first, second).profile(), spare_bytes=1 << 20)
    assert layout.offset(second) == second - HEAP_START + moves * (3 << 20)


def test_a_machine_too_small_for_a_block_is_named():
    profile = profile_of("ret;", block=1024)
    (kernel,) = profile.kernels
    greedy = profile.model_copy(update={"kernels": (kernel.model_copy(update={"registers": 255}),)})
    with pytest.raises(LaunchError, match="kernel k does not fit an SM of rtx2060"):
        plan_proxy(greedy, GPU, Settings())


def test_what_a_substitute_changes_counts_as_an_error_of_the_cut():
    chain = "match.any.sync.b32 r0, r0, -1;" * 200
    profile = profile_of(f"mov.u32 r0, 1; {chain} st.global.u32 [%a], r0; ret;", zeros(1))
    stock, native = (plan_proxy(profile, GPU, Settings(target=t))[0] for t in ("stock", "native"))
    assert native.cut_error < 0.01 < 0.2 < stock.cut_error


@pytest.mark.parametrize("gpu", ["rtx2060", "a100"])
def test_a_chain_of_shuffles_takes_about_as_long_with_substitutes(gpu):
    chain = "shfl.sync.bfly.b32 r0, r0, 1, 31, -1;" * 200
    profile = profile_of(f"mov.u32 r0, 1; {chain} st.global.u32 [%a], r0; ret;", zeros(1))
    assert plan_proxy(profile, load_gpu(gpu), Settings())[0].cut_error < 0.06


def test_the_copies_of_an_access_that_faults_are_drawn_with_it(monkeypatch):
    faults = []
    monkeypatch.setattr(steering, "make_safe", lambda *why: faults.append(make_safe(*why)))
    near = "sub.u32 r2, r0, r1; mul.wide.u32 d1, r2, 4096; add.u64 d1, d1, %mine;"
    loads = "ld.global.u32 r3, [d1];" * 8
    assert len(draws_of(f"{TWINS} {near} {loads} ret;").drawn_addresses) == 8
    assert len(faults) == 1


def test_a_plan_that_fails_only_as_a_whole_is_made_safe(monkeypatch):
    def fail_until_drawn(references, parts):
        weighted = parts[0].weighted
        if not weighted.specimen.draws.drawn_addresses:
            body = weighted.specimen.variant(weighted.cut.trials[0]).kernel.body
            store = next(pc for pc, at in enumerate(body) if at.opcode == "st")
            raise KernelFault("out of bounds", store)
        return cycles(references, parts)

    cycles = search._cycles
    monkeypatch.setattr(search, "_cycles", fail_until_drawn)
    assert draws_of("st.global.u32 [%c], r0; ret;").drawn_addresses
