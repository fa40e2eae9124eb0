from synth.external.log import read_log
from synth.workflow.tally import Latency, Tally
from tests.external.logs import Launch, log_text


def totals(path, weights, launches, **options):
    path.write_text(log_text(launches, **options))
    log = read_log(path)
    tally = Tally(Latency(*log.launch_latency))
    for launch, weight in zip(log.launches, weights, strict=True):
        tally.add(launch, weight)
    return tally.totals()


def test_the_latency_of_a_log_is_the_one_that_it_counted(tmp_path):
    launches = [Launch("a b", blocks=5), Launch("a")]
    whole = totals(tmp_path / "log", [1, 1], launches, gpgpu_TB_launch_latency=3)
    assert (whole.launches, whole.cycles_with_launch_latency) == (3, 2 * 6000 + 7 * 3)


def test_a_negative_weight_leaves_counts_and_rates_in_range(tmp_path):
    small = Launch(l1=(50, 1), l2=(40, 30), dram=(9, 0, 0))
    large = Launch(l1=(30, 20), l2=(40, 0), dram=(1, 0, 0))
    whole = totals(tmp_path / "log", [-1, 2], [small, large])
    assert (whole.l1_hit_rate, whole.l2_hit_rate, whole.dram_reads) == (0, 1, 0)
