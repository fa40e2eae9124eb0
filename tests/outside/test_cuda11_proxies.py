"""Each bundled profile's proxy builds with the CUDA 11 that NVCC11 names."""

import os
import subprocess
from pathlib import Path

import pytest

import synth

PROFILES = sorted((Path(__file__).parents[2] / "profiles").glob("*.json"))


@pytest.mark.skipif(not os.environ.get("NVCC11"), reason="NVCC11 is not set")
@pytest.mark.parametrize("profile", PROFILES, ids=lambda path: path.stem)
def test_the_proxy_builds(profile, tmp_path):
    synth.synthesize(profile, tmp_path)
    subprocess.run(["make", f"NVCC={os.environ['NVCC11']}"], cwd=tmp_path, check=True)
    assert (tmp_path / "proxy").exists()
