import functools
from pathlib import Path

import pytest

import synth
from synth.profile.file import load_profile

ROOT = Path(__file__).parents[2]


@functools.cache
def stored(name):
    return load_profile(ROOT / "profiles" / f"{name}.json")


@pytest.fixture(scope="session")
def microbenchmarks(tmp_path_factory):
    program = tmp_path_factory.mktemp("bottlenecks") / "bottlenecks"
    synth.cc([str(ROOT / "benchmarks" / "bottlenecks.cu"), "-o", str(program)])
    return program


@pytest.fixture(scope="session")
def built_for(microbenchmarks):
    """The profile of the microbenchmark with this bottleneck."""
    return functools.cache(lambda name: synth.profile_program(microbenchmarks, args=[name]).profile)
