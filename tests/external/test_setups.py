from pathlib import Path

import pytest

from synth.errors import MachineError
from synth.external.gpgpusim import GpgpuSim
from synth.external.run_folder import config_text
from synth.external.setups import setup_for
from synth.gpus import load_gpu
from tests.external.installation import SMALL_CONFIG

SMALL = load_gpu(SMALL_CONFIG)
OTHER_VALUES = {
    "compute_capability": (7, 0),
    "sm.scheduler": "gto",
    "l1.shared_carveouts": (8192, 49152),
    "l1.replacement": "lru",
    "l1.global_writes": "evict",
    "l1.caches_global": False,
    "l1.unified_bytes": "80KiB",
    "interconnect.clock_mhz": 750,
    "l2.set_index": "ipoly",
    "l2.slice_index": "xor",
    "l2.replacement": "fifo",
    "l2.filled_by_copies": False,
    "sm.max_threads": 1024,
    "dram.address_map": "RRRRRRRR.RBBBCCCC.BCCSSSSS",
    "dram.bank_index": "linear",
    "dram.bank_group_bits": "low",
    "dram.scheduler": "fifo",
}


@pytest.fixture
def simulator(tmp_path):
    folder = tmp_path / "configs/tested-cfgs/SM7_QV100"
    folder.mkdir(parents=True)
    (folder / "gpgpusim.config").write_text(SMALL_CONFIG.read_text())
    return GpgpuSim(tmp_path, Path(), None, Path())


@pytest.mark.parametrize("key", sorted(SMALL.parameters().keys() - {"name", "sm.sub_cores"}))
def test_a_changed_parameter_arrives_and_nothing_else_changes(simulator, tmp_path, key):
    value = OTHER_VALUES[key] if key in OTHER_VALUES else 2 * SMALL.parameters()[key]
    changes = {key: value, "name": "changed"}
    setup = setup_for(simulator, SMALL_CONFIG, changes)
    assert setup.overrides
    (tmp_path / "changed.config").write_text(config_text(setup.config, setup.overrides))
    arrived = load_gpu(tmp_path / "changed.config").parameters()
    wanted = SMALL.changed(changes).parameters()
    if key == "sm.clock_mhz":
        assert setup.overrides == {"-gpgpu_clock_domains": "2000:2000:900:2500.5"}
    assert arrived == wanted


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sm.sub_cores": 4}, "sm.sub_cores=4: no option"),
        ({"dram.bus_bytes": 12}, "dram.bus_bytes=12: no option"),
        ({"l1.unified_bytes": 70_000}, "l1.unified_bytes=70000: no option"),
        ({"l2.size": "1MiB"}, "l2.size=1MiB .* 85 sets .* power of two"),
        ({"l2.size": "1.5MiB", "l2.set_index": "ipoly"}, "16, 32 or 64"),
        ({"sm.cuont": 3}, "sm.count"),
    ],
)
def test_a_change_that_gpgpusim_cannot_make_is_refused_by_name(simulator, changes, cause):
    with pytest.raises(MachineError, match=cause):
        setup_for(simulator, SMALL_CONFIG, changes)


def test_a_preset_is_its_tested_config_and_what_differs(simulator, tmp_path):
    plain = setup_for(simulator, "qv100", {})
    assert (plain.config.parent.name, plain.overrides, plain.capability) == ("SM7_QV100", {}, 70)
    (tmp_path / "half.toml").write_text('base = "qv100"\nsm.count = 40')
    half = setup_for(simulator, tmp_path / "half.toml", {"sm.scheduler": "gto"})
    assert half.overrides == {"-gpgpu_n_clusters": "40", "-gpgpu_scheduler": "gto"}
    with pytest.raises(MachineError, match="no config for"):
        setup_for(simulator, load_gpu().changed({"compute_capability": (9, 0)}), {})


@pytest.mark.parametrize("name", ["GPGPUSIM.CONFIG", "mine.Config", "gpgpusim.config.old"])
def test_whatever_loads_as_a_config_is_run_as_that_config(simulator, tmp_path, name):
    (tmp_path / name).write_text(SMALL_CONFIG.read_text() + "-my_depth 3")
    setup = setup_for(simulator, tmp_path / name, {})
    assert (setup.config, setup.overrides) == (tmp_path / name, {})


def test_a_config_that_only_its_own_simulator_understands_is_used_as_it_is(simulator, tmp_path):
    config = tmp_path / "gpgpusim.config"
    config.write_text(SMALL_CONFIG.read_text() + "-gpgpu_scheduler mine -my_depth 3")
    setup = setup_for(simulator, tmp_path, {})
    assert (setup.config, setup.overrides) == (config, {})
    assert (setup.capability, setup.gpu.sm.count) == (89, 6)
