"""GPGPU-Sim's own configs and options. GPGPUSIM is its checkout, which need not be built."""

import os
import re
from pathlib import Path

import pytest

from synth.gpus import load_description, load_gpu
from synth.gpus.config.options import known_keys

pytestmark = pytest.mark.skipif(not os.environ.get("GPGPUSIM"), reason="GPGPUSIM is not set")

SIMULATOR = Path(os.environ.get("GPGPUSIM", ""))
CONFIGS = SIMULATOR / "configs/tested-cfgs"


def test_every_config_from_volta_on_loads_with_no_unknown_option():
    folders = sorted(CONFIGS.glob("SM[7-9]*"))
    assert len(folders) >= 6
    for folder in folders:
        assert load_description(folder).unknown == ()


@pytest.mark.parametrize(
    ("preset", "config"),
    [("rtx2060", "SM75_RTX2060"), ("rtx3070", "SM86_RTX3070"), ("qv100", "SM7_QV100")],
)
def test_a_preset_equals_its_config(preset, config):
    imported = load_gpu(CONFIGS / config).parameters()
    assert imported | {"name": preset} == load_gpu(preset).parameters()


def test_every_option_that_it_registers_is_known():
    # The parser's own file registers options only to test itself.
    files = [path for path in SIMULATOR.glob("src/**/*.cc") if path.stem != "option_parser"]
    sources = "".join(path.read_text(errors="replace") for path in files)
    registered = set(re.findall(r'option_parser_register\(\s*opp,\s*"(-[^"]+)"', sources))
    assert len(registered) > 200
    assert registered - known_keys() == set()
