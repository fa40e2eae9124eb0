"""`score` and `estimate` on unchanged GPGPU-Sim, at sizes that take it seconds."""

import os
from pathlib import Path

import pytest

import synth
from synth.errors import LogError, SimulatorError
from synth.external.gpgpusim import GpgpuSim
from synth.external.setups import TESTED_CONFIGS, setup_for

pytestmark = pytest.mark.skipif(
    not (os.environ.get("GPGPUSIM") and os.environ.get("NVCC11")),
    reason="GPGPUSIM and NVCC11 are not both set",
)

PHASES = Path(__file__).parents[1] / "workflow/programs/phases.cu"


@pytest.fixture(scope="module")
def simulator():
    return GpgpuSim.find(os.environ["GPGPUSIM"], Path(os.environ["NVCC11"]).parent.parent)


@pytest.fixture(scope="module")
def program(simulator, tmp_path_factory):
    return simulator.build(PHASES, tmp_path_factory.mktemp("built") / "phases", capability=70)


def test_a_score_its_logs_and_an_estimate_agree(simulator, tmp_path):
    common = {"args": ["12"], "nvcc": simulator.toolkit.nvcc}
    made = synth.shrink(PHASES, tmp_path, **common)
    common |= {"simulator": "gpgpusim", "gpgpusim": simulator.root}
    scored = synth.score(PHASES, tmp_path, **common)
    assert scored.original.thread_instructions == made.original.thread_instructions
    assert scored.original.warp_instructions == made.original.warp_instructions
    assert scored.ipc_error < 0.1
    assert synth.estimate(tmp_path, scored.proxy_log).ipc == scored.estimated_ipc
    common["original_log"] = scored.original_log
    assert synth.score(PHASES, tmp_path, **common).ipc_error == scored.ipc_error
    with pytest.raises(LogError, match="another machine"):
        synth.score(PHASES, tmp_path, changes={"dram.clock_mhz": 1000}, **common)


def test_launch_latency_is_taken_out_exactly(simulator, program):
    config = simulator.tested_config("SM75_RTX2060")
    none, some = (
        simulator.run(program, ["0"], config=config, overrides=overrides).log
        for overrides in ({"-gpgpu_kernel_launch_latency": 0}, {"-gpgpu_TB_launch_latency": 7})
    )
    assert none.launches[0].cycles == some.launches[0].cycles
    assert some.launches[0].cycles_with_launch_latency == none.launches[0].cycles + 5000 + 8 * 7


@pytest.mark.parametrize("preset", TESTED_CONFIGS)
def test_every_packed_option_is_one_that_gpgpusim_takes(simulator, program, preset):
    changes = {
        "launch_latency_cycles": 0,
        "sm.count": 5,
        "sm.clock_mhz": 1000,
        "sm.max_threads": 512,
        "units.shuffle.latency": 20,
        "l1.unified_bytes": "144KiB",
        "l1.global_writes": "evict",
        "l2.replacement": "fifo",
        "l2.queue": 32,
        "dram.bus_bytes": 8,
        "dram.interleave_bytes": 512,
        "dram.timing.cl": 30,
    }
    setup = setup_for(simulator, preset, changes)
    log = simulator.run(program, ["1"], config=setup.config, overrides=setup.overrides).log
    assert setup.overrides.items() <= log.options.items()
    assert len(log.launches) == 3


def test_failures_name_their_cause(simulator, program, tmp_path):
    config = simulator.tested_config("SM75_RTX2060")
    with pytest.raises(SimulatorError, match="Unknown Option: '-mine'"):
        simulator.run(program, ["1"], config=config, overrides={"-mine": 1})
    with pytest.raises(SimulatorError, match="stopped early, by -gpgpu_max_cycle 5100"):
        simulator.run(program, ["1"], config=config, overrides={"-gpgpu_max_cycle": 5100})
    synth.cc([str(PHASES), "-o", str(tmp_path / "new")])
    with pytest.raises(SimulatorError, match="built by CUDA 13"):
        simulator.run(tmp_path / "new", config=config)
