"""The profiles in `profiles/` are in the released format, so they must always open."""

import tomllib
from pathlib import Path

import pytest

from synth.profile.file import load_profile, profile_text

ROOT = Path(__file__).parents[2]
WORKLOADS = tomllib.loads((ROOT / "workloads/workloads.toml").read_text())["workloads"]


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda each: each["name"])
def test_each_workload_has_a_profile_that_opens_whole(workload):
    path = ROOT / "profiles" / f"{workload['name']}.json"
    profile = load_profile(path)
    assert profile.program == workload["input"]
    assert profile_text(profile) == path.read_text()
