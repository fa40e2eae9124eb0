import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from synth.errors import MachineError
from synth.gpus import UnknownOptionWarning, load_description, load_gpu
from synth.gpus.config.options import known_keys

SMALL = Path(__file__).with_name("small.config")
TEXT = SMALL.read_text()
NEXT_LINE = TEXT.count("\n") + 1


@pytest.fixture
def config(tmp_path):
    """Writes the small config with more lines at its end, and without some of its own."""

    def write(more="", without=None):
        path = tmp_path / "small.config"
        path.write_text((re.sub(rf"{without} \S+", "", TEXT) if without else TEXT) + more)
        return path

    return write


def differences(path):
    before, after = load_gpu(SMALL).parameters(), load_description(path).gpu.parameters()
    return {key: value for key, value in after.items() if value != before[key]}


def test_every_parameter_comes_from_its_option():
    description = load_description(SMALL)
    found = description.gpu.model_dump()
    units, timing = found.pop("units"), found["dram"].pop("timing")
    expected = {
        "sm": {
            **{"count": 6, "clock_mhz": 1000, "max_threads": 1536, "max_blocks": 12},
            **{"registers": 32768, "register_banks": 16, "sub_cores": 2, "scheduler": "lrr"},
            **{"shared_bytes": 49152, "shared_bytes_per_block": 32768, "shared_latency": 24},
        },
        "l1": {
            **{"unified_bytes": 65536, "shared_carveouts": (0, 16384, 49152), "sets": 8},
            **{"banks": 2, "latency": 27, "outstanding_misses": 100, "merged_misses": 9},
            **{"miss_queue": 14, "dirty_percent": 15, "replacement": "fifo"},
            **{"global_writes": "allocate", "caches_global": True},
        },
        "interconnect": {"buffer_packets": 200, "clock_mhz": None},
        "l2": {
            **{"size": 8 * 32 * 128 * 12, "slices_per_channel": 2, "ways": 12, "clock_mhz": 900},
            **{"set_index": "xor", "slice_index": "ipoly", "replacement": "lru", "latency": 130},
            **{"queue": 48, "outstanding_misses": 150, "merged_misses": 5},
            "filled_by_copies": True,
        },
        "dram": {
            **{"channels": 4, "clock_mhz": 2500.5, "latency": 80, "bus_bytes": 4, "queue": 40},
            **{"transfers_per_clock": 2, "bank_groups": 2, "return_queue": 120},
            **{"interleave_bytes": 512, "address_map": "RR.RRRRRRRR.RRBBCCCB.CCCSSSSS"},
            **{"bank_index": "xor", "bank_group_bits": "high", "scheduler": "frfcfs"},
        },
    }
    for part, parameters in expected.items():
        assert {key: found[part][key] for key in parameters} == parameters
    assert (found["compute_capability"], found["launch_latency_cycles"]) == ((8, 9), 700)
    assert list(timing.values()) == [4, 5, 9, 17, 41, 18, 59, 19, 6, 7, 16, 3]
    assert [each["latency"] for each in units["integer"].values()] == [3, 5, 6, 7, 90]
    assert [each["interval"] for each in units["fp64"].values()] == [10, 11, 12, 13, 100]
    assert units["fp32"]["div"] == {"latency": 40, "interval": 6}
    assert units["shuffle"] == {"latency": 25, "interval": 5}
    assert units["sfu"] == {"latency": 19, "interval": 7}
    assert units["tensor"] == {"latency": 41, "interval": 17}
    assert description.sources.keys() == description.gpu.parameters().keys() - {"name"}
    assert description.sources["l1.latency"] == "-gpgpu_l1_latency (line 35)"
    assert description.sources["dram.scheduler"] == "-gpgpu_dram_scheduler (default)"
    assert (description.unknown, description.not_modelled) == ((), ())


@pytest.mark.parametrize(
    ("more", "changes"),
    [
        ("-gpgpu_n_clusters 7\n-gpgpu_n_clusters\n\t9#nine", {"sm.count": 9}),
        ("-gpgpu_n_clusters 0x10", {"sm.count": 16}),
        ("-gpgpu_n_clusters 010", {"sm.count": 8}),
        ('-gpgpu_scheduler "gto"', {"sm.scheduler": "gto"}),
        ("#-gpgpu_n_clusters 7", {}),
        ("-keep -gpgpu_warpdistro_shader -1 -dram_latency 81", {"dram.latency": 81}),
        ("-gpgpu_gmem_skip_L1D 1", {"l1.caches_global": False}),
        ("-gpgpu_n_mem_per_ctrlr 2", {"dram.bus_bytes": 8}),
        ("-gpgpu_dram_scheduler 0", {"dram.scheduler": "fifo"}),
        ("-gpgpu_frfcfs_dram_sched_queue_size 0", {"dram.queue": 4096}),
        ("-ptx_opcode_latency_int 3,5,6,7,90", {"units.shuffle.latency": 32}),
        ("-gpgpu_dram_timing_opt 8:4:9:17:41:18:59:19:6:7:15:2:5:3", {"dram.timing.wr": 15}),
        (
            "-gpgpu_cache:dl1 S:8:128:64,F:T:m:N:L,A:100:9,14",
            {"l1.global_writes": "no_allocate"},
        ),
        ("-gpgpu_cache:dl1 S:8:128:64,F:E:m:N:L,A:100:9,14", {"l1.global_writes": "evict"}),
        (
            "-gpgpu_adaptive_cache_config 0",
            {"l1.unified_bytes": 65536 + 49152, "l1.shared_carveouts": (49152,)},
        ),
        (
            f"-gpgpu_mem_addr_mapping {'0' * 36}{'R' * 12}BBCCCBDDCCCSSSSS",
            {"dram.interleave_bytes": 256},
        ),
    ],
)
def test_a_later_option_wins(config, more, changes):
    assert differences(config(more)) == changes


def test_an_absent_option_has_gpgpusims_default(config):
    assert differences(config(without="-gpgpu_l2_rop_latency")) == {"l2.latency": 85}
    assert differences(config(without="-gpgpu_n_cores_per_cluster")) == {"sm.count": 18}
    assert differences(config(without="-gpgpu_cache:dl1"))["l1.caches_global"] is False
    with pytest.raises(MachineError, match=r"-gpgpu_cache:dl2 \(not set"):
        load_gpu(config(without="-gpgpu_cache:dl2"))


def test_a_file_from_windows_reads_the_same(tmp_path):
    path = tmp_path / "small.config"
    text = TEXT.replace("\n", "\r\n").replace(" ", "\t").encode("utf-8-sig")
    path.write_bytes(text + "# 5 µs".encode("cp1252"))
    assert load_description(path).sources == load_description(SMALL).sources
    assert load_gpu(path) == load_gpu(SMALL)
    path.write_text(TEXT, encoding="utf-16")
    with pytest.raises(MachineError, match="not ASCII or UTF-8"):
        load_gpu(path)


def test_a_folder_names_its_config(tmp_path):
    folder = tmp_path / "MY_GPU"
    folder.mkdir()
    with pytest.raises(MachineError, match=r"MY_GPU/gpgpusim\.config: No such file"):
        load_gpu(folder)
    (folder / "gpgpusim.config").write_text(TEXT)
    assert load_gpu(folder) == load_gpu(folder / "gpgpusim.config")
    assert load_gpu(folder).name == "MY_GPU"


def test_an_include_takes_effect_in_its_place_and_is_found_beside_the_first_file(config, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a").write_text("-gpgpu_n_clusters 7 -dram_latency 1 -config parts/b")
    (tmp_path / "parts/b").write_text("\n-gpgpu_l1_latency 2")
    path = config("-config parts/b -config parts/a -dram_latency 3")
    assert differences(path) == {"sm.count": 7, "l1.latency": 2, "dram.latency": 3}
    assert load_description(path).sources["l1.latency"].endswith("parts/b, line 2)")
    (tmp_path / "parts/b").write_text("-config parts/a")
    with pytest.raises(MachineError, match=r"parts/a, line 1: -config: .*includes itself"):
        load_gpu(path)


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("-gpgpu_n_clusters <NUM_SMS>", "a whole number, found `<NUM_SMS>`"),
        ("-gpgpu_n_clusters 0", "sm.count: .*greater"),
        ("-gpgpu_n_clusters -4", "a whole number"),
        ("-gpgpu_n_clusters 3 0", "expected one value"),
        ("-gpgpu_n_clusters\n-gpgpu_n_mem 4", "found no value"),
        ("-gpgpu_n_clusters=3", "a space, not `=`"),
        ("-gpgpu_n_mem 0", "dram.channels"),
        ("-gpgpu_shmem_sizeDefault 48KB", "a whole number"),
        ("-gpgpu_gmem_skip_L1D true", "0 or 1"),
        ("-gpgpu_scheduler best", "one of lrr"),
        ("-gpgpu_dram_scheduler 2", "one of 0, 1"),
        ("-gpgpu_clock_domains 1000:1000:1000", "four clocks"),
        ("-gpgpu_clock_domains 1000:1000:1000:0", "dram.clock_mhz"),
        ("-gpgpu_shader_core_pipeline 1024:64", "THREADS:32"),
        ("-ptx_opcode_latency_fp 4,4,4,4", "ADD,MAX,MUL,MAD,DIV"),
        ("-ptx_opcode_latency_fp 4,4,4,4,0", "units.fp32.div.latency"),
        ("-gpgpu_cache:dl2 S:32:128,L:B:m:L:X,A:150:5,32", "a cache like"),
        ("-gpgpu_cache:dl2 none", "a cache like"),
        ("-gpgpu_cache:dl1 S:3:128:64,L:T:m:L:L,A:100:9,14", "l1.sets"),
        ("-gpgpu_unified_l1d_size 48", "leaves no cache"),
        ("-gpgpu_mem_addr_mapping dramid@8;RRBBCCCSSSSS", "64 of"),
        ("-gpgpu_dram_timing_opt nbk=8:CCD=x", "found `CCD=x`"),
        ("-gpgpu_dram_timing_opt nbk=8:CCD=4", "a value for RRD"),
        ('-gpgpu_dram_timing_opt "nbk=8:', "never closed"),
        ("-config absent.config", "No such file"),
    ],
)
def test_a_bad_value_is_refused_by_file_line_and_key(config, more, reason):
    key = re.match(r"[^\s=]+", more)[0]
    with pytest.raises(MachineError, match=rf"small\.config, line {NEXT_LINE}: {key}.*{reason}"):
        load_gpu(config(more))


def test_a_key_without_its_dash_is_refused(config):
    with pytest.raises(MachineError, match=f"line {NEXT_LINE}: `dram_latency` is not an option"):
        load_gpu(config("dram_latency 5"))


def test_a_users_own_options_are_reported_and_change_nothing(config):
    path = config("-gpgpu_l1_prefetch_latency 9\n-my_switch\n-dram_latency 81")
    first, second = load_description(path).unknown
    assert (first.line, first.value, first.nearest) == (NEXT_LINE, "9", "-gpgpu_l1_latency")
    assert (second.line, second.key) == (NEXT_LINE + 1, "-my_switch")
    assert differences(path) == {"dram.latency": 81}
    with pytest.warns(UnknownOptionWarning, match=f"line {NEXT_LINE}: .*-gpgpu_l1_latency"):
        load_gpu(config("-gpgpu_l1_prefetch_latency 9"))


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("-gpgpu_n_cluster", "-gpgpu_n_clusters"),
        ("-GPGPU_N_MEM", "-gpgpu_n_mem"),
        ("--dram_latency", "-dram_latency"),
        ("-ptx_opcode_latency_p", "-ptx_opcode_latency_fp"),
    ],
)
def test_a_misspelling_that_would_leave_a_default_in_force_is_refused(config, wrong, right):
    with pytest.raises(MachineError, match=f"line {NEXT_LINE}: {wrong}: .*{right} would stay"):
        load_gpu(config(f"{wrong} 8", without=right))
    assert len(load_description(config(f"{wrong} 8")).unknown) == 1


@pytest.mark.parametrize(
    "more",
    [
        "-dram_seperate_write_queue_enable 1",
        "-gpgpu_n_cores_per_cluster 2",
        "-gpgpu_cache:dl1 N:8:128:64,L:T:m:L:L,A:100:9,14",
        "-gpgpu_cache:dl2 S:32:128:12,L:T:m:N:X,A:150:5,32:0,32",
        "-network_mode 1",
        "-gpgpu_scheduler two_level_active:6:0:1",
        "-gpgpu_enable_specialized_operand_collector 1",
        "-gpgpu_num_sfu_units 1",
        "-gpgpu_l1_banks 8",
        "-gpgpu_shmem_size 65536",
        "-gpgpu_dram_burst_length 16",
        "-trace_opcode_latency_initiation_spec_op_2 200,4",
        "-specialized_unit_1 1,4,4,4,4,BRA",
    ],
)
def test_an_option_that_is_not_honoured_is_named(config, more):
    description = load_description(config(more))
    found = [(each.line, f"{each.key} {each.value}") for each in description.not_modelled]
    assert (found, description.unknown) == ([(NEXT_LINE, more)], ())


def test_a_default_that_is_not_honoured_is_named_too(config):
    (found,) = load_description(config(without="-gpgpu_flush_l1_cache")).not_modelled
    assert (found.line, found.key, found.value) == (None, "-gpgpu_flush_l1_cache", "0")


@given(st.sampled_from(sorted(known_keys())), st.text('0129:,;="@.-xSLD é\n', max_size=12))
def test_any_value_loads_or_is_refused(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "any.config"
    path.write_text(f"{TEXT}{key} {value}", encoding="utf-8")
    try:
        load_description(path)
    except MachineError as error:
        assert "any.config" in str(error)
