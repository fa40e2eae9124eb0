"""Strata, and the arguments of their samples."""

import struct

import numpy as np
import pytest

from synth.emulator.device import Launch
from synth.emulator.memory import HEAP_START
from synth.profile.file import profile_text
from synth.profile.naming import stable
from synth.profile.strata import MAX_STRATA
from tests.profile.profiling import Run, stratum_of, zeros

COUNTING = """cvt.u32.u64 r0, %b;
AGAIN: sub.u32 r0, r0, 1; setp.ne.u32 p0, r0, 0; @p0 bra AGAIN; st.global.u32 [%mine], r0; ret;"""


def counting(trips):
    run = Run(COUNTING)
    out = run.upload(zeros(32))
    for each in trips:
        run.launch(out, each)
    return run.profile()


def test_launches_that_all_differ_fill_the_strata_and_keep_exact_totals():
    profile = counting(range(1, 201))
    assert len(profile.kernels[0].strata) == MAX_STRATA
    assert profile.launches == 200
    assert profile.warp_instructions == 200 * 9 + 3 * sum(range(1, 201))
    assert profile.thread_instructions == 32 * (profile.warp_instructions - 200)


def test_launches_of_two_kinds_make_two_strata():
    strata = counting([5, 500, 5, 5]).kernels[0].strata
    assert [each.launches for each in strata] == [3, 1]
    assert strata[1].samples[0].index == 1


def test_the_size_does_not_follow_the_length_of_the_run():
    short, long = (len(profile_text(counting([50] * launches))) for launches in (100, 1000))
    assert long < 1.05 * short


@pytest.mark.parametrize("offset", [0, 64, 128, -4, -4096])
def test_a_pointer_is_kept_as_an_allocation_and_an_offset(offset):
    run = Run(f"ld.global.u32 r0, [%a+{-offset}]; ret;")
    buffer = run.upload(zeros(32))
    call = run.launch(buffer + offset).profile().kernels[0].strata[0].samples[0].call
    assert [(each.buffer, each.offset) for each in call.pointers] == [(buffer, offset)]
    assert call.params == "00" * 32


def test_host_addresses_leave_no_trace():
    body = "setp.eq.u64 p0, %a, 0; @p0 ret; ret;"
    first, second, null = (stratum_of(body, each) for each in (0x7FFD12345678, 0x55AA00112230, 0))
    assert first == second
    assert first.samples[0].call.params != null.samples[0].call.params


def test_scalars_with_the_bits_of_an_address_are_no_pointer_and_padding_is_dropped():
    run = Run("ret;")
    assert run.upload(zeros(1)) == HEAP_START
    program = run.device.load("""
    .entry scale(.param .f32 alpha, .param .u32 n, .param .u8 flag, .param .u32 unread) {
    .reg .b32 r<3>; ld.param.f32 r0, [alpha]; ld.param.u32 r1, [n]; ld.param.u8 r2, [flag]; ret; }
    """).program("scale")
    params = struct.pack("<fI", -2, 0) + b"\1garbage"
    run.device.launch(Launch(program, (1, 1, 1), (1, 1, 1), params, 8))
    call = run.profile().kernels[0].strata[0].samples[0].call
    assert (call.pointers, bytes.fromhex(call.params)) == ((), params[:9] + bytes(7))


def test_a_steering_load_may_pass_over_an_allocation_smaller_than_itself():
    body = """and.b32 r0, %t, 1; setp.eq.u32 p0, r0, 0; selp.u64 d0, %a, %c, p0;
    ld.global.u32 r1, [d0]; setp.eq.u32 p1, r1, 0; @p1 ret; ret;"""
    stratum = stratum_of(body, zeros(1), np.zeros(1, np.uint8), zeros(1))
    assert [each.size for each in stratum.samples[0].tables] == [4, 4]


def test_private_names_lose_the_hash_of_their_path():
    assert stable("_ZN36_GLOBAL__N__83d9e2d8_8_templ_cu_main1kEv") == "_ZN12_GLOBAL__N_11kEv"
    nested = "_ZN34_INTERNAL_0badcafe_8_templ_cu_main3ns236_GLOBAL__N__0badcafe_8_templ_cu_main1cE"
    assert stable(nested) == "_ZN11_INTERNAL_13ns212_GLOBAL__N_11cE"
    assert stable("_Z6kernelPi") == "_Z6kernelPi"


def test_a_large_allocation_between_two_that_one_load_reaches_is_left_out():
    run = Run("""and.b32 r0, %t, 1; setp.eq.u32 p0, r0, 0; selp.u64 d0, %a, %b, p0;
    ld.global.u32 r1, [d0]; setp.eq.u32 p1, r1, 0; @p1 ret; ret;""")
    first, _, last = (run.device.allocate(size) for size in (4, 1 << 30, 4))
    sample = run.launch(first, last).profile().kernels[0].strata[0].samples[0]
    assert [each.address for each in sample.call.buffers] == [first, last]
    assert [each.address for each in sample.tables] == [first, last]
