"""The scripts that the emitters are tested on, and what our emulator makes of them."""

import functools
import struct
from dataclasses import replace

import numpy as np

from synth.emulator.device import Device, Launch
from synth.gpus import blocks_per_sm, load_gpu
from synth.profile.schema import Column, Stretch, Table
from synth.proxy.emit import Header, emit
from synth.proxy.script import BlockSample, Place, Run, Script, Upload, Warm, Wave
from synth.proxy.tables import draw_table
from synth.ptx.capability import least_capability
from synth.ptx.link import link
from synth.ptx.module import Module
from synth.timing.simulator import Simulator

GPU = load_gpu("rtx2060")
HEADER = Header("0123abcd", "sample.cu", 123_456_789_012)
CERTAIN = 2**32

# It keeps clear of one flaw of GPGPU-Sim, where dynamic shared memory overlaps the static.
PTX = """
.version 7.0
.target sm_75
.address_size 64
.const .align 4 .b8 scale[64];
.extern .shared .align 16 .b8 staging[];

// Some threads leave at once. The rest pass values round a ring, between barriers in a loop.
.visible .entry _Z4ringPji(.param .u64 out, .param .u32 trips)
{
.reg .pred %p<3>; .reg .b32 %r<12>; .reg .b64 %d<4>;
.shared .align 4 .b8 ring[192];
mov.u32 %r0, %tid.x; setp.ge.u32 %p0, %r0, 48; @%p0 ret;
ld.param.u32 %r1, [trips]; mov.u32 %r2, ring; mad.lo.u32 %r3, %r0, 4, %r2;
add.u32 %r4, %r0, 1; rem.u32 %r4, %r4, 48; mad.lo.u32 %r4, %r4, 4, %r2;
mov.u32 %r5, %ctaid.x; add.u32 %r6, %r0, %r5;
AGAIN: st.shared.u32 [%r3], %r6; bar.sync 0; ld.shared.u32 %r7, [%r4]; bar.sync 0;
mad.lo.u32 %r6, %r6, 3, %r7; sub.u32 %r1, %r1, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra AGAIN;
ld.param.u64 %d0, [out]; mad.lo.u32 %r8, %r5, 48, %r0; mul.wide.u32 %d1, %r8, 4;
add.u64 %d0, %d0, %d1; st.global.u32 [%d0], %r6;
ret;
}

// Every space, by name and through generic addresses. Its last instruction is a branch.
.visible .entry spaces(.param .u16 small, .param .align 8 .b8 pair[16])
{
.reg .pred %p<2>; .reg .b16 %h<2>; .reg .b32 %r<12>; .reg .b64 %d<10>;
.local .align 8 .b8 stack[32];
mov.u32 %r0, %tid.x; mov.u32 %r1, %tid.y; mad.lo.u32 %r0, %r1, 5, %r0;
mov.u32 %r1, %tid.z; mad.lo.u32 %r0, %r1, 15, %r0;
mov.u32 %r1, %ctaid.y; mov.u32 %r2, %ctaid.x; mad.lo.u32 %r1, %r1, 2, %r2;
and.b32 %r2, %r0, 7; mul.wide.u32 %d0, %r2, 4;
mov.u64 %d1, scale; add.u64 %d1, %d1, %d0; ld.const.u32 %r3, [%d1]; ld.const.u32 %r4, [scale+60];
mov.u64 %d2, stack; add.u64 %d2, %d2, %d0; st.local.u32 [%d2], %r3;
cvta.local.u64 %d2, %d2; ld.u32 %r5, [%d2];
mul.wide.u32 %d3, %r0, 4; mov.u64 %d4, staging; add.u64 %d4, %d4, %d3;
cvta.shared.u64 %d5, %d4; st.u32 [%d5], %r4; atom.shared.add.u32 %r6, [%d4], %r5;
bar.sync 0; ld.shared.u32 %r7, [staging+8];
ld.param.u16 %h0, [small]; cvt.u32.u16 %r8, %h0; add.u32 %r7, %r7, %r8;
bra.uni STORE;
DONE: ret;
STORE: ld.param.u64 %d6, [pair+8]; mad.lo.u32 %r9, %r1, 30, %r0; mul.wide.u32 %d7, %r9, 8;
add.u64 %d6, %d6, %d7; st.v2.u32 [%d6], {%r6, %r7};
bra.uni DONE;
}

// Follows drawn pointers, and counts the hops and the steps that it was given.
.visible .entry chase(.param .u64 nodes, .param .u64 totals, .param .u32 step)
{
.reg .pred %p<3>; .reg .b32 %r<6>; .reg .b64 %d<4>;
ld.param.u64 %d0, [nodes]; mov.u32 %r0, %tid.x; mul.wide.u32 %d1, %r0, 16; add.u64 %d0, %d0, %d1;
mov.u32 %r1, 0;
HOP: ld.global.u64 %d0, [%d0]; add.u32 %r1, %r1, 1; setp.ne.u64 %p0, %d0, 0;
setp.lt.u32 %p1, %r1, 4; and.pred %p0, %p0, %p1; @%p0 bra HOP;
setp.ne.u32 %p2, %r0, 3; @%p2 bra END;
ld.param.u64 %d2, [totals]; ld.param.u32 %r2, [step];
atom.global.add.u32 %r3, [%d2], %r1; atom.global.max.u32 %r3, [%d2+4], %r2;
END: ret;
}
"""


@functools.cache
def kernel(name, ptx=PTX):
    return link(Module(ptx), name)


def run(name, grid, block, params, pointers, **options):
    defaults = {"registers": 24, "dynamic_shared_bytes": 0, "factor": 1.0}
    code = kernel(name) if isinstance(name, str) else name
    return Run(code, grid=grid, block=block, params=params, pointers=pointers, **defaults | options)


def column(low, high, **fields):
    defaults = {"origin": 0, "unit": 1, "highest": 2**62 - 1, "levels": ((CERTAIN, low, high),)}
    return Column(**defaults | fields)


def table(element_bytes, *stretches, floats=False, short=0):
    parts = tuple(Stretch(records=records, columns=columns) for records, columns in stretches)
    size = sum(each.records * len(each.columns) for each in parts) * element_bytes - short
    return Table(
        address=0,
        size=size,
        element_bytes=element_bytes,
        floats=floats,
        written=False,
        stretches=parts,
    )


def uploads():
    """Tables of every kind. The first is of 64 nodes that point at one another, or at nothing."""
    links = column(0, 40, unit=16, pointers=True)
    shuffled = column(0, 0, origin=16, unit=16, highest=62, distinct=True, pointers=True)
    permuted = column(0, 0, origin=16, unit=16, highest=62, distinct=True)
    bins = ((CERTAIN // 3, -5, 2), (CERTAIN // 3, 7, 7), (CERTAIN, 100, 90_000))
    walk = column(0, 999, highest=50_000, follows=CERTAIN - CERTAIN // 8, steps=bins)
    runs = column(0, 99, highest=50_000, follows=CERTAIN, steps=bins, run=7)
    rising = column(-3, 3, origin=-700, unit=3, trend=2.37)
    widest = column(0, 2**61, origin=-(2**63), unit=7)
    signed = column(0, 2**31, origin=-(2**30))
    tables = [
        table(8, (32, (links, widest)), (32, (shuffled, rising))),
        table(4, (20, (walk, signed, links, signed)), (9, (walk, rising, links, signed))),
        table(4, (50, (walk, rising)), (7, (permuted, walk)), (43, (walk, runs)), short=4),
        table(4, (100, (signed,)), floats=True),
        table(8, (100, (widest,)), floats=True),
        table(2, (300, (rising,))),
        table(1, (300, (walk, rising, column(0, 1)))),
    ]
    nodes = np.array([[0, 5], [48, 0], [16, -1]], "<i8").tobytes().hex()
    kept = table(4, (3, (links, signed, signed, signed)))
    tables.append(kept.model_copy(update={"contents": nodes}))
    return [Upload(Place(1024 * n), each, seed=-3 + 2**40 * n) for n, each in enumerate(tables)]


def mixed_script():
    chase = run("chase", (500, 3, 1), (4, 1, 1), bytes(20), ((0, 0), (8, 8000)))
    ring = run("_Z4ringPji", (3, 1, 1), (96, 1, 1), struct.pack("<QI", 0, 5), ((0, 8192),))
    spaces = run("spaces", (2, 3, 1), (5, 3, 2), b"\x34\x12" + bytes(22), ((16, 10_240),))
    steps = (
        *uploads(),
        Upload(Place(4, "scale"), table(4, (15, (column(1, 1000),))), seed=9),
        Warm(256, 2048),
        replace(ring, factor=0.0),
        replace(ring, factor=2.5, repeats=2),
        replace(spaces, dynamic_shared_bytes=120),
        replace(chase, sample=BlockSample(1, 2, step_offset=16), factor=3.0),
        replace(chase, sample=BlockSample(2, 1, remainder=True, step_offset=16), factor=1 / 3),
        replace(chase, sample=BlockSample(1, 2, sleepers_offset=16), factor=2.0),
    )
    return Script(12_288, steps)


def runs_at_other_occupancies():
    """One whose kernel would take more registers than its original did, and one fewer."""
    loads = "".join(f"ld.volatile.global.u32 %r{n}, [%d0+{4 * n}];" for n in range(85))
    stores = "".join(f"st.volatile.global.u32 [%d0+{4 * n}], %r{84 - n};" for n in range(85))
    hungry = kernel(
        "hungry",
        ".entry hungry(.param .u64 data) { .reg .b32 %r<85>; .reg .b64 %d0;"
        f"ld.param.u64 %d0, [data]; {loads} {stores} ret; }}",
    )
    return (
        run(hungry, (1, 1, 1), (256, 1, 1), bytes(8), ((0, 0),), registers=60),
        run("chase", (1, 1, 1), (96, 1, 1), bytes(20), ((0, 0), (8, 2048)), registers=100),
    )


def emit_as_it_is(script, header=HEADER, capability=(9, 0)):
    """The files, with no compiler run and so no occupancy changed."""
    counts = {step.kernel.name: step.registers for step in script.steps if isinstance(step, Run)}
    newest = max(least_capability(at) for kernel in script.kernels for at in kernel.body)
    gpu = GPU.model_copy(update={"compute_capability": capability}) if newest > (7, 5) else GPU
    return emit(script, header, gpu, lambda _source: counts)


def showing_arena(script, source_name):
    """The files of a proxy that ends by writing its arena to arena.bin."""
    files = emit_as_it_is(replace(script, steps=(*script.steps, Warm(0, script.arena_bytes))))
    copy = "copy_to_host(warm, bytes);"
    save = 'FILE *out = fopen("arena.bin", "wb"); fwrite(bytes, 1, warm->size, out); fclose(out);'
    return files | {source_name: files[source_name].replace(copy, copy + save)}


def write_files(files, folder):
    for name, text in files.items():
        (folder / name).write_text(text)


def perform(script, engine=None):
    """Runs the script's own kernels on our emulator. Gives the arena, and each launch's line."""
    device = Device(GPU, engine)
    arena, lines = device.allocate(script.arena_bytes), []
    modules = {each: device.load(each.as_module()) for each in script.kernels}
    for step in script.steps:
        if isinstance(step, Upload):
            data = draw_table(step.table, step.seed, arena + step.pointer_shift)
            symbols = (module.symbols.get(step.place.symbol) for module in modules.values())
            starts = [each.address for each in symbols if each] if step.place.symbol else [arena]
            for start in starts:
                device.write(start + step.place.offset, data)
        elif isinstance(step, Run):
            program = modules[step.kernel].program(step.kernel.name)
            launch, weight = _launch(step, program, arena)
            for _ in range(step.repeats):
                device.launch(launch)
                lines.append((step.kernel.name, launch.blocks, weight, 1))
    return np.array(device.read(arena, script.arena_bytes)), lines


def _launch(step, program, arena):
    params, grid, weight = bytearray(step.params), step.grid, step.factor
    for offset, target in step.pointers:
        struct.pack_into("<Q", params, offset, arena + target)
    if sample := step.sample:
        shared_bytes = step.kernel.shared_bytes + step.dynamic_shared_bytes
        resident = blocks_per_sm(GPU, int(np.prod(step.block)), step.registers, shared_bytes)
        sampled = sample.on(step.total_blocks, Wave(GPU.sm.count, resident))
        grid, weight = (sampled.launched, 1, 1), weight * sampled.weight
        if sample.step_offset is not None:
            struct.pack_into("<I", params, sample.step_offset, sampled.step)
        if sample.sleepers_offset is not None:
            sleepers = sampled.launched - sampled.blocks
            struct.pack_into("<I", params, sample.sleepers_offset, sleepers)
    shape = grid, step.block, bytes(params), step.registers, step.dynamic_shared_bytes
    return Launch(program, *shape), weight


def thread_instructions(script):
    simulator = Simulator(GPU)
    perform(script, simulator)
    return [each.thread_instructions for each in simulator.launches]


def test_the_mixed_script_extrapolates_and_every_kernel_leaves_a_mark():
    arena, lines = perform(mixed_script())
    assert min(weight for _, _, weight, _ in lines) < 0
    assert all(arena[start : start + 8].any() for start in (8000, 8192, 10_240))
