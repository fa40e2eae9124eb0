import pytest

from synth.errors import MachineError, UsageError
from synth.gpus import load_gpu, parse_settings, preset_names
from synth.gpus.values import as_text


def changed(*settings):
    return load_gpu("rtx2060").changed(parse_settings(settings))


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("l2.size=1MiB", 1 << 20),
        ("l2.size = 1.5 mib", 3 << 19),
        ("l2.size=2MB", 2 << 20),
        ("l2.size=768k", 768 << 10),
        ("l2.size=1_572_864", 3 << 19),
        ("dram.interleave_bytes=1KiB", 1024),
        ("sm.clock_mhz=1.5GHz", 1500),
        ("sm.clock_mhz=1500", 1500),
        ("l2.clock_mhz=none", None),
        ("sm.scheduler=gto", "gto"),
        ('sm.scheduler="gto"', "gto"),
        ("l1.caches_global=False", False),
        ("l1.shared_carveouts=0,8KiB,65536", (0, 8192, 65536)),
        ("l1.shared_carveouts=[32KiB, 64KiB]", (32768, 65536)),
        ("l1.shared_carveouts=64KiB", (65536,)),
        ("compute_capability=8.6", (8, 6)),
        ("name=2060", "2060"),
    ],
)
def test_a_setting_is_read_by_its_parameters_type(setting, value):
    assert changed(setting).parameters()[setting.partition("=")[0].strip()] == value


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("l2.size=1MHz", "l2.size: `1MHz` is not a size"),
        ("l2.size=0.3KiB", "not a whole number of bytes"),
        ("l2.size=1,5MiB", "not a size"),
        ("l2.size=4", "too small"),
        ("sm.count=1KiB", "sm.count: .*integer"),
        ("sm.count=true", "sm.count: .*integer"),
        ("l1.banks=true", "l1.banks: .*1, 2 or 4, not 'true'"),
        ("sm.clock_mhz=nan", "sm.clock_mhz: "),
        ("sm.scheduler=best", "'lrr' or 'gto', not 'best'"),
        ("l2.sise=1MiB", r"did you mean l2\.size"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(setting, message):
    with pytest.raises(MachineError, match=message):
        changed(setting)


def test_l2_has_at_most_256_slices():
    assert changed("dram.channels=64", "l2.slices_per_channel=4").l2_slices == 256
    with pytest.raises(MachineError, match="260 slices, and the most is 256"):
        changed("dram.channels=65", "l2.slices_per_channel=4")


@pytest.mark.parametrize("setting", ["l2.size", "l2.size=", "=1"])
def test_a_setting_needs_a_key_and_a_value(setting):
    with pytest.raises(UsageError, match="KEY=VALUE"):
        changed(setting)


def test_the_name_lists_only_what_differs():
    gpu = changed("sm.count=30", "l2.size=6MiB", "sm.scheduler=gto", "l2.size=1048576")
    assert gpu.name == "rtx2060 (sm.scheduler=gto, l2.size=1MiB)"
    assert changed("sm.count=30") == load_gpu("rtx2060")


@pytest.mark.parametrize("name", preset_names())
def test_printed_values_can_be_set(name):
    gpu = load_gpu(name)
    assert changed(*(f"{k}={as_text(k, v)}" for k, v in gpu.parameters().items())) == gpu


def test_words_and_units_are_taken_in_either_case():
    settings = parse_settings(["sm.scheduler=GTO", "l2.size=2 mib", "sm.clock_mhz=1.5ghz"])
    gpu = load_gpu("rtx2060").changed(settings)
    assert (gpu.sm.scheduler, gpu.l2.size, gpu.sm.clock_mhz) == ("gto", 2 << 20, 1500)


def test_a_byte_that_is_not_utf_8():
    with pytest.raises(MachineError, match=r"`1\?` is not a size"):
        load_gpu("rtx2060").changed(parse_settings(["l2.size=1\udcb5"]))
