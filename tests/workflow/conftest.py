from pathlib import Path

import pytest

import synth

PHASES = Path(__file__).parent / "programs/phases.cu"


@pytest.fixture(scope="session")
def phases_proxy(tmp_path_factory):
    """A proxy of a program with three kernels, of which one is launched 20 times."""
    return synth.shrink(PHASES, tmp_path_factory.mktemp("proxies") / "phases", args=["20"])
