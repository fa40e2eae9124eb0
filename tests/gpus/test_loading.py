import pytest

from synth.errors import MachineError
from synth.gpus import load_description, load_gpu, preset_names


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_loads_under_its_own_name_and_can_be_a_key(name):
    assert {load_gpu(name): name}[load_gpu(name)] == load_gpu(name).name


def test_a_file_gives_only_what_differs_from_its_base(tmp_path):
    path = tmp_path / "small.toml"
    path.write_text('base = "rtx2060"\n[sm]\ncount = 15\n[dram.timing]\ncl = 30\n')
    changes = {"name": "small", "sm.count": 15, "dram.timing.cl": 30}
    assert load_gpu(path) == load_gpu("rtx2060").changed(changes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('base = "rtx2060"\nl2.szie = 1', r"l2\.szie: .*did you mean l2\.size"),
        ('base = "rtx2060"\nsm.count = 0', r"sm\.count: .*greater"),
        ('base = "rtx2060"\nsm.count = "30"', r"sm\.count: .*integer"),
        ('base = "rtx2060"\nsm.scheduler = "fifo"', r"sm\.scheduler: .*lrr"),
        ('base = "rtx2060"\nl2.size = 1024', r"l2\.size: too small"),
        ('base = "rtx2060"\nl1.unified_bytes = 65536', r"l1\.unified_bytes: .*no cache"),
        ('base = "rtx2060"\ndram.address_map = "RRBBSSSSS"', r"dram\.address_map: .*one row"),
        ('base = "rtx9"', "base: 'rtx9' is not one of the presets"),
        ("[sm]\ncount = 30", r"sm\.clock_mhz: field required"),
        ("[sm", "not a TOML machine description"),
        ('base = "rtx2060"\nsources.l3 = "none"', "sources: l3: not a machine parameter"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_key(tmp_path, text, message):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    with pytest.raises(MachineError, match=rf"bad\.toml: .*{message}"):
        load_gpu(path)


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(MachineError, match=r"rtx9: .*rtx2060"):
        load_gpu("rtx9")


def test_a_change_leaves_the_original_alone():
    gpu = load_gpu("rtx2060")
    assert gpu.changed({"l2.size": gpu.l2.size // 2}).l2_sets == 32
    assert gpu.l2_sets == 64


def test_a_file_from_windows_with_units(tmp_path):
    path = tmp_path / "big.toml"
    path.write_text('base = "qv100"\nl2.size = "12MiB"\n', encoding="utf-8-sig", newline="\r\n")
    assert load_gpu(path).l2.size == 12 << 20


def test_the_nearest_remark_gives_a_parameters_source(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'base = "rtx2060"\nsm.count = 8\n'
        '[sources]\n"units.fp32" = "a paper"\nunits.fp32.add.latency = "measured"\n'
        '[estimates]\nunits.fp32.div = "a guess"\n"units.fp32.add" = "another"\n'
    )
    described = load_description(path)
    assert described.sources["sm.count"] == str(path)
    assert described.sources["units.fp32.mul.interval"] == "a paper"
    assert described.sources["units.fp32.add.latency"] == "measured"
    guessed = {key.removeprefix("units.fp32.") for key in described.estimates}
    assert guessed == {"div.latency", "div.interval", "add.interval"}
    assert len(described.changed({"units.fp32.div.latency": 9}).estimates) == 2
