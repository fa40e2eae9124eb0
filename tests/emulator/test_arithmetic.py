"""Single instructions at the edges of their ranges. `test_forms.py` draws values for them."""

import numpy as np
import pytest

ONE, NAN = 0x3F800000, "0f7FC00000"
CASES = {
    "mad.hi.u32 r0, 0x10000, 0x10000, 5;": 6,
    "bfe.u32 r0, 0xFFFFFFFF, 32, 8;": 0,
    "cvt.rz.f32.s32 r1, 16777219; cvt.rzi.s32.f32 r0, r1;": 16777218,
    "add.rm.f32 r0, 1.0, 0f30800000;": ONE,
    "add.rp.f32 r0, 1.0, 0f30800000;": ONE + 1,
    "add.rp.f32 r1, 1.0, 0f30800000; add.f32 r0, 1.0, 0f30800000;": ONE,
    "setp.eq.u32 p0, 1, 1; selp.u32 r0, 7, 9, !p0;": 9,
    "add.u64 d0, 0xFFFFFFFFFFFFFFFF, 0x300000002; mov.b64 {_, r0}, d0;": 3,
    "add.cc.u32 r1, -1, 1; addc.cc.u32 r1, -1, 0; addc.u32 r0, 5, 0;": 6,
    "sub.cc.u32 r1, 0, 1; subc.cc.u32 r1, 0, 0; subc.u32 r0, 5, 0;": 4,
    "sub.cc.u32 r1, 1, 1; subc.cc.u32 r1, 0, 0; subc.u32 r0, 5, 0;": 5,
    "sub.cc.u32 r1, 0, 1; addc.u32 r0, 0, 0;": 0,
    "shf.l.wrap.b32 r0, 0x80000000, 1, 33;": 3,
    "shf.r.clamp.b32 r0, 1, 2, 40;": 2,
    "bfi.b32 r0, 0xFF, 0, 28, 8;": 0xF0000000,
    "prmt.b32 r0, 0x00008011, 0x00000022, 0x9140;": 0xFF802211,
    "lop3.b32 r0, 0xF0, 0xCC, 0xAA, 0x96;": 0x96,
    "mul24.lo.s32 r0, 0x00FFFFFF, 2;": 2**32 - 2,
    "add.sat.s32 r0, 0x7FFFFFFF, 1;": 0x7FFFFFFF,
    "mul.ftz.f32 r0, 0f80000001, 1.0;": 0x80000000,
    f"add.sat.f32 r0, {NAN}, 1.0;": 0,
    f"min.f32 r0, {NAN}, 1.0;": ONE,
    f"set.ltu.f32.f32 r0, {NAN}, 1.0;": ONE,
    f"set.ne.u32.f32 r0, {NAN}, 1.0;": 0,
    f"cvt.rzi.s32.f32 r0, {NAN};": 0,
    "cvt.rzi.s32.f64 r0, 0d7FF8000000000000;": 0x80000000,
    "cvt.rm.f32.u32 r0, 0;": 0,
    "copysign.f32 r0, -2.0, 1.0;": ONE + 0x80000000,
    "sqrt.rp.f32 r1, 2.0; sqrt.rm.f32 r2, 2.0; sub.u32 r0, r1, r2;": 1,
    "div.u32 r0, 1, 0;": 0xFFFFFFFF,
    "mov.b32 r0, 1.0;": ONE,
    "fma.rn.bf16 h0, 0x3F82, 0x3FA0, 0x0001; cvt.u32.u16 r0, h0;": 0x3FA3,
    "cvt.rn.bf16.u64 h0, 0x4040000000000001; cvt.u32.u16 r0, h0;": 0x5E81,
    "{ .reg .v2 .u32 v; mov.v2.u32 v, {3, 4}; mov.v2.u32 v, {v.y, v.x}; mov.u32 r0, v.y; }": 3,
    "{ .reg .b128 q; mov.b128 q, {5, 6}; mov.b128 {d0, d1}, q; cvt.u32.u64 r0, d1; }": 6,
}


@pytest.mark.parametrize("statements", CASES)
def test_known_results(run, statements):
    run(f"{statements} st.global.u32 [%a], r0;", out := np.ones(1, np.uint32), block=1)
    assert out == CASES[statements]
