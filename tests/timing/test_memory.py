"""The caches, the interconnect and DRAM, against the machine's parameters."""

from collections import Counter

import numba
import pytest

from synth.gpus import load_gpu
from synth.timing.address_map import address_map, slice_and_set

MIB = 1 << 20
READ = "ld.global.u32 %r{0}, [%d1+{1}];"
WRITE = "st.global.u32 [%d1+{1}], {0};"


@numba.njit
def slice_and_set_of(places, line):
    return slice_and_set(places, line)


def strided(stride):
    return f"mad.wide.u32 %d1, %global, {stride}, %buffer;"


def chase(step, operation="ld.global.u64"):
    return f"{operation} %d2, [%d1]; add.s64 %d1, %d1, %d2; add.s64 %d1, %d1, {step};"


def sweep(bench, statement, size):
    """A full machine passes once over the buffer's first `size` bytes."""
    accesses = "".join(statement.format(n + 1, n * size // 8) for n in range(8))
    return bench.run(strided(4) + accesses, blocks=size // (8 * 4 * 256), threads=256)


def test_each_level_adds_its_latency(bench):
    gpu, start = bench.gpu, {"before": strided(0), "threads": 1}
    additions = 2 * (gpu.units.integer.add.latency + 5)
    bench.device.write(bench.buffer, bytes(8))
    in_l1 = bench.cycles_each(chase(0), **start) - additions
    in_l2 = bench.cycles_each(chase(0, "ld.global.cg.u64"), **start) - additions
    in_dram = bench.run(strided(0) + chase(4096) * 64, threads=1).cycles / 64 - additions
    assert in_l1 == gpu.l1.latency + 4
    assert in_l2 == pytest.approx(gpu.l2.latency, abs=15)
    row_cycles = gpu.dram.timing.rp + gpu.dram.timing.rcd + gpu.dram.timing.cl
    fixed = in_l2 + gpu.l1.latency + gpu.dram.latency
    assert fixed < in_dram < fixed + row_cycles * gpu.sm.clock_mhz / gpu.dram.clock_mhz + 5


@pytest.mark.parametrize(("stride", "sectors"), [(0, 1), (4, 4), (8, 8), (128, 32)])
def test_a_request_costs_one_access_for_each_sector(bench, stride, sectors):
    timing = bench.run(strided(stride) + READ.format(1, 0) + READ.format(2, 0))
    assert (timing.l1_accesses, timing.l1_misses) == (2 * sectors, sectors)
    assert timing.l2_accesses == timing.l2_misses == timing.dram_reads == sectors


def test_local_memory_interleaves_the_threads(bench):
    assert bench.run("st.local.u32 [stack+8], 1;").l1_accesses == 4


def test_a_generic_address_is_timed_by_where_it_points(bench):
    shared = bench.run("cvta.shared.u64 %d1, tile; ld.u32 %r1, [%d1];")
    assert (shared.l1_accesses, bench.run("ld.u32 %r1, [%buffer];").l1_accesses) == (0, 1)


def test_atomics_on_one_address_go_to_l2_one_by_one(bench):
    add = "atom.global.add.u32 %r1, [%d1], 1;"
    apart, together = bench.run(strided(4) + add), bench.run(strided(0) + add)
    assert (apart.l2_accesses, together.l2_accesses, together.l1_accesses) == (4, 32, 0)


@pytest.mark.parametrize("clock_mhz", [1750.0, 3500.5])
def test_streaming_reads_approach_drams_bandwidth(bench_with, clock_mhz):
    bench = bench_with({"dram.clock_mhz": clock_mhz})
    dram = bench.gpu.dram
    peak = dram.channels * dram.bus_bytes * dram.transfers_per_clock * clock_mhz
    timing = sweep(bench, READ, 8 * MIB)
    assert timing.dram_reads * 32 == 8 * MIB
    assert 0.8 < 8 * MIB / timing.cycles * bench.gpu.sm.clock_mhz / peak <= 1


def test_l2_serves_at_most_a_sector_a_slice_a_cycle(bench):
    sweep(bench, READ, 2 * MIB)
    timing = sweep(bench, READ, 2 * MIB)
    assert timing.l2_misses == 0
    assert 0.4 < timing.l2_accesses / timing.cycles / bench.gpu.l2_slices <= 1


def test_outstanding_misses_bound_the_bandwidth(bench_with):
    bench = bench_with({"l1.outstanding_misses": 4})
    timing = sweep(bench, READ, MIB // 4)
    in_flight = 4 * bench.gpu.sm.count
    assert timing.cycles > timing.l1_misses / in_flight * bench.gpu.l2.latency


@pytest.mark.parametrize("l2_size", [3 * MIB, 2 * MIB, 9 * MIB // 4])
def test_l2_keeps_between_launches_only_what_fits(bench_with, l2_size):
    bench = bench_with({"l2.size": l2_size})
    small = [sweep(bench, READ, MIB) for _ in range(2)][-1]
    large = [sweep(bench, READ, 8 * MIB) for _ in range(2)][-1]
    assert (small.l1_misses, small.l2_misses) == (MIB // 32, 0)
    assert large.l2_misses == large.l2_accesses


def test_host_copies_fill_l2_and_device_fills_do_not(bench):
    bench.device.fill(bench.buffer, 0, MIB)
    bench.device.write(bench.buffer + 32, bytes(MIB // 2 - 32))
    bench.device.read(bench.buffer + MIB // 2, MIB // 4 + 32)
    assert sweep(bench, READ, MIB).l2_misses == MIB // 4 // 32


def test_writes_reach_dram_only_when_they_are_evicted(bench):
    assert sweep(bench, WRITE, MIB).dram_writes == 0
    timing = sweep(bench, WRITE, 8 * MIB)
    assert timing.dram_reads == 0
    assert timing.dram_writes * 32 == pytest.approx(8 * MIB - bench.gpu.l2.size, rel=0.1)


@pytest.mark.parametrize(("stride", "fetched"), [(4, 0), (8, 8)])
def test_a_read_fetches_a_sector_that_was_only_partly_written(bench, stride, fetched):
    bench.run(strided(stride) + WRITE.format(1, 0))
    assert bench.run(strided(stride) + READ.format(1, 0)).dram_reads == fetched


def test_reads_that_open_a_row_each_are_slower(bench_with):
    near, far = (
        bench_with().run(strided(stride) + READ.format(1, 0), blocks=30, threads=256)
        for stride in (32, 8192)
    )
    assert near.dram_reads == far.dram_reads
    assert far.dram_activations > 10 * near.dram_activations
    assert far.cycles > 2 * near.cycles


@pytest.mark.parametrize(("stride", "cycles"), [(32, 8), (128, 32)])
def test_an_l1_bank_serves_one_sector_a_cycle(bench, stride, cycles):
    start = f"and.b32 %global, %global, 31; {strided(stride)}"
    sweep(bench, READ, MIB)
    each = bench.cycles_each(READ.format(1, 0), start, threads=1024) / 32
    assert each == pytest.approx(cycles, rel=0.02)


@pytest.mark.parametrize(("set_index", "misses"), [("ipoly", 0), ("linear", 64)])
def test_hashing_spreads_a_stride_that_would_fill_one_l2_set(bench_with, set_index, misses):
    bench = bench_with({"l2.set_index": set_index})
    one_way = bench.gpu.l2.size // bench.gpu.l2.ways
    body = strided(one_way) + READ.format(1, 0)
    assert [bench.run(body, threads=64).l2_misses for _ in range(2)] == [64, misses]


@pytest.mark.parametrize("part", ["interconnect", "l2"])
def test_a_slow_clock_bounds_l2s_bandwidth(bench_with, part):
    bench = bench_with({f"{part}.clock_mhz": 1365 / 8})
    sweep(bench, READ, MIB)
    timing = sweep(bench, READ, MIB)
    peak = bench.gpu.l2_slices / 8
    assert 0.4 < timing.l2_accesses / timing.cycles / peak <= 1


@pytest.mark.parametrize(("slice_index", "slices"), [("linear", 1), ("xor", 16), ("ipoly", 32)])
def test_hashing_spreads_a_stride_that_would_use_one_slice(slice_index, slices):
    gpu = load_gpu("rtx3070").changed({"l2.slice_index": slice_index})
    places = address_map(gpu)[()]
    stride = gpu.dram.channels * gpu.dram.interleave_bytes // 128
    assert len({slice_and_set_of(places, n * stride)[0] for n in range(1024)}) == slices


@pytest.mark.parametrize("name", ["rtx2060", "rtx3070", "qv100"])
def test_consecutive_lines_fill_every_set_of_l2_evenly(name):
    gpu = load_gpu(name)
    places, lines = address_map(gpu)[()], gpu.l2.size // 128
    uses = Counter(slice_and_set_of(places, line) for line in range(lines))
    assert set(uses.values()) == {gpu.l2.ways}


@pytest.mark.parametrize(("replacement", "extra_misses"), [("lru", 0), ("fifo", 2)])
def test_only_lru_keeps_a_line_that_is_in_constant_use(bench_with, replacement, extra_misses):
    four_ways = {"l1.unified_bytes": 65_536 + 2048, "l1.shared_carveouts": [65_536]}
    bench = bench_with({"l1.replacement": replacement, **four_ways})
    hot = "ld.global.u32 %r1, [%buffer];"
    body = strided(0) + hot + (chase(512) + hot) * 10
    assert bench.run(body, threads=1).l1_misses == 10 + extra_misses


@pytest.mark.parametrize(
    ("changes", "reads_from_l2"),
    [
        ({}, 1),
        ({"l1.global_writes": "no_allocate"}, 2),
        ({"l1.global_writes": "evict"}, 3),
        ({"l1.caches_global": False}, 3),
    ],
)
def test_the_write_policy_decides_what_l1_holds_after_a_write(bench_with, changes, reads_from_l2):
    def write_and_read(offset):
        return WRITE.format("%r1", offset) + READ.format(1, offset)

    body = strided(4) + READ.format(1, 0) + write_and_read(0) + write_and_read(4096)
    assert bench_with(changes).run(body, threads=8).l2_accesses == 2 + reads_from_l2


def test_dram_in_order_opens_more_rows(bench_with):
    first_ready, in_order = (
        sweep(bench_with({"dram.scheduler": each}), READ, 2 * MIB) for each in ("frfcfs", "fifo")
    )
    assert in_order.dram_activations > 1.5 * first_ready.dram_activations


def test_recency_survives_when_a_caches_count_of_uses_is_halved(bench_with):
    def run(uses):
        bench = bench_with()
        bench.simulator._hardware.memory._slices["cache"]["uses"] = uses
        return [sweep(bench, READ, size).l2_misses for size in (2 * MIB, MIB, 4 * MIB, MIB)]

    assert run(2**28 - 3000) == pytest.approx(run(0), rel=0.01)
