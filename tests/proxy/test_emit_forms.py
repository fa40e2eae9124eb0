"""A kernel that tries one instruction of each form on drawn values, and its portable rewriting."""

import functools

import numpy as np
import pytest

from synth.proxy.script import Place, Script, Upload
from synth.ptx.kernel import RegisterPool, assemble
from synth.ptx.opcodes import OPCODES, VIDEO_OPCODES
from synth.ptx.portable import guard_divisor, is_exact, substitute, substitutes
from synth.ptx.portable.replacement import Speeds
from synth.ptx.syntax import Label, Reg, instruction
from tests.proxy import test_emit_scripts as scripts

THREADS = 32
SLOT_BYTES = 32
INPUT_BYTES = THREADS * 64

# The inputs are a, b, c (32 bits), A, B, C (64), h, k (16), the floats x, y, z, the doubles X, Y,
# Z, the predicates p, q, and n, which is from 1 to 31. The results are r, s, R, H, P and Q.
# [M] is the thread's own slot of global memory, which starts as A, and [S] is one of shared.
ALIKE_EVERYWHERE = """
add.s32 r, a, -7 | add.u64 R, A, 0x123456789A | add.s16 H, h, k | add.f32 r, x, 0f3FC00000
add.f64 R, X, Y | add.sat.f32 r, x, y | sub.u32 r, a, b | sub.s64 R, -5, A | sub.f32 r, x, y
mul.lo.s32 r, a, b | mul.hi.s32 r, a, b | mul.hi.u32 r, a, 0xAAAAAAAB | mul.wide.s32 R, a, -8
mul.wide.u16 r, h, k | mul.lo.u16 H, h, k | mul.lo.u64 R, A, 0x9E3779B97F4A7C15 | mul.f64 R, X, Y
mul24.lo.s32 r, a, b | mul24.hi.u32 r, a, b | mad24.lo.u32 r, n, n, a | mad.lo.s32 r, a, b, c
mad.hi.u32 r, a, b, c | mad.hi.s32 r, a, b, c | mad.wide.u32 R, a, b, A | mad.wide.s32 R, n, 4, A
mad.lo.s64 R, A, B, C | fma.rn.f32 r, x, 0f40000000, y | fma.rn.f64 R, X, 0d4000000000000000, Z
div.s32 r, a, n | div.u64 R, A, 1000 | div.rn.f64 R, X, Y | rem.s32 r, a, n | rem.u16 H, h, 7
rem.s16 H, h, 7 | min.s32 r, a, -9 | max.u64 R, A, B | min.u16 H, h, 999 | max.s16 H, h, k
max.f32 r, x, y | min.f64 R, X, Y | abs.s32 r, a | abs.f32 r, x | neg.s64 R, A | neg.f64 R, X
sad.s32 r, n, 9, c | copysign.f32 r, x, y | copysign.f64 R, X, Y | sqrt.rn.f64 R, 0d4002000000000000
testp.finite.f32 P, a | testp.infinite.f64 P, X | testp.number.f64 P, A | testp.notanumber.f32 P, a
testp.subnormal.f32 P, n | testp.subnormal.f64 P, X | rcp.rn.f64 R, X
cvt.s64.s32 R, a | cvt.u64.u32 R, a | cvt.u32.u64 r, A | cvt.s32.s8 r, a | cvt.u32.u16 r, h
cvt.sat.u8.s32 r, a | cvt.sat.s32.s64 r, A | cvt.sat.u32.s64 r, A | cvt.rn.f32.s32 r, a
cvt.rzi.s32.f32 r, x | cvt.rmi.s32.f64 r, X | cvt.f64.f32 R, x | cvt.rn.f32.f64 r, X
cvt.rni.f32.f32 r, x | cvt.sat.f32.f32 r, x | cvt.rn.f64.u32 R, a
mov.u64 R, 4294967295 | mov.s64 R, -4294967297 | mov.b64 R, {a, b} | mov.b64 {r, s}, A
mov.b64 {_, s}, A | mov.b64 R, {a, 7} | mov.b32 r, {h, k} | mov.pred P, -1 | mov.f32 r, 0f7FC00001
mov.u32 r, %laneid | mov.u32 r, %lanemask_lt | mov.u32 r, %lanemask_le | mov.u32 r, %lanemask_eq
mov.u32 r, %lanemask_gt | cvt.u64.u32 R, %lanemask_ge
and.b64 R, A, 0xFFFFFFFF | or.b32 r, a, b | xor.b16 H, h, k | not.b32 r, a | not.b16 H, h
and.pred P, p, !q | or.pred P, !p, q | xor.pred P, p, 1 | not.pred P, p | cnot.b32 r, n
popc.b64 r, A | clz.b32 r, n | clz.b64 r, A | shl.b32 r, a, n | shl.b64 R, A, 35 | shl.b16 H, h, 3
shr.s32 r, a, n | shr.u32 r, a, 40 | shr.s16 H, h, 2 | add.s32 s, n, -1; shr.s64 R, A, s
shf.l.wrap.b32 r, a, b, n | shf.r.clamp.b32 r, a, b, n | bfe.u32 r, a, n, 5 | bfe.s32 r, a, 4, 9
bfi.b32 r, a, b, n, 4 | bfi.b64 R, A, B, 32, 32 | bfind.u32 r, a | bfind.u64 r, A | bfind.u32 r, 0
bfind.shiftamt.u32 r, n | brev.b32 r, a | prmt.b32 r, a, 0, 0x7772 | prmt.b32 r, a, b, 0x0123
prmt.b32 r, a, b, 0x9991 | prmt.b32 r, a, b, 0x5410 | lop3.b32 r, a, b, c, 0x96
lop3.b32 r, a, b, c, 0xE8 | lop3.b32 r, a, b, c, 0x16 | lop3.b32 r, a, b, c, 0xCC
setp.lt.s32 P, a, b | setp.hs.u64 P, A, 0x8000000000000000 | setp.gtu.f32 P, a, x
setp.ne.f32 P, a, x | sub.s32 s, n, 1; setp.eq.b32 P, s, 4 | setp.le.s16 P, h, -3
setp.lt.and.u32 P, a, b, !p | setp.gt.or.s32 P|Q, a, b, q | setp.lt.f64 P|Q, X, Y
mov.pred P, p; @P setp.lt.xor.s32 P|Q, a, b, q | set.lt.u32.s32 r, a, b
set.lt.and.f32.f32 r, x, y, p | selp.b32 r, a, b, !p | selp.u64 R, 0x100000000, A, p
slct.u32.s32 r, a, b, c | cvta.to.global.u64 R, A | @!p add.u32 r, a, b
ld.global.s8 r, [M+1] | ld.global.s16 R, [M+2] | ld.global.v2.s16 {r, s}, [M] | ld.u8 H, [M+3]
ld.relaxed.gpu.global.u32 r, [M] | ld.global.nc.L1::no_allocate.u32 r, [M+4] | ldu.global.u32 r, [I]
st.global.v2.u32 [M], {a, 0} | st.global.u64 [M], 0x1122334455667788 | st.global.u8 [M+1], a
st.release.gpu.u32 [M], a | st.shared::cta.v2.f32 [S], {x, y}; ld.volatile.shared.u64 R, [S]
atom.global.add.f32 r, [M], 0f00000000 | atom.relaxed.gpu.min.s32 r, [M], a
atom.global.inc.u32 r, [M], b | atom.global.cas.b64 R, [M], A, B | atom.global.cas.b32 r, [M], a, b
atom.global.add.u64 R, [M], B | atom.global.exch.b32 r, [M], c | red.global.xor.b32 [M], a
fence.acq_rel.gpu | membar.cta | barrier.sync.aligned 0 | bar.warp.sync -1 | nanosleep.u32 n
prefetch.global.L2 [M] | mov.v2.b32 {r, s}, {b, a} | griddepcontrol.wait
ld.global.v8.u8 {_, r, _, _, _, _, _, s}, [M]
cp.async.commit_group | cp.async.wait_group 1 | cp.async.wait_all | mbarrier.inval.shared.b64 [S]
"""

# OpenCL gets these right, and GPGPU-Sim gets a stand-in with another value.
NOT_FOR_GPGPUSIM = """
add.cc.u32 r, a, b; addc.u32 s, a, c | sub.cc.u32 r, a, b; subc.cc.u32 s, a, c
mad.lo.cc.u32 r, a, b, c; madc.hi.u32 s, a, b, 0 | mul.hi.u64 R, A, B | mad.hi.s64 R, A, B, C
add.sat.s32 r, a, b | min.NaN.f32 r, x, y | dp4a.s32.u32 r, a, b, c | testp.normal.f32 P, x
bfi.b64 R, A, B, n, 9 | bfind.s32 r, a | brev.b64 R, A | prmt.b32 r, a, b, c
prmt.b32.f4e r, a, b, c | isspacep.shared P, M | atom.global.max.s64 R, [M], B
st.f64 [M], X; atom.add.f64 R, [M], Y | atom.global.cas.b16 H, [M], h, k
setp.eq.u32 P, n, 99; @P trap | bmsk.wrap.b32 r, n, a | szext.wrap.s32 r, a, n | fns.b32 r, a, n, 2
dp2a.lo.s32.u32 r, a, b, c | cvt.pack.sat.u8.s32.b32 r, a, b, c | vabsdiff4.u32.u32.u32 r, a, b, c
fma.rn.bf16x2 r, a, b, c | mul.f16x2 r, a, b | min.f16 H, h, k | setp.lt.f16x2 P|Q, a, b
cvt.rn.bf16x2.f32 r, x, y | cvt.rn.satfinite.e4m3x2.f32 H, x, y | cvt.rzi.s32.f16 r, h
atom.global.add.noftz.f16x2 r, [M], b | red.add.noftz.bf16 [M+2], h
st.v2.f32 [M], {x, y}; atom.global.add.v2.f32 {r, s}, [M], {y, z}
cp.async.ca.shared.global [S], [M], 8, 5; ld.shared.u64 R, [S]
mbarrier.init.shared.b64 [S], 1; mbarrier.arrive.shared.b64 R, [S]
mbarrier.init.shared.b64 [S], 2; mbarrier.test_wait.parity.shared.b64 P, [S], 1
"""

# Both run these, or their stand-ins, but may give other values than our emulator does.
ONLY_RUN = """
add.rm.f32 r, x, y | mul.rp.f64 R, X, Y | fma.rm.f64 R, X, Y, Z | fma.rm.f32 r, x, y, z
tanh.approx.f32 r, x | sin.approx.f32 r, x | cos.approx.ftz.f32 r, x | ex2.approx.ftz.f32 r, x
lg2.approx.f32 r, x | rsqrt.approx.f64 R, X | div.approx.f32 r, x, y | div.full.f32 r, x, y
shfl.sync.down.b32 r|P, a, 1, 31, -1 | shfl.sync.idx.b32 r, a, n, 31, -1 | activemask.b32 r
vote.sync.ballot.b32 r, !p, -1 | vote.sync.uni.pred P, p, -1 | bar.red.popc.u32 r, 0, p
bar.red.and.pred P, 0, !p | mov.u32 r, %smid | mov.u32 r, %warpid | mov.u64 R, %clock64
mov.u32 r, %clock | mov.u32 r, %dynamic_smem_size | cvta.const.u64 R, A
cvt.rn.f16.f32 H, x | cvt.f32.f16 r, h | add.f16 H, h, k | sub.f16 H, h, k | mul.f16 H, h, k
fma.rn.f16 H, h, k, h | neg.f16 H, h | ex2.approx.f16 H, h | set.lt.u32.f16 r, h, k
match.any.sync.b32 r, n, -1 | redux.sync.add.u32 r, a, -1 | elect.sync r|P, -1
mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {r, s}, {a, b}, {c}, {a, b}
movmatrix.sync.aligned.m8n8.trans.b16 r, a
ldmatrix.sync.aligned.m8n8.x2.shared.b16 {r, s}, [slots]
stmatrix.sync.aligned.m8n8.x1.shared.b16 [slots], {a}
wmma.load.a.sync.aligned.row.m16n16k16.s8 {r, s}, [I]
wmma.store.d.sync.aligned.row.m8n8k32.shared.s32 [slots], {a, b}
wmma.mma.sync.aligned.row.col.m8n8k32.s32.s4.s4.s32 {r, s}, {a}, {b}, {a, c}
mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r, s}, {a, b, c, n}, {c, a}, {a, b}
wmma.load.c.sync.aligned.row.m16n16k16.f16 {r, s, t, z}, [I]
mbarrier.arrive_drop.shared.b64 _, [S] | mbarrier.try_wait.shared.b64 P, [S], A
cp.async.mbarrier.arrive.shared.b64 [S]
"""


def forms(text):
    return [each.strip() for each in text.replace("\n", " | ").split(" | ") if each.strip()]


_OPENING = """
.entry forms(.param .u64 inputs, .param .u64 outputs) {
.reg .b32 a, b, c, n, x, y, z, r, s, t, S; .reg .b64 A, B, C, X, Y, Z, R, I, M, T;
.reg .b16 h, k, H; .reg .pred p, q, P, Q; .shared .align 32 .b8 slots[256];
mov.u32 t, %tid.x; ld.param.u64 I, [inputs]; ld.param.u64 M, [outputs];
mov.u32 S, slots; mad.lo.u32 S, t, 8, S; mul.wide.u32 T, t, 32; add.u64 M, M, T;
mul.wide.u32 T, t, 64; add.u64 T, I, T;
ld.global.v4.u32 {a, b, c, n}, [T]; ld.global.v2.u64 {A, B}, [T+16]; ld.global.u64 C, [T+32];
ld.global.v2.u16 {h, k}, [T+40]; rem.u32 n, n, 31; add.u32 n, n, 1;
setp.lt.s32 p, a, 0; setp.lt.s32 q, b, 0;
cvt.rn.f32.s32 x, a; mul.f32 x, x, 0f31000000; cvt.rn.f32.s32 y, b; mul.f32 y, y, 0f30000000;
mul.f32 z, x, y; cvt.f64.f32 X, y; cvt.rn.f64.s32 Y, c; cvt.f64.f32 Z, x;
"""
_BEFORE = """
mov.u32 r, 0; mov.u32 s, 0; mov.u64 R, 0; mov.u16 H, 0; mov.pred P, 0; mov.pred Q, 0;
st.global.u64 [M], A;
"""
_AFTER = f"""
st.global.u64 [M+8], R; st.global.v2.u32 [M+16], {{r, s}}; st.global.u16 [M+24], H;
selp.u32 t, 1, 0, P; st.global.u8 [M+26], t; selp.u32 t, 1, 0, Q; st.global.u8 [M+27], t;
add.u64 M, M, {THREADS * SLOT_BYTES};
"""


@functools.cache
def forms_kernel(text):
    body = "".join(f"{_BEFORE}{each};{_AFTER}" for each in forms(text))
    return scripts.kernel("forms", f"{_OPENING}{body} ret; }}")


def portable(kernel, replacement=substitute):
    registers, statements = RegisterPool(kernel.registers), []
    for each in kernel.statements():
        statements += (not isinstance(each, Label) and replacement(each, registers)) or [each]
    return assemble(kernel.name, kernel.params, kernel.variables, registers, statements)


def forms_script(text, rewrite=lambda kernel: kernel):
    inputs = scripts.table(2, (INPUT_BYTES // 2, (scripts.column(0, 2**16 - 1),)))
    pointers = ((0, 0), (8, INPUT_BYTES))
    run = scripts.run(rewrite(forms_kernel(text)), (1, 1, 1), (THREADS, 1, 1), bytes(16), pointers)
    size = INPUT_BYTES + len(forms(text)) * THREADS * SLOT_BYTES
    return Script(size, (Upload(Place(0), inputs, seed=1), run))


def differing(text, arena, expected):
    """The forms whose results differ."""
    wrong = (np.frombuffer(arena, np.uint8) != expected)[INPUT_BYTES:].reshape(len(forms(text)), -1)
    return [form for form, places in zip(forms(text), wrong, strict=True) if places.any()]


EVERY_FORM = ALIKE_EVERYWHERE + NOT_FOR_GPGPUSIM + ONLY_RUN


def test_the_forms_cover_the_opcode_table():
    others = {"bra", "exit", "printf", *VIDEO_OPCODES} - {"vabsdiff4"}
    assert {at.opcode for at in forms_kernel(EVERY_FORM).body} == set(OPCODES) - others


def test_exact_substitutes_leave_the_same_values():
    assert [str(at) for at in forms_kernel(ALIKE_EVERYWHERE).body if not is_exact(at)] == []
    original, _ = scripts.perform(forms_script(ALIKE_EVERYWHERE))
    rewritten, _ = scripts.perform(forms_script(ALIKE_EVERYWHERE, portable))
    assert differing(ALIKE_EVERYWHERE, rewritten, original) == []


@pytest.mark.parametrize("form", [each for each in forms(NOT_FOR_GPGPUSIM) if "trap" not in each])
def test_a_substitute_with_another_value_says_so(form):
    assert not all(map(is_exact, forms_kernel(form).body))


def test_a_substitute_keeps_the_guard_the_results_and_the_dependences():
    kernel = forms_kernel(EVERY_FORM)
    registers = RegisterPool(kernel.registers)
    for at in kernel.body:
        parts = substitute(at, registers) or [at]
        reads = {name for each in parts for name in each.reads} | {"%cc"}
        writes = {name for each in parts for name in each.writes} | {"%cc"}
        if at.opcode.startswith(("cp.", "mbarrier", "wmma", "mma")) or at.width > 1 or at.is_narrow:
            continue
        ignores_a_source = at.opcode in ("lop3", "prmt") or "b16" in at.modifiers
        assert {each.guard for each in parts} == {at.guard}
        assert writes >= set(at.writes), at
        assert reads >= set(at.reads) or ignores_a_source, at
        assert len(parts) <= 4 or at.opcode in ("lop3", "setp"), at


def substituted(text, doubles=1):
    kernel = scripts.kernel("forms", f"{_OPENING}{text} ret; }}")
    parts = substitutes(
        kernel.statements(), RegisterPool(kernel.registers), "stock", Speeds(doubles)
    ).parts
    return [at for each in parts for at in each or ()]


@pytest.mark.parametrize("doubles", [1, 16])
def test_products_keep_the_fp64_unit_as_busy_as_they_did_the_tensor_unit(doubles):
    product = "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {r, s}, {a, b}, {c}, {r, s};"
    assert [at.opcode for at in substituted(product * 8, doubles)].count("fma") == 2 * doubles


@pytest.mark.parametrize(("excused", "awaited"), [(0, [1, 0]), (1, [0]), (2, [])])
def test_a_wait_reads_what_the_copies_that_it_awaits_loaded(excused, awaited):
    copy = "cp.async.ca.shared.global [S], [M], 4; cp.async.commit_group;"
    *before, wait = substituted(f"{copy * 2} cp.async.wait_group {excused};")
    loads = [at for at in before if at.opcode == "ld"]
    assert list(wait.reads) == [loads[each].writes[0] for each in awaited]


def test_a_native_proxy_keeps_all_but_prints_and_traps():
    kernel = forms_kernel(EVERY_FORM)
    parts = substitutes(kernel.body, RegisterPool(kernel.registers), "native").parts
    assert [at.opcode for at, each in zip(kernel.body, parts, strict=True) if each] == ["trap"]


def test_a_proxy_does_not_print():
    call = instruction("printf", Reg("%r0"), Reg("%d1"), Reg("%d2"))
    assert [str(each) for each in substitute(call, RegisterPool())] == ["mov.u32 %r0, 0;"]


DIVISIONS = "div.s32 r, a, b | rem.u64 R, A, B | div.u32 r, a, s | rem.s64 R, A, R"


def test_a_guarded_division_differs_only_where_it_was_by_zero():
    original, _ = scripts.perform(forms_script(DIVISIONS))
    guarded, _ = scripts.perform(forms_script(DIVISIONS, lambda k: portable(k, guard_divisor)))
    assert differing(DIVISIONS, guarded, original) == forms(DIVISIONS)[2:]
