import pytest

from synth.errors import LogError
from synth.external.log import read_log
from tests.external.logs import BANNER, EXIT, OPTIONS, Launch, dump, log_text

TWO = [Launch(), Launch("other", 300, 12800, 5, (10, 9), (8, 7), (1, 0, 2), 11)]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "run.log").write_bytes(text.encode(errors="surrogateescape"))
        return read_log(tmp_path / "run.log", **options)

    return read


def test_each_launch_has_its_own_share_of_the_running_totals(read):
    log = read(log_text(TWO))
    second = log.launches[1]
    assert (second.kernel, second.blocks, second.thread_instructions) == ("other", 5, 12800)
    assert (second.cycles, second.cycles_with_launch_latency) == (300, 5300)
    assert (second.warp_instructions, second.simt_efficiency) == (400, 0.875)
    assert (second.l1_accesses, second.l1_misses) == (10, 9)
    assert (second.l2_accesses, second.l2_misses) == (8, 7)
    assert (second.dram_reads, second.dram_writes, second.dram_activations) == (2, 0, 4)
    assert second.stalls == {"idle": 7, "scoreboard": 11, "pipeline": 5}
    assert second.occupancy is None
    assert (log.cycles, log.ipc) == (1300, 19200 / 1300)
    assert (log.simulator, log.registers) == ("GPGPU-Sim 4.2.0", {"_Z1kPf": 21})
    assert log.options["-gpgpu_n_clusters"] == "30"


def test_latency_and_burst_size_come_from_the_logs_own_options(read):
    changes = {"gpgpu_kernel_launch_latency": 70, "gpgpu_TB_launch_latency": 3}
    second = read(log_text(TWO, gpgpu_dram_buswidth=4, **changes)).launches[1]
    assert (second.cycles, second.cycles_with_launch_latency) == (300, 385)
    assert second.dram_reads == 4


def test_a_counter_that_wraps_is_undone(read):
    stalls = [2_000_000_000, 1_900_000_000, 4_000_000_000, 5]
    log = read(log_text([Launch(scoreboard=each) for each in stalls]))
    assert [each.stalls["scoreboard"] for each in log.launches] == stalls


def test_the_programs_output_may_land_inside_the_simulators(read):
    text = log_text(TWO)
    noisy = (
        text.replace("kernel_name", "step 3...kernel_name")
        .replace("gpu_tot_sim_insn", "\udcff\x00 50% gpu_tot_sim_insn")
        .replace("\tW7:", " W is 4\nGPGPU-Sim PTX: cudaLaunch\n\tW7:")
        .replace("gpgpu_n_tot_w", "-gpgpu_n_clusters 1 # usage\ngpgpu_n_tot_w")
    )
    assert read(noisy) == read(text)


def test_an_option_that_a_child_process_broke_is_mended(read):
    child = f"{'5a' * 16}  /bin/app\nExtracting PTX file and ptxas options    1: app.1.sm_75.ptx\n"
    text = log_text(TWO)
    assert read(text.replace(" 5000 #", f" 50{child}00 #")) == read(text)


def test_launches_that_overlap_are_one(read):
    (both,) = read(log_text([Launch("a b")])).launches
    assert (both.kernels, both.cycles) == (("a", "b"), 1000)


def test_a_trace_driven_log_is_read(read):
    log = read(log_text(TWO, trace="traces/kernelslist.g"))
    assert (log.simulator, log.trace_driven, log.cycles) == ("Accel-Sim", True, 1300)


def test_no_prefix_of_a_log_is_taken_for_the_whole(read):
    text = log_text(TWO)
    for end in range(0, len(text) - 2, 13):
        with pytest.raises(LogError):
            read(text[:end])


STOPPED = "GPGPU-Sim: ** break due to reaching the maximum cycles (or instructions) **\n"
PUSHED = "GPGPU-Sim PTX: pushing kernel 'k' to stream 0\n"
DEADLOCK = "GPGPU-Sim uArch: ERROR ** deadlock detected: last writeback core 3\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("PASSED\n", "not a log"),
        (log_text(TWO).removesuffix(EXIT), "cut short after 2 whole launches: .* killed"),
        (log_text(TWO).replace(EXIT, PUSHED + EXIT), "after 2 whole launches of 3"),
        (log_text(TWO).replace(EXIT, PUSHED + DEADLOCK), "by an error: .*deadlock"),
        (log_text(TWO).replace(EXIT, STOPPED + EXIT), "stopped early"),
        (log_text(TWO, gpgpu_max_cycle=11300), "stopped early, by -gpgpu_max_cycle 11300"),
        (log_text(TWO) * 2, "more than one run"),
        (log_text(TWO).replace(dump(OPTIONS), ""), "option dump"),
        (log_text(TWO).replace("gpu_sim_cycle = 5300", "gpu_sim_cycle = 53"), "do not add up"),
        (log_text(TWO).replace("gpu_tot_sim_insn = 6400", ""), "launch 1 has no gpu_tot_sim_insn"),
        (log_text([]), "no kernel was launched"),
        (BANNER + dump(OPTIONS) + PUSHED + EXIT, "functional"),
    ],
    ids=lambda each: each[:30] if len(each) < 60 else "log",
)
def test_an_unusable_log_is_refused_by_cause(read, text, cause):
    with pytest.raises(LogError, match=cause):
        read(text)


def test_an_early_stop_can_be_allowed_and_an_unreached_limit_is_none(read):
    assert read(log_text(TWO, gpgpu_max_cycle=11300), allow_early_stop=True).stopped_early
    assert not read(log_text(TWO, gpgpu_max_cycle=11301)).stopped_early
