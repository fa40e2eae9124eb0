"""Forms of instruction, each with a kernel that tries it on seeded values.

In a form, `=32` is a result of that many bits and `$f16` is a drawn value of that type. [M] is the
thread's own 32 bytes of global memory, [S] its own of shared memory, and [B] the warp's first.
`tile` names the eight lanes round the thread.

Run as a program on a machine with a GPU, this records the GPU's results. It needs only NumPy and
the driver, and runs on older Pythons too.
"""

import ctypes
import itertools
import re
import sys
import zlib

import numpy as np

THREADS = 64
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
FLOATS |= {"e4m3": (4, 3), "e5m2": (5, 2)}
_OPERAND = re.compile(r"([=$])(\w+)")


def expand(text):
    """Each line, once for each choice of its `<a b>`. `#` repeats the last choice, `@` its bits."""
    for line in text.strip().splitlines():
        parts = re.split(r"<([^>]*)>", line.strip())
        for chosen in itertools.product(*(each.split(" ") for each in parts[1::2])):
            parts[1::2] = chosen
            last = chosen[-1] if chosen else ""
            form = "".join(parts).replace("#", last)
            yield form.replace("@", str(bits_of(last))) if "@" in form else form


def bits_of(type_):
    named = {"pred": 1, "count": 32, "lane": 32}
    if type_ in named:
        return named[type_]
    name, _, count = type_.removeprefix("whole_").partition("x")
    return (8 if name in ("e4m3", "e5m2") else int(re.findall(r"\d+", name)[-1])) * int(count or 1)


_INTEGERS = """
<add sub mul.lo mul.hi div rem min max>.<u16 s16 u32 s32 u64 s64> =@, $#, $#
<mad.lo mad.hi sad>.<u16 s16 u32 s32 u64 s64> =@, $#, $#, $#
<abs neg>.<s16 s32 s64> =@, $#
<add sub>.sat.s32 =32, $s32, $s32
mul.wide.<u16 s16> =32, $#, $#
mul.wide.<u32 s32> =64, $#, $#
mad.wide.<u16 s16> =32, $#, $#, $u32
mad.wide.<u32 s32> =64, $#, $#, $u64
mul24.<lo hi>.<u32 s32> =32, $#, $#
mad24.<lo hi>.<u32 s32> =32, $#, $#, $#
<mad24 mad>.hi.sat.s32 =32, $s32, $s32, $s32
add.cc.<u32 u64> =@, $#, $#; addc.# =@, $#, $#
sub.cc.<u32 u64> =@, $#, $#; subc.# =@, $#, $#
mad.lo.cc.<u32 u64> =@, $#, $#, $#; madc.hi.# =@, $#, $#, $#
dp4a.<u32 s32>.<u32 s32> =32, $u32, $u32, $u32
dp2a.<lo.u32.s32 hi.s32.u32 hi.s32.s32> =32, $u32, $u32, $u32
<add min max>.<u16x2 s16x2> =32, $#, $#
max.relu.<s32 s16x2> =32, $#, $#
setp.<lt ge eq>.<u16 s16 u32 s32 u64 s64> =1, $#, $#
setp.<lo ls hi hs>.u64 =1, $u64, $u64
setp.le.<and or xor>.s32 =1|=1, $s32, $s32, $pred
set.<ne gt>.<u32 f32>.s32 =32, $s32, $s32
selp.<b16 b64> =@, $#, $#, $pred
slct.u32.<s32 f32> =32, $u32, $u32, $#
"""
_BITS = """
<and or xor>.<b16 b32 b64> =@, $#, $#
<not cnot>.<b16 b32 b64> =@, $#
<popc clz>.<b32 b64> =32, $#
brev.<b32 b64> =@, $#
bfind<. .shiftamt.><u32 s32 u64 s64> =32, $#
shl.<b16 b32 b64> =@, $#, $count
shr.<u16 s16 u32 s32 u64 s64> =@, $#, $count
shf.<l r>.<clamp wrap>.b32 =32, $b32, $b32, $count
bfe.<u32 s32 u64 s64> =@, $#, $count, $count
bfi.<b32 b64> =@, $#, $#, $count, $count
bmsk.<clamp wrap>.b32 =32, $count, $count
szext.<clamp wrap>.<u32 s32> =32, $#, $count
fns.b32 =32, $b32, $lane, <0 1 3 -1 -2>
prmt.b32< .f4e .b4e .rc8 .ecl .ecr .rc16> =32, $b32, $b32, $b32
lop3.b32 =32, $b32, $b32, $b32, <150 202>
"""
_VIDEO = """
<vadd vsub vabsdiff vmin vmax>.s32.u32.s32.add =32, $u32, $u32, $u32
<vadd vsub vabsdiff>.<u32.s32.u32 s32.s32.s32>.sat =32, $u32, $u32
<vshl vshr>.<u32.u32.u32.clamp s32.s32.u32.wrap> =32, $u32, $count
vset.s32.u32.lt =32, $u32, $u32
<vadd vsub vabsdiff vavrg vmin vmax><2.u32.u32.u32.add 4.s32.s32.s32.sat> =32, $u32, $u32, $u32
<vset2 vset4>.s32.s32.ge =32, $u32, $u32, $u32
"""
_FLOATS = """
<add sub mul div>.<rn rz rm rp>.<f32 f64> =@, $#, $#
fma.<rn rz rm rp>.<f32 f64> =@, $#, $#, $#
mad.rn.<f32 f64> =@, $#, $#, $#
<rcp sqrt>.<rn rz rm rp>.<f32 f64> =@, $#
<add.rn.ftz mul.rn.ftz div.rn.ftz add.rn.sat min.ftz max.NaN min.xorsign.abs>.f32 =32, $f32, $f32
fma.<rn.ftz rz.sat>.f32 =32, $f32, $f32, $f32
<abs neg rcp.rn sqrt.rn>.ftz.f32 =32, $f32
setp.<lt eq>.ftz.f32 =1, $f32, $f32
<min max copysign>.<f32 f64> =@, $#, $#
<abs neg>.<f32 f64> =@, $#
testp.<finite infinite number notanumber normal subnormal>.<f32 f64> =1, $#
setp.<eq ne lt le gt ge equ neu ltu leu gtu geu num nan>.f32 =1, $f32, $f32
setp.<ne leu>.f64 =1, $f64, $f64
"""
_HALVES = """
<add sub mul>.rn.<f16 f16x2 bf16 bf16x2> =@, $#, $#
fma.rn<. .relu.><f16 f16x2 bf16 bf16x2> =@, $#, $#, $#
<add.rn.ftz mul.rn.ftz mul.rn.sat>.f16 =16, $f16, $f16
<min max>.<f16 f16x2 bf16 bf16x2> =@, $#, $#
<min.NaN max.xorsign.abs>.<f16x2 bf16> =@, $#, $#
<abs neg>.<f16 f16x2 bf16 bf16x2> =@, $#
setp.<lt neu>.<f16 bf16> =1, $#, $#
setp.ge.and.<f16x2 bf16x2> =1|=1, $#, $#, $pred
set.<gt.f16x2.f16x2 ltu.u32.f16x2> =32, $f16x2, $f16x2
set.le.bf16x2.bf16x2 =32, $bf16x2, $bf16x2
set.le.f16.<f16 f32> =16, $#, $#
set.ne.u32.<f16 bf16> =32, $#, $#
"""
_CONVERSIONS = """
cvt.<rn rz rm rp>.f32.<u32 s32 u64 s64 f64> =32, $#
cvt.<rn rz rm rp>.f64.<u64 s64> =64, $#
cvt.rn.f32.<u8 s8 u16 s16> =32, $#
cvt.rn.f64.<u32 s32> =64, $#
cvt.<sat ftz rpi.ftz>.f32.f32 =32, $f32
cvt.rmi.ftz.s32.f32 =32, $f32
cvt.rzi.<s8 u8>.f32 =8, $f32
cvt<. .sat.><s8 u8>.<s32 u16> =8, $#
cvt.<s32 u32>.<s8 u8> =32, $#
cvt.<rni rzi rmi rpi>.<s32 u32 f32>.f32 =32, $f32
cvt.<rni rzi>.<s64 u64>.<f32 f64> =64, $#
cvt.rzi.<s16 u16>.<f32 f16> =16, $#
cvt.<rni.s32 rmi.u32>.<f64 f16 bf16> =32, $#
cvt.rpi.f64.f64 =64, $f64
cvt.<f64.f32 ftz.f64.f32> =64, $f32
cvt.<s64 u64>.<s16 u16 s32 u32> =64, $#
cvt<. .sat.><s16 u16>.<s32 u64> =16, $#
cvt.<rn rz rm rp>.<f16 bf16>.<f32 s32> =16, $#
cvt.rn.<f16 bf16>.<f64 u16 s64 u64> =16, $#
cvt.<rn.relu rn.satfinite>.<f16 bf16>.f32 =16, $f32
cvt.<rn rz.relu>.<f16x2 bf16x2>.f32 =32, $f32, $f32
cvt.f32.<f16 bf16> =32, $#
cvt.f64.<f16 bf16> =64, $#
cvt.<rni rmi>.f16.f16 =16, $f16
cvt.rn.bf16.f16 =16, $f16
cvt.<rna rn rz>.tf32.f32 =32, $f32
cvt.rn.satfinite.<e4m3x2 e5m2x2>.f32 =16, $f32, $f32
cvt.rn.satfinite.<e4m3x2 e5m2x2>.f16x2 =16, $f16x2
cvt.rn.f16x2.<e4m3x2 e5m2x2> =32, $#
cvt.pack.sat.<u16 s16>.s32 =32, $s32, $s32
cvt.pack.sat.<u8 s8 s4>.s32.b32 =32, $s32, $s32, $b32
"""
_APPROXIMATE = """
<rcp rsqrt sqrt sin cos ex2 lg2 tanh>.approx.f32 =32, $f32
div.<approx full>.f32 =32, $f32, $f32
rsqrt.approx.f64 =64, $f64
<ex2 tanh>.approx.<f16 f16x2> =@, $#
<ex2.approx.ftz tanh.approx>.<bf16 bf16x2> =@, $#
"""
_ATOMIC = "st.b@ [M], $#; atom.global.{} =@, [M], $#; ld.b@ =@, [M]"
_PAIR = "{$f32, $f32}"
_ATOMICS = f"""
{_ATOMIC.format("<add inc dec max>.<u32>")}
{_ATOMIC.format("<and or xor exch>.<b32 b64>")}
{_ATOMIC.format("min.<s32 s64 u64>")}
{_ATOMIC.format("add.<f32 f64>")}
{_ATOMIC.format("add.noftz.<f16 f16x2 bf16 bf16x2>")}
st.v2.f32 [M], {_PAIR}; atom.global.add.v2.f32 {{=32, =32}}, [M], {_PAIR}; ld.b64 =64, [M]
"""
_WARP = """
shfl.sync.<up down bfly idx>.b32 =32|=1, $b32, $lane, <31 0x1807>, -1
vote.sync.<all any uni>.pred =1, $pred, tile
vote.sync.ballot.b32 =32, $pred, tile
match.any.sync.b32 =32, $lane, <-1 tile>
cvt.u64.u32 D, $pred32; match.all.sync.b64 =32|=1, D, tile
redux.sync.<add.u32 min.s32 max.u32 and.b32 or.b32 xor.b32> =32, $u32, tile
movmatrix.sync.aligned.m8n8.trans.b16 =32, $b32
"""


def _group(operand, count):
    return "{" + ", ".join([operand] * count) + "}"


def _fragment(element, count):
    """Small whole numbers, so that every order of summing gives the same bits."""
    if element in ("f32", "tf32", "f64"):
        return _group(f"$whole_{element.replace('tf', 'f')}", count)
    is_float = element.startswith(("f", "bf", "e"))
    return _group(f"$whole_{element}x{32 // bits_of(element)}" if is_float else "$b32", count)


_FILL = "; ".join(f"st.shared.v4.b32 [S+{at}], {_group('$b32', 4)}" for at in (0, 16))
_FILL += "; bar.sync 0"
_DUMP = "bar.sync 0; " + "; ".join(
    f"ld.shared.v4.b32 {_group('=32', 4)}, [S+{at}]" for at in (0, 16)
)


def _products():
    for shape, accumulator, element, more in (
        *(("8 8 4", "f32", "f16", order) for order in ("row.col", "col.row")),
        ("8 8 4", "f16", "f16", "row.row"),
        *(("16 8 8", "f32", each, "") for each in ("f16", "bf16", "tf32")),
        *(("16 8 16", "f32", each, "") for each in ("f16", "bf16")),
        ("16 8 16", "f16", "f16", ""),
        ("16 8 4", "f32", "tf32", ""),
        *((shape, "f64", "f64", "") for shape in ("8 8 4", "16 8 8")),
        ("8 8 16", "s32", "u8", ""),
        ("16 8 32", "s32", "s8", "row.col.satfinite"),
        ("16 8 32", "f32", "e4m3", ""),
        ("16 8 64", "s32", "s4", ""),
        ("16 8 256", "s32", "b1", ""),
    ):
        m, n, k = map(int, shape.split())
        lanes = 8 if shape == "8 8 4" and element == "f16" else 32
        word = 64 if element == "f64" else 32
        a, b = (side * k * bits_of(element) // lanes // word for side in (m, n))
        c = m * n * bits_of(accumulator) // lanes // word
        types = f"{accumulator}.{element}.{element}.{accumulator}" + ".and.popc" * (element == "b1")
        yield (
            f"mma.sync.aligned.m{m}n{n}k{k}.{more or 'row.col'}.{types} {_group(f'={word}', c)}, "
            f"{_fragment(element, a)}, {_fragment(element, b)}, {_fragment(accumulator, c)}"
        )


def _transfers():
    for count, how in itertools.product((1, 2, 4), ("", ".trans")):
        modifiers = f"sync.aligned.m8n8.x{count}{how}.shared.b16"
        yield f"{_FILL}; ldmatrix.{modifiers} {_group('=32', count)}, [S+16]"
        if count > 1:
            yield f"{_FILL}; stmatrix.{modifiers} [S], {_group('$b32', count)}; {_DUMP}"
    for shape, element, counts in (
        *((shape, "f16", {"a": 8, "b": 8, "c": 4}) for shape in _WMMA_SHAPES),
        *((shape, "f32", {"c": 8}) for shape in _WMMA_SHAPES),
        ("m16n16k16", "bf16", {"a": 4, "b": 4}),
        ("m32n8k16", "s8", {"a": 4, "b": 1}),
        ("m16n16k8", "tf32", {"a": 4, "b": 4}),
    ):
        for (role, count), order in itertools.product(counts.items(), ("row", "col")):
            modifiers = f"sync.aligned.{order}.{shape}.shared.{element}"
            if (shape, role, order) != ("m32n8k16", "b", "row") or element != "s8":
                yield f"{_FILL}; wmma.load.{role}.{modifiers} {_group('=32', count)}, [B]"
            if role == "c" and shape == "m16n16k16":
                yield f"{_FILL}; wmma.store.d.{modifiers} [B], {_group('$b32', count)}; {_DUMP}"


_WMMA_SHAPES = ("m16n16k16", "m32n8k16", "m8n32k16")
_COPIES = [
    f"st.global.v4.b32 [M], {_group('$b32', 4)}; membar.gl; {_FILL}; "
    f"cp.async.ca.shared.global {copy}; cp.async.wait_all; {_DUMP}"
    for copy in ("[S], [M], 4", "[S], [M], 16, 6", "[S+8], [M+8], 8, $pred")
]

FAMILIES = {
    "integers": list(expand(_INTEGERS)),
    "bits": list(expand(_BITS)),
    "video": list(expand(_VIDEO)),
    "floats": list(expand(_FLOATS)),
    "halves": list(expand(_HALVES)),
    "conversions": list(expand(_CONVERSIONS)),
    "approximate": list(expand(_APPROXIMATE)),
    "atomics": list(expand(_ATOMICS)),
    "warp": list(expand(_WARP)),
    "products": list(_products()),
    "transfers": [*_transfers(), *_COPIES],
}


def operands(form, sign):
    return [name for found, name in _OPERAND.findall(form) if found == sign]


def _float_bits(name, numbers):
    exponent_bits, mantissa_bits = FLOATS[name]
    doubles = numbers.astype(np.float64).view(np.uint64)
    size = (doubles << 1 >> 53 - mantissa_bits) - (1024 - (1 << exponent_bits - 1) << mantissa_bits)
    return np.where(numbers == 0, 0, size | doubles >> 63 << exponent_bits + mantissa_bits)


def _draw(random, type_, count):
    """Edges, neighbours and ties come far more often than by chance."""
    name, _, packed = type_.partition("x")
    if packed:
        parts = (_draw(random, name, count) << n * bits_of(name) for n in range(int(packed)))
        return sum(parts)

    def below(limit):
        return random.randint(0, limit, count, np.uint64)

    def one_of(*choices):
        return np.choose(random.randint(0, len(choices), count), [*map(np.uint64, choices)])

    if name in ("pred", "pred32"):
        return one_of(below(2), 1, 1, 1) ^ below(2)[: count // 8].repeat(8)
    if name in ("count", "lane"):
        return below(32) if name == "lane" else one_of(below(33), below(70), below(256))
    if name.startswith("whole_"):
        return _float_bits(name.removeprefix("whole_"), random.randint(-4, 5, count))
    bits = bits_of(name)
    if name not in FLOATS:
        edge = one_of(0, 1 << bits - 1, 1 << below(bits)) + below(3) - np.uint64(1)
        return one_of(edge, below(2**bits), below(2**bits) >> below(bits), below(70)) & 2**bits - 1
    exponent_bits, mantissa_bits = FLOATS[name]
    top, bias = (1 << exponent_bits) - 1, (1 << exponent_bits - 1) - 1
    near, wide = bias - 2 + below(5), bias - min(bias, 28) + below(min(top, 96))
    exponent = one_of(near, near, near, wide, wide, below(top), one_of(0, 0, 1, top - 1, top))
    cut, any_ = below(mantissa_bits + 1), below(1 << mantissa_bits)
    mantissa = one_of(any_, any_, any_ >> cut << cut, one_of(0, 0, (1 << mantissa_bits) - 1))
    return below(2) << bits - 1 | exponent << mantissa_bits | mantissa


def inputs(form, threads=THREADS):
    """A row of bit patterns for each source."""
    random = np.random.RandomState(zlib.crc32(form.encode()))
    return np.array([_draw(random, each, threads) for each in operands(form, "$")], np.uint64)


def module(form, threads=THREADS):
    """Its kernel takes the sources, the results and 32 bytes a thread, in blocks of one warp."""
    before, after, numbers = [], [], {"$": itertools.count(), "=": itertools.count()}

    def register(match):
        sign, number = match[1], next(numbers[match[1]])
        bits = bits_of(match[2]) if sign == "$" else int(match[2])
        name, offset = f"{'in' if sign == '$' else 'out'}{number}", 8 * threads * number
        before.append(f".reg .{'pred' if bits == 1 else f'b{bits}'} {name};")
        if sign == "$" and bits == 1:
            before.append(f"ld.global.b32 t, [I+{offset}]; setp.ne.u32 {name}, t, 0;")
        elif sign == "$":
            before.append(f"ld.global.b{bits} {name}, [I+{offset}];")
        elif bits == 1:
            after.append(f"selp.u32 t, 1, 0, {name}; st.global.b32 [O+{offset}], t;")
        else:
            after.append(f"st.global.b{bits} [O+{offset}], {name};")
        return name

    body = _OPERAND.sub(register, form)
    return f""".version 8.4
.target sm_90
.address_size 64
.shared .align 128 .b8 slots[1024];
.visible .entry form(.param .u64 sources, .param .u64 results, .param .u64 scratch) {{
.reg .b32 t, lane, tile, S, B; .reg .b64 I, O, M, D;
mov.u32 lane, %tid.x; mov.u32 t, %ctaid.x; mad.lo.u32 t, t, 32, lane;
ld.param.u64 I, [sources]; ld.param.u64 O, [results]; ld.param.u64 M, [scratch];
mad.wide.u32 I, t, 8, I; mad.wide.u32 O, t, 8, O; mad.wide.u32 M, t, 32, M;
mov.u32 B, slots; mad.lo.u32 S, lane, 32, B; and.b32 t, lane, 24; shl.b32 tile, 255, t;
{" ".join(before)}
{body};
{" ".join(after)}
ret;
}}"""


def record(path, threads):
    """Writes the forms, and a row for each result of each."""
    driver, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p

    def call(function, *arguments):
        if status := getattr(driver, function)(*arguments):
            raise RuntimeError(f"{function} gave {status}")

    def made(function, *arguments):
        call(function, ctypes.byref(handle := address()), *arguments)
        return handle

    def run(form):
        results = np.zeros((len(operands(form, "=")), threads), np.uint64)
        arrays = inputs(form, threads), results, np.zeros((threads, 4), np.uint64)
        for buffer, each in zip(buffers, arrays, strict=True):
            call("cuMemcpyHtoD_v2", buffer, address(each.ctypes.data), address(each.nbytes))
        code = made("cuModuleLoadData", module(form, threads).encode())
        kernel = made("cuModuleGetFunction", code, b"form")
        arguments = (address * 3)(*map(ctypes.addressof, buffers))
        call("cuLaunchKernel", kernel, threads // 32, 1, 1, 32, 1, 1, 0, None, arguments, None)
        call("cuMemcpyDtoH_v2", address(results.ctypes.data), buffers[1], address(results.nbytes))
        return results

    call("cuInit", 0)
    call("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))
    buffers = [made("cuMemAlloc_v2", address(512 * threads)) for _ in range(3)]
    every = list(itertools.chain(*FAMILIES.values()))
    np.savez_compressed(path, forms=np.array(every, bytes), results=np.vstack([*map(run, every)]))


if __name__ == "__main__":
    record(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else THREADS)
