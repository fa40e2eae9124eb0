"""Latencies, issue rates and occupancy, against the machine's parameters."""

import pytest

# From issue, an instruction takes three cycles to reach its unit and two to be written back.
PIPELINE_CYCLES = 5
SHARED_ADDRESS = "mov.u32 %r0, tile; mad.lo.u32 %r0, %thread, {stride}, %r0;"


def independent(statement):
    return "".join(statement.format(n) for n in range(1, 9))


@pytest.mark.parametrize(
    ("statement", "latency"),
    [
        ("xor.b32 %r1, %r1, 1;", 1),
        ("add.s32 %r1, %r1, 1;", 4),
        ("fma.rn.f32 %f1, %f1, %f1, %f1;", 4),
        ("div.rn.f32 %f1, %f1, %f1;", 39),
        ("sqrt.approx.f32 %f1, %f1;", 21),
        ("add.f64 %fd1, %fd1, %fd1;", 64),
        ("div.rn.f64 %fd1, %fd1, %fd1;", 330),
    ],
)
def test_a_dependent_chain_pays_the_units_latency(bench, statement, latency):
    assert bench.cycles_each(statement) == latency + PIPELINE_CYCLES


def test_latencies_come_from_the_description(bench_with):
    slow = bench_with({"units.integer.add.latency": 17})
    assert slow.cycles_each("add.s32 %r1, %r1, 1;") == 17 + PIPELINE_CYCLES


@pytest.mark.parametrize("scheduler", ["lrr", "gto"])
@pytest.mark.parametrize(
    ("statement", "interval"),
    [
        ("xor.b32 %r{0}, %r{0}, 1;", 1),
        ("add.f32 %f{0}, %f{0}, %f{0};", 2),
        ("add.f32 %f{0}, %f{0}, %f{0}; add.s32 %r{0}, %r{0}, 1;", 2),
        ("sqrt.approx.f32 %f{0}, %f{0};", 8),
    ],
)
def test_a_full_sm_issues_at_the_units_interval(bench_with, scheduler, statement, interval):
    bench = bench_with({"sm.scheduler": scheduler})
    warps_per_sub_core = 8
    cycles = bench.cycles_each(independent(statement), threads=1024) / 8
    assert cycles == pytest.approx(warps_per_sub_core * interval, rel=0.03)


def test_greedy_scheduling_finishes_old_warps_first(bench_with):
    body = independent("xor.b32 %r{0}, %r{0}, 1;") * 32
    lrr, gto = (bench_with({"sm.scheduler": s}).run(body, threads=1024) for s in ("lrr", "gto"))
    assert lrr.occupancy > 0.95
    assert gto.occupancy < 0.7


@pytest.mark.parametrize(("stride", "passes"), [(0, 1), (4, 1), (8, 2), (128, 32)])
def test_shared_memory_takes_a_cycle_for_each_bank_conflict(bench, stride, passes):
    cycles = bench.cycles_each("ld.shared.u32 %r1, [%r0];", SHARED_ADDRESS.format(stride=stride))
    assert cycles == bench.gpu.sm.shared_latency + 4 + passes


def test_a_barrier_holds_the_block_for_its_slowest_warp(bench):
    work = "sqrt.approx.f32 %f1, %f1;" * 16
    phases = f"""
        setp.lt.u32 %p1, %thread, 32;
        @%p1 bra FIRST; {work} FIRST: {{}}
        @!%p1 bra SECOND; {work} SECOND:
    """
    apart = bench.run(phases.format(""), threads=64)
    together = bench.run(phases.format("bar.sync 0;"), threads=64)
    assert together.cycles - apart.cycles == pytest.approx(15 * 26, abs=26)
    assert together.stalls["barrier"] > 14 * 26


def test_a_barrier_does_not_await_a_warp_that_has_left(bench):
    body = """
        setp.lt.u32 %p1, %thread, 32; @%p1 bra STAY;
        div.rn.f64 %fd1, %fd1, %fd1; div.rn.f64 %fd1, %fd1, %fd1; ret;
        STAY: bar.sync 0; st.global.u32 [%buffer], 7;
    """
    assert bench.run(body, threads=64).stalls["barrier"] > 300
    assert bench.word(0) == 7


def test_a_warp_that_only_arrives_does_not_wait(bench):
    body = """
        setp.lt.u32 %p1, %thread, 32; @%p1 bra PRODUCE;
        div.rn.f64 %fd1, %fd1, %fd1; div.rn.f64 %fd1, %fd1, %fd1; bar.sync 1, 64; ret;
        PRODUCE: bar.arrive 1, 64; div.rn.f64 %fd1, %fd1, %fd1; div.rn.f64 %fd1, %fd1, %fd1;
    """
    assert bench.run(body, threads=64).cycles < 2.2 * 335


@pytest.mark.parametrize(("registers", "waves"), [(64, 1), (128, 2), (255, 4)])
def test_registers_limit_the_resident_blocks(bench, registers, waves):
    chain = "add.f32 %f1, %f1, %f1; mov.f32 %f1, %f1;" + "div.rn.f32 %f1, %f1, %f1;" * 40
    one = bench.run(chain, threads=256)
    timing = bench.run(chain, blocks=4 * bench.gpu.sm.count, threads=256, registers=registers)
    assert timing.cycles == pytest.approx(waves * one.cycles, rel=0.05)
    assert timing.occupancy == pytest.approx(1 / waves, rel=0.05)


@pytest.mark.parametrize(("banks", "interval"), [(4, 2), (16, 1)])
def test_a_register_bank_moves_two_operands_a_cycle(bench_with, banks, interval):
    bench = bench_with({"sm.register_banks": banks})
    logic = independent("lop3.b32 %r{0}, %r9, %r10, %r11, 0x96;")
    cycles = bench.cycles_each(logic, threads=1024) / 8
    assert cycles == pytest.approx(8 * interval, rel=0.1)
