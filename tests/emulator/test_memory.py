"""Loads and stores, in bounds and out."""

import numpy as np
import pytest

from synth.emulator.device import Device
from synth.errors import AddressError, KernelFault, PtxError

LANE = np.arange(32)


def words(count=64):
    return np.zeros(count, np.uint32)


@pytest.mark.parametrize("load", ["ld.global", "ld.global.nc", "ldu.global", "ld"])
@pytest.mark.parametrize("stride", [0, 1, 3])
def test_loads_at_each_stride(run, load, stride):
    body = f"mad.wide.u32 d0, %t, {4 * stride}, %b; {load}.u32 r0, [d0]; st.u32 [%mine], r0;"
    run(body, out := words(32), np.arange(96, dtype=np.uint32))
    assert (out == stride * LANE).all()


def test_vectors_and_sign_extension(run):
    body = """ld.global.v4.s8 {r0, r1, r2, r3}, [%mine]; mad.wide.u32 d0, %t, 16, %b;
        st.global.v4.u32 [d0], {r3, r2, r1, r0};"""
    run(body, source := np.arange(-64, 64, dtype=np.int8), out := np.zeros(128, np.int32))
    assert (out.reshape(32, 4) == source.reshape(32, 4)[:, ::-1]).all()


@pytest.mark.parametrize("type_", ["s8", "u8", "s16", "u16", "s32", "u64"])
@pytest.mark.parametrize("stride", [0, 1, 2])
def test_a_wide_register_is_loaded_and_stored_in_each_width(run, type_, stride):
    source = np.arange(-32, 32).astype(f"{'i' if type_[0] == 's' else 'u'}{int(type_[1:]) // 8}")
    body = f"""mad.wide.u32 d0, %t, {stride * source.itemsize}, 0; add.u64 d1, d0, %a;
        ld.global.{type_} d2, [d1]; mad.wide.u32 d1, %t, 8, %b; st.global.u64 [d1], d2;
        add.u64 d1, d0, %c; st.global.{type_} [d1], d2;"""
    run(body, source, wide := np.zeros(32, np.int64), copy := np.zeros_like(source))
    assert (wide == source[stride * LANE].astype(np.int64)).all()
    assert (copy == np.where(np.isin(np.arange(64), stride * LANE), source, 0)).all()


def test_dynamic_shared_memory_follows_static(run):
    body = """.shared .u32 fixed; st.u32 [fixed], 1; st.u32 [rest+4], 20; ld.shared.u32 r0, [fixed];
        ld.shared.u32 r1, [rest+4]; add.u32 r0, r0, r1; st.global.u32 [%a], r0;"""
    before = ".extern .shared .align 4 .b8 rest[];"
    run(body, out := words(1), before=before, shared=8)
    assert out == 21
    with pytest.raises(KernelFault, match="offset 20 in 20 bytes of shared memory"):
        run(body, out, before=before, shared=4)


def test_initial_values(device):
    module = device.load(""".global .s16 numbers[4] = {-1, 0x10, 010};
        .const .f32 half = 0.5; .global .u64 pointer = generic(numbers)+2;""")
    numbers, half, pointer = module.symbols.values()
    assert device.read(numbers.address, 8).cast("h").tolist() == [-1, 16, 8, 0]
    assert device.read(half.address, 4).cast("f")[0] == 0.5
    assert device.read(pointer.address, 8).cast("q")[0] == numbers.address + 2


@pytest.mark.parametrize("value", ["{1, 2, 3}", "{nowhere}", "{1 + 1}"])
def test_bad_initial_values(device, value):
    with pytest.raises(PtxError, match="initial value of pair"):
        device.load(f".global .u32 pair[2] = {value};")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("st.global.u32 [%mine+132], 1;", r"thread \(31, 0, 0\).*offset 256 in an allocation"),
        ("st.u32 [%mine+132], 1;", "offset 256 in an allocation of 256 bytes.*out of bounds"),
        ("atom.global.add.u32 r0, [%a+256], 1;", "out of bounds"),
        ("add.u64 d0, %a, %c; st.global.u32 [d0], 1;", "offset 256 in an allocation"),
        ("st.global.u32 [%a+-4], 1;", "offset -4 in an allocation"),
        ("ld.global.u32 r0, [%d];", "accessed 0x0.*out of bounds"),
        ("ld.global.u32 r0, [%a+0x10000000];", "out of bounds"),
        ("ld.global.u32 r0, [%a+2];", "misaligned"),
        ("st.global.v2.u32 [%mine], {1, 2};", r"thread \(1, 0, 0\).*misaligned"),
        (".shared .u32 s[4]; st.shared.u32 [s+16], 1;", "offset 16 in 16 bytes of shared"),
        (".local .u32 l[4]; cvta.local.u64 d0, l; st.u32 [d0+16], 1;", "16 bytes of local"),
    ],
)
def test_faults_name_the_place(run, body, message):
    with pytest.raises(KernelFault, match=f"kernel k, PTX line 10.*{message}"):
        run(body, words(), words(), 256)


def test_an_access_is_checked_again_when_a_loop_walks_out(run):
    body = "LOOP: st.global.u32 [%mine], 1; add.u64 %mine, %mine, 128; bra LOOP;"
    with pytest.raises(KernelFault, match="offset 256 in an allocation of 256 bytes"):
        run(body, words(), words())


@pytest.mark.parametrize(
    "pointer",
    [
        "setp.eq.u32 p0, %t, %t; selp.u64 d0, %b, %a, p0;",
        "sub.u64 d1, %b, %a; cvt.u32.u64 r0, d1; cvt.u64.u32 d1, r0; add.u64 d0, %a, d1;",
        "mov.u64 d0, %a; shr.u64 d1, %b, 8; shl.b64 d0, d1, 8;",
        "st.global.u64 [%a], %b; mov.u64 d0, %a; ld.global.u64 d0, [d0];",
        "mov.u64 d0, %a; mov.b64 {r0, r1}, %b; mov.b64 d0, {r0, r1};",
    ],
)
def test_a_pointer_that_may_come_from_elsewhere_is_no_overrun(run, pointer):
    run(f"{pointer} st.global.u32 [d0], 7;", words(), second := words())
    assert second[0] == 7


def test_a_pointer_to_an_end_or_before_a_start_is_no_overrun(run, device):
    first, second = device.allocate(256), device.allocate(256)
    run("st.global.u32 [%a+-4], 1; st.global.u32 [%b+4], 2;", first + 256, second - 4)
    assert device.memory.bytes[second - 4 : second + 4].view("u4").tolist() == [1, 2]


@pytest.mark.parametrize("stride", [0, 4, 8])
def test_stray_loads_are_filled_and_recorded(run, gpu, stride):
    device = Device(gpu, stray_fill=-1)
    offset = 256 if stride == 0 else 192
    body = f"mad.wide.u32 d0, %t, {stride}, %b; ld.u32 r0, [d0+{offset}]; st.u32 [%mine], r0;"
    run(body, out := words(32), words() + 1, words() + 2, device=device)
    assert (out == np.where(offset + stride * LANE < 256, 1, 0xFFFF_FFFF)).all()
    (stray,) = device.strays.values()
    assert "offset 256 in an allocation of 256 bytes" in stray.description


def test_lanes_that_are_off_may_hold_any_address(run, device):
    body = """setp.lt.u32 p0, %t, 4; selp.u64 d0, %mine, -1, p0;
        @p0 ld.global.u32 r0, [d0]; add.u32 r0, r0, 1; @p0 st.global.u32 [d0], r0;"""
    run(body, out := words(4))
    assert (out == 1).all()
    assert not device.strays


def test_freed_memory_is_out_of_bounds(run, device):
    device.free(address := device.allocate(256))
    with pytest.raises(KernelFault, match="out of bounds"):
        run("st.global.u32 [%a], 1;", address)
    with pytest.raises(AddressError, match="out of bounds"):
        device.read(address, 4)
    with pytest.raises(AddressError, match="no allocation starts there"):
        device.free(address)


def test_a_null_pointer_is_not_blamed_on_an_allocation(device):
    device.allocate(16)
    assert device.memory.locate(0, 0) == "0x0 (a null pointer)"
    assert device.memory.locate(4096, 4096) == "0x1000 (a null pointer, plus 4,096)"
