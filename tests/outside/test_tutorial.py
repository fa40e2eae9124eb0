"""The tutorial's steps on a real GPGPU-Sim."""

import os
import re
from pathlib import Path

import pytest

from tests.examples import blocks, labels, run_shell

pytestmark = pytest.mark.skipif(
    not (os.environ.get("GPGPUSIM") and os.environ.get("NVCC11")),
    reason="GPGPUSIM and NVCC11 are not both set",
)


def test_the_estimate_is_near_the_originals_cycles(tmp_path):
    # setup_environment looks only for a build by the gcc that is now on the path.
    runtime = next(Path(os.environ["GPGPUSIM"]).glob("lib/*/*/release"))
    setup = 'set +e; source "$GPGPUSIM/setup_environment" release; set -e\n'
    printed = run_shell(
        setup + "".join(blocks("tutorial.md", "sh")[3:]),
        tmp_path,
        CUDA_INSTALL_PATH=str(Path(os.environ["NVCC11"]).parent.parent),
        LD_LIBRARY_PATH=str(runtime),
    )
    estimate = printed.partition("Estimate of")[2]
    assert labels(blocks("tutorial.md", "text")[1]) <= labels(estimate)
    cycles = int(re.search(r"Cycles +([\d,]+)", estimate)[1].replace(",", ""))
    assert cycles == pytest.approx(35_670, rel=0.04)
