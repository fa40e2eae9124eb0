"""Kernels are written as traces and read back."""

import tracemalloc

import numpy as np
import pytest

from synth.emulator.device import Device, Launch
from synth.emulator.memory import HEAP_START
from synth.external.accelsim.opcodes import binary_version
from synth.external.accelsim.registers import assign_registers
from synth.external.accelsim.writer import TraceWriter
from synth.ptx.meanings.addresses import LOCAL_WINDOW, SHARED_WINDOW
from tests.external.trace_reader import read_trace
from tests.proxy import test_emit_forms as forms
from tests.proxy import test_emit_scripts as scripts
from tests.proxy.test_emit_scripts import GPU

FRAME = """.version 7.0
.target sm_75
.address_size 64
.entry k(.param .u64 data) {{
.reg .pred p<4>; .reg .b16 h; .reg .b32 r<700>, t; .reg .b64 d<4>, a;
.shared .align 16 .b8 tile[512]; .local .align 16 .b8 stack[32];
ld.param.u64 a, [data]; mov.u32 t, %tid.x;
{body}
}}"""
ALL = 0xFFFF_FFFF

# Each takes two warps.
BARRIERS = {
    "halves of a warp come apart": """setp.lt.u32 p0, t, 16; @p0 bra OTHER;
        barrier.sync 0; bra END; OTHER: barrier.sync 0; END: add.u32 r0, t, 1;""",
    "the other lanes leave later": """setp.lt.u32 p0, t, 16; @p0 bra STAY;
        add.u32 r0, t, 1; ret; STAY: bar.sync 0; ret;""",
    "one is guarded off": "setp.gt.u32 p0, t, 99; @p0 bar.sync 0; bar.sync 0;",
    "a warp only arrives": """setp.lt.u32 p0, t, 32;
        @p0 bar.arrive 1, 64; @!p0 bar.sync 1, 64; @p0 bar.sync 2, 64; @!p0 bar.arrive 2, 64;""",
}
GENERIC = """cvta.shared.u64 d0, tile; cvta.local.u64 d1, stack;
    setp.lt.u32 p0, t, 8; selp.u64 d2, d0, a, p0; setp.ge.u32 p0, t, 24; selp.u64 d2, d1, d2, p0;
    ld.u64 d3, [d2+8];"""
VECTORS = """ld.global.v4.u32 {r0, r1, r2, r3}, [a]; add.u32 r4, r3, 1;
    ld.global.u32 r5, [a]; ld.global.u32 r6, [a]; ld.global.u32 r7, [a]; setp.ne.u32 p0, t, 1;
    @p0 st.global.v4.u32 [a], {r4, r5, r6, r7};"""


def launch(engine, body, grid=1, threads=32, data_bytes=1 << 16):
    device = Device(GPU, engine)
    params = device.allocate(data_bytes).to_bytes(8, "little")
    program = device.load(FRAME.format(body=body)).program("k")
    device.launch(Launch(program, (grid, 1, 1), (threads, 1, 1), params, 40, 100))
    return device


@pytest.fixture
def traced(tmp_path):
    def traced(body, **shape):
        launch(TraceWriter(tmp_path, GPU), body, **shape)
        return read_trace(tmp_path)[0]

    return traced


def accesses(kernel):
    return [line for line in kernel.lines if line.mode is not None]


@pytest.mark.parametrize(
    "script",
    [
        scripts.mixed_script(),
        forms.forms_script(forms.EVERY_FORM),
        forms.forms_script(forms.EVERY_FORM, forms.portable),
    ],
    ids=["mixed", "every form", "every substitute"],
)
def test_it_holds_the_instructions_that_the_simulator_counts(script, tmp_path):
    writer = TraceWriter(tmp_path, GPU)
    scripts.perform(script, writer)
    kernels, expected = read_trace(tmp_path), scripts.thread_instructions(script)
    assert [each.thread_instructions for each in kernels] == expected
    assert writer.thread_instructions == sum(expected)
    assert writer.warp_instructions == sum(len(each.lines) for each in kernels)


def test_the_header_has_what_sets_occupancy(traced):
    header = traced("ld.shared.u32 r0, [tile];", grid=3, threads=70).header
    assert (header["nregs"], header["shmem"]) == ("40", "612")
    assert (header["grid dim"], header["block dim"]) == ("(3,1,1)", "(70,1,1)")
    assert int(header["shmem base_addr"], 16) == SHARED_WINDOW
    assert int(header["local mem base_addr"], 16) == LOCAL_WINDOW


@pytest.mark.parametrize(
    ("capability", "version"), [((3, 5), 60), ((7, 2), 70), ((8, 0), 80), ((12, 0), 86)]
)
def test_the_binary_version_is_one_that_accelsim_knows(capability, version):
    assert binary_version(GPU.model_copy(update={"compute_capability": capability})) == version


@pytest.mark.parametrize(
    ("mask", "offsets", "mode"),
    [
        (ALL, 4 * np.arange(32), 1),
        (ALL, np.zeros(32), 1),
        (0x00FF_FF00, 4096 - 12 * np.arange(32), 1),
        (1 << 31, 4 * np.arange(32), 1),
        (0x5555_5555, 4 * np.arange(32), 2),
        (ALL, 4 * np.minimum(np.arange(32), 30), 2),
        (0xF0F3_1FF1, 4 * np.random.default_rng(1).integers(1 << 30, size=32), 2),
        (3, np.arange(32) % 2 << 32, 2),
        (0, 4 * np.arange(32), 0),
    ],
)
def test_addresses_come_back_from_their_shortest_valid_form(traced, mask, offsets, mode):
    offsets = offsets.astype(int).tolist()
    picks = (f"setp.eq.u32 p0, t, {n}; @p0 add.u64 d0, a, {at};" for n, at in enumerate(offsets))
    body = f"""{"".join(picks)} shr.u32 r0, {mask}, t; and.b32 r0, r0, 1; setp.ne.u32 p1, r0, 0;
        @p1 ld.global.u32 r1, [d0];"""
    (line,) = accesses(traced(body, data_bytes=5 << 30))
    assert (line.mask, line.mode) == (mask, mode)
    assert line.addresses == {n: HEAP_START + at for n, at in enumerate(offsets) if mask >> n & 1}


def test_opcodes_name_the_space_and_the_width(traced):
    kernel = traced("""ld.global.s8 h, [a]; st.global.u16 [a], h; ld.global.cg.v2.u32 {r0, r1}, [a];
        st.shared.v2.u64 [tile], {a, a}; ld.local.u32 r0, [stack]; red.global.add.u64 [a], a;""")
    assert [line.opcode for line in accesses(kernel)] == [
        *("LDG.E.U8", "STG.E.U16", "LDG.E.64.STRONG.GPU", "STS.128", "LDL", "ATOMG.E.64")
    ]


def test_a_generic_load_goes_to_each_lanes_own_space(traced):
    assert [
        (at.opcode, at.mask, *set(at.addresses.values())) for at in accesses(traced(GENERIC))
    ] == [
        ("LDS.64", 0x0000_00FF, SHARED_WINDOW + 8),
        ("LDG.E.64", 0x00FF_FF00, HEAP_START + 8),
        ("LDL.64", 0xFF00_0000, LOCAL_WINDOW + 8),
    ]


@pytest.mark.parametrize("body", BARRIERS.values(), ids=BARRIERS)
def test_each_warp_waits_at_a_barrier_once(traced, body):
    (warps,) = traced(body, threads=64).blocks.values()
    waits = [sum(line.name == "BAR" for line in warp) for warp in warps]
    assert waits == ([1, 0] if "ret;" in body else [1, 1])


def test_dependences_outlast_one_destination_and_four_sources(traced):
    base, _, vector, add, *loads, guard, wait, store, _ = traced(VECTORS).lines
    assert add.sources == vector.destinations
    assert (wait.name, wait.mask, store.name) == ("NOP", 0, "STG")
    needed = [line.destinations[0] for line in (base, add, *loads, guard)]
    assert sorted(wait.sources + store.sources) == sorted(set(needed))


def test_a_long_loop_reuses_registers_but_not_those_that_it_carries():
    chain = "".join(f"add.u32 r{n + 1}, r{n}, 1;" for n in range(600))
    body = f"AGAIN: add.u32 r0, t, 1; {chain} setp.eq.u32 p0, r600, 0; @p0 bra AGAIN;"
    _, carried, *loop = assign_registers(scripts.kernel("k", FRAME.format(body=body)))[:-1]
    written = [each.destination for each in loop[:-1]]
    assert [each.sources for each in loop] == [[each] for each in (carried.destination, *written)]
    assert carried.destination not in written and max(written) == 254


def test_more_live_values_than_registers_lose_no_dependence():
    loads = "".join(f"ld.global.u32 r{n}, [a];" for n in range(300))
    stores = "".join(f"st.global.u32 [a], r{n};" for n in range(300))
    operands = assign_registers(scripts.kernel("k", FRAME.format(body=loads + stores)))[2:-1]
    for load, store in zip(operands[:300], operands[300:], strict=True):
        assert load.destination in store.sources and load.destination < 255


def test_copies_come_before_their_launch_and_none_ends_the_list(tmp_path):
    device = Device(GPU, TraceWriter(tmp_path, GPU))
    start, program = device.allocate(4096), device.load(FRAME.format(body="")).program("k")
    for _ in range(2):
        device.write(start, bytes(64))
        device.launch(Launch(program, (1, 1, 1), (1, 1, 1), bytes(8), 8))
        device.read(start + 256, 32)
    upload, download = "MemcpyHtoD,0x00000000c0000000,64", "MemcpyHtoD,0x00000000c0000100,32"
    assert (tmp_path / "kernelslist.g").read_text().split() == [
        *(upload, "kernel-1.traceg", download, upload, "kernel-2.traceg")
    ]


def test_blocks_that_end_out_of_order_are_written_in_order_and_whole(traced):
    # Block 0 is the longest by far, and the branch on an atomic makes the others run beside it.
    kernel = traced(
        """mov.u32 r0, %ctaid.x; setp.eq.u32 p0, r0, 0; selp.u32 r1, 20000, 3, p0;
        mad.wide.u32 d0, r0, 4, a;
        AGAIN: atom.global.add.u32 r2, [d0], 1; add.u32 r2, r2, 1;
        setp.lt.u32 p0, r2, r1; @p0 bra AGAIN;""",
        grid=600,
        threads=1,
    )
    for (block, _, _), (warp,) in kernel.blocks.items():
        touched = [line.addresses for line in warp if line.name == "ATOMG"]
        assert touched == [{0: HEAP_START + 4 * block}] * (3 if block else 20_000)


def test_ten_times_the_blocks_take_no_more_memory(tmp_path):
    body = "AGAIN: add.u32 r0, t, r0; sub.u32 t, t, 1; setp.gt.s32 p0, t, -50; @p0 bra AGAIN;"
    peaks = []
    for blocks in (1, 1000, 10_000):
        tracemalloc.start()
        launch(TraceWriter(tmp_path, GPU), body, grid=blocks)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1] < (tmp_path / "kernel-1.traceg").stat().st_size / 4
    (tmp_path / "kernel-1.traceg").unlink()
