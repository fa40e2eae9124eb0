"""What the simulator reports, and how it ends."""

import threading

import pytest

from synth.errors import DeadlockError, KernelFault
from synth.timing import assistant, clock

# Each thread makes its own number of scattered reads and writes, with a barrier before and after.
MIXED = """
    and.b32 %trip, %global, 15; mov.u32 %r1, %global; bar.sync 0;
    LOOP:
    mad.lo.u32 %r1, %r1, 1664525, 1013904223; shr.u32 %r2, %r1, 12;
    mad.wide.u32 %d1, %r2, 4, %buffer; ld.global.u32 %r3, [%d1]; st.global.u32 [%d1+4], %r3;
    sub.s32 %trip, %trip, 1; setp.gt.s32 %p1, %trip, 0; @%p1 bra LOOP;
    bar.sync 0; red.global.add.u32 [%buffer+8000000], 1;
"""
LONG_LOOP = """
    mov.u32 %trip, 0;
    LOOP: bar.sync 0; add.u32 %trip, %trip, 1; setp.lt.u32 %p1, %trip, 3000; @%p1 bra LOOP;
    mad.wide.u32 %d1, %global, 4, %buffer; st.global.u32 [%d1], %trip;
"""
SMALLEST_QUEUES = {
    "l1.outstanding_misses": 1,
    "l1.merged_misses": 1,
    "l1.miss_queue": 2,
    "l1.latency": 1,
    "l1.unified_bytes": 65_536 + 512,
    "interconnect.buffer_packets": 1,
    "l2.size": 24 * 128,
    "l2.ways": 1,
    "l2.queue": 1,
    "l2.outstanding_misses": 1,
    "l2.merged_misses": 1,
    "dram.queue": 1,
    "dram.return_queue": 1,
    "dram.latency": 1,
}


def test_two_runs_agree_exactly(bench_with):
    first, second = (bench_with().run(MIXED, blocks=40, threads=96) for _ in range(2))
    assert first == second


def test_two_threads_agree_exactly_with_one(bench_with, monkeypatch):
    stretches = []
    monkeypatch.setattr(
        clock, "assist", lambda address, assist=clock.assist: stretches.append(assist(address))
    )
    one, two = (
        [bench.run(MIXED, blocks=240, threads=128) for _ in range(3)]
        for bench in (bench_with(threads=1), bench_with(threads=2))
    )
    assert stretches
    assert one == two


@pytest.fixture
def failing_start(monkeypatch):
    """Every stretch but the first wants a second thread, whose start raises the given error."""

    def fail_with(error):
        def start(_thread):
            raise error

        monkeypatch.setattr(assistant, "_WORTH_A_THREAD", 0)
        monkeypatch.setattr(assistant, "_WORTH_A_WINDOW", 0)
        monkeypatch.setattr(threading.Thread, "start", start)

    return fail_with


def test_one_thread_does_the_work_if_the_system_refuses_another(bench_with, failing_start):
    one, two = bench_with(threads=1), bench_with(threads=2)
    failing_start(RuntimeError("can't start new thread"))
    assert [two.run(MIXED) for _ in range(2)] == [one.run(MIXED) for _ in range(2)]


def test_ctrl_c_as_the_second_thread_starts_is_not_turned_into_an_error(bench_with, failing_start):
    bench = bench_with(threads=2)
    failing_start(KeyboardInterrupt)
    bench.run(MIXED)
    with pytest.raises(KeyboardInterrupt):
        bench.run(MIXED)


def test_a_long_wait_for_few_instructions_can_be_interrupted(bench_with):
    reports = []
    bench = bench_with({"dram.latency": 1}, progress=reports.append)
    timing = bench.run("ld.global.cg.u32 %r1, [%buffer];" * 200)
    assert len(reports) > timing.cycles / 5000 > 5


@pytest.mark.parametrize(
    "changes",
    [
        {},
        SMALLEST_QUEUES,
        {"sm.count": 1, "sm.sub_cores": 1, "sm.max_threads": 2048, "dram.channels": 1},
        {"sm.count": 256, "sm.sub_cores": 8, "dram.channels": 64, "sm.scheduler": "gto"},
        {"l2.latency": 1000, "dram.latency": 1000, "dram.clock_mhz": 100.0},
        {"l2.latency": 1, "l2.clock_mhz": 9000.0, "interconnect.clock_mhz": 50.0},
        {"sm.sub_cores": 3, "dram.channels": 5, "l2.slice_index": "ipoly", "l2.size": 2_000_000},
        {"l1.global_writes": "evict", "l1.replacement": "fifo", "dram.scheduler": "fifo"},
        {"l1.caches_global": False, "l2.slice_index": "xor", "dram.bank_index": "ipoly"},
    ],
    ids=[
        "stock",
        "smallest queues",
        "one of each",
        "largest",
        "slow",
        "clocks",
        "odd",
        "policies",
        "hashes",
    ],
)
def test_on_any_machine_every_thread_runs_and_every_cycle_has_a_cause(bench_with, changes):
    bench = bench_with(changes)
    timing = bench.run(MIXED, blocks=40, threads=96)
    assert bench.word(2_000_000) == 40 * 96
    schedulers = bench.gpu.sm.count * bench.gpu.sm.sub_cores
    assert timing.warp_instructions + sum(timing.stalls.values()) == timing.cycles * schedulers
    assert min(timing.stalls.values()) >= 0


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("ld.global.cg.u32 %r1, [%buffer];", "memory"),
        ("sqrt.approx.f32 %f1, %f1;", "dependency"),
    ],
)
def test_a_stall_is_put_down_to_what_the_warp_awaited(bench, statement, cause):
    timing = bench.run(statement * 50)
    assert timing.stalls[cause] > 0.9 * timing.cycles


def test_lanes_that_a_guard_turns_off_are_active_but_not_counted(bench):
    timing = bench.run("setp.lt.u32 %p1, %thread, 3; @%p1 add.u32 %r1, %r1, 1;", threads=8)
    assert timing.executed.tolist() == [8] * 6 + [3, 8]
    assert (timing.thread_instructions, timing.warp_instructions) == (59, 8)
    assert timing.simt_efficiency == 8 / 32


def test_blocks_too_long_to_trace_at_once_take_turns_and_report_progress(bench_with):
    reports = []
    bench = bench_with(progress=reports.append)
    timing = bench.run(LONG_LOOP, blocks=130, threads=64)
    assert [bench.word(index) for index in (0, 64, 130 * 64 - 1)] == [3000] * 3
    assert len(reports) > 2
    assert sum(reports) == timing.thread_instructions


def test_a_spinning_block_sees_a_later_blocks_flag(bench):
    body = f"""
        setp.eq.u32 %p1, %r14, 0; @%p1 bra SPIN;
        {"div.rn.f64 %fd1, %fd1, %fd1;" * 10} atom.global.exch.b32 %r1, [%buffer], 1; ret;
        SPIN: atom.global.add.u32 %r1, [%buffer], 0; setp.eq.u32 %p2, %r1, 0; @%p2 bra SPIN;
    """
    assert bench.run(body, blocks=2, threads=1).cycles > 3000


@pytest.mark.parametrize("backoff", ["", "add.u32 %r2, %r2, 1; st.shared.u32 [tile+4], %r2;"])
def test_old_warps_that_spin_do_not_starve_the_young_one_that_they_await(bench_with, backoff):
    body = f"""
        setp.lt.u32 %p1, %thread, 992; @%p1 bra SPIN;
        mov.u32 %trip, 200;
        WORK: st.shared.u32 [tile+8], %trip;
        sub.s32 %trip, %trip, 1; setp.gt.s32 %p1, %trip, 0; @%p1 bra WORK;
        st.volatile.shared.u32 [tile], 7; ret;
        SPIN: {backoff} ld.volatile.shared.u32 %r1, [tile]; setp.eq.u32 %p2, %r1, 0; @%p2 bra SPIN;
        st.global.u32 [%buffer], %r1;
    """
    changes = {"sm.scheduler": "gto", "sm.sub_cores": 1}
    bench, fresh = bench_with(changes), bench_with(changes)
    bench.run(body, threads=1024)
    assert bench.word(0) == 7
    contended = "sqrt.approx.f32 %f1, %f1; add.u32 %r1, %r1, 1;" * 20
    assert bench.run(contended, threads=1024) == fresh.run(contended, threads=1024)


def test_lanes_of_one_generic_access_may_be_in_different_spaces(bench):
    bench.run("""
        cvta.local.u64 %d1, stack; cvta.shared.u64 %d2, tile;
        setp.eq.u32 %p1, %thread, 0; selp.b64 %d1, %d1, %d2, %p1; selp.b32 %r1, 7, 9, %p1;
        st.u32 [%d1], %r1; ld.u32 %r2, [%d1];
        mad.wide.u32 %d3, %thread, 4, %buffer; st.global.u32 [%d3], %r2;
    """)
    assert [bench.word(index) for index in (0, 1, 31)] == [7, 9, 9]


def test_a_stray_load_far_below_local_memory_is_timed_like_any_other(bench_with):
    bench = bench_with({"sm.count": 256, "sm.max_threads": 2048})
    assert bench.run("ld.local.u32 %r1, [stack+-900000];").dram_reads == 4


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (
            LONG_LOOP + "setp.eq.u32 %p1, %r14, 2; @%p1 st.global.u32 [%buffer+900000000], 1;",
            KernelFault,
            r"probe.*block \(2, 0, 0\).*out of bounds",
        ),
        ("bar.sync 1, 96;", DeadlockError, "probe.*barrier"),
        ("FOREVER: bra FOREVER;", DeadlockError, "probe.*loops for ever"),
    ],
    ids=["fault", "barrier", "loop"],
)
def test_a_broken_kernel_is_named_and_the_next_one_runs(bench_with, body, error, message):
    bench = bench_with()
    with pytest.raises(error, match=message):
        bench.run(body, blocks=3, threads=64)
    assert bench.run(MIXED) == bench_with().run(MIXED)
