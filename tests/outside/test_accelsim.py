"""Proxies on unchanged Accel-Sim. ACCELSIM is its built checkout, and NVCC11 the nvcc it needs.

Its job scripts need psutil and PyYAML in the `python3` on the path. The checkout is not written to.
"""

import os
import re
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

import synth
from synth.external.accelsim.writer import TraceWriter
from synth.gpus import blocks_per_sm
from synth.proxy.emit import parse_output
from synth.proxy.script import Script
from tests.external import test_accelsim_traces as kernels
from tests.external.trace_reader import read_trace
from tests.proxy import test_emit_forms as forms
from tests.proxy import test_emit_scripts as scripts
from tests.proxy.test_emit_scripts import GPU

pytestmark = pytest.mark.skipif(
    not (os.environ.get("ACCELSIM") and os.environ.get("NVCC11")),
    reason="ACCELSIM and NVCC11 are not both set",
)

WORKLOADS = Path(__file__).parents[2] / "workloads"
SIZES = {
    "histogram": 300_000,
    "stencil": 100,
    "nbody": 256,
    "matmul_tiled": 96,
    "mandelbrot": 64,
    "reduction": 200_000,
}
MACHINES = {
    (6, 1): "SM6_TITANX",
    (7, 0): "SM7_QV100",
    (7, 5): "SM75_RTX2060",
    (8, 6): "SM86_RTX3070",
}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """What `setup_environment.sh` sets, for a copy of the job scripts beside the real simulator."""
    checkout, root = Path(os.environ["ACCELSIM"]), tmp_path_factory.mktemp("accelsim")
    shutil.copytree(checkout / "util/job_launching", root / "util/job_launching")
    (root / "gpu-simulator").mkdir()
    for name in ("bin", "configs"):
        (root / "gpu-simulator" / name).symlink_to(checkout / "gpu-simulator" / name)
    model, cuda = checkout / "gpu-simulator/gpgpu-sim", Path(os.environ["NVCC11"]).parent.parent
    model = model if model.exists() else Path(os.environ["GPGPUSIM"])
    runtime = next(model.glob("lib/*/*/release"))
    return os.environ | {
        "ACCELSIM_ROOT": str(root / "gpu-simulator"),
        "ACCELSIM_CONFIG": "release",
        "GPGPUSIM_ROOT": str(model),
        "GPGPUSIM_CONFIG": str(runtime.relative_to(model / "lib")),
        "GPGPUSIM_SETUP_ENVIRONMENT_WAS_RUN": "1",
        "CUDA_INSTALL_PATH": str(cuda),
        "PTXAS_CUDA_INSTALL_PATH": str(cuda),
        "CUOBJDUMP_SIM_FILE": "jj",
        "LD_LIBRARY_PATH": str(runtime),
        "PATH": f"{cuda / 'bin'}:{os.environ['PATH']}",
    }


@pytest.fixture(scope="module")
def proxies(tmp_path_factory):
    root, scores = tmp_path_factory.mktemp("proxies"), []
    for name, size in SIZES.items():
        scores.append(synth.shrink(WORKLOADS / f"{name}.cu", root / name, args=[str(size)]))
        synth.trace(root / name)
    return scores


def run(environment, folder, *command):
    ran = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900
    )
    assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr[-2000:]
    return ran.stdout


def simulate(environment, traces, machine="SM75_RTX2060"):
    root, configs = Path(environment["ACCELSIM_ROOT"]), f"configs/tested-cfgs/{machine}"
    shutil.copytree(Path(environment["GPGPUSIM_ROOT"], configs), traces, dirs_exist_ok=True)
    options = ["-config", "gpgpusim.config", "-config", root / configs / "trace.config"]
    options += ["-gpgpu_kernel_launch_latency", "0", "-trace", "./kernelslist.g"]
    return run(environment, traces, root / "bin/release/accel-sim.out", *options)


def counted(log, name="gpu_sim_insn"):
    return [int(each) for each in re.findall(rf"^{name} = (\d+)", log, re.MULTILINE)]


def check_counts(log, traces):
    written = read_trace(traces)
    assert "exit detected" in log
    assert counted(log) == [each.thread_instructions for each in written]
    assert counted(log, "gpgpu_n_tot_w_icount")[-1] == sum(len(each.lines) for each in written)


def check_estimates(proxies, tree):
    """The whole tree is read, and each estimate is near the built-in simulator's."""
    estimated = synth.estimate(proxies[0].folder.parent, tree)
    assert not estimated.refused and not estimated.skipped
    assert {each.program: each.cycles for each in estimated.runs} == pytest.approx(
        {each.manifest.program: each.estimated_cycles for each in proxies}, rel=0.25
    )


def launch_jobs(environment, folders, target, tree, *options):
    """Each proxy's log, by the README's steps."""
    apps = [next(iter(yaml.safe_load((each / "define-proxy.yml").read_text()))) for each in folders]
    for folder in folders:
        run(environment, folder, "make", target)
    script = Path(environment["ACCELSIM_ROOT"], "../util/job_launching/run_simulations.py")
    run(environment, tree, script, "-B", ",".join(apps), "-l", "local", "-r", ".", *options)
    deadline = time.monotonic() + 900
    while len(logs := [log for app in apps for log in tree.glob(f"{app}/*/*/*.o[0-9]*")]) < len(
        apps
    ):
        assert time.monotonic() < deadline
        time.sleep(1)
    return [each.read_text() for each in logs]


@pytest.mark.parametrize("capability", MACHINES, ids=MACHINES.values())
def test_every_opcode_runs_on_every_generation(environment, tmp_path, capability):
    writer = TraceWriter(tmp_path, GPU.model_copy(update={"compute_capability": capability}))
    scripts.perform(forms.forms_script(forms.EVERY_FORM), writer)
    check_counts(simulate(environment, tmp_path, MACHINES[capability]), tmp_path)


def test_every_space_and_awkward_barriers_run(environment, tmp_path):
    writer = TraceWriter(tmp_path, GPU)
    scripts.perform(scripts.mixed_script(), writer)
    for body in (*kernels.BARRIERS.values(), kernels.GENERIC, kernels.VECTORS):
        kernels.launch(writer, body, grid=2, threads=64)
    check_counts(simulate(environment, tmp_path), tmp_path)


@pytest.mark.parametrize(("registers", "dynamic_bytes"), [(100, 0), (24, 20_000)])
def test_occupancy_is_the_proxys(environment, tmp_path, registers, dynamic_bytes):
    launch = replace(
        scripts.runs_at_other_occupancies()[1],
        registers=registers,
        dynamic_shared_bytes=dynamic_bytes,
    )
    scripts.perform(Script(4096, (launch,)), TraceWriter(tmp_path, GPU))
    resident = blocks_per_sm(GPU, launch.block[0], registers, dynamic_bytes)
    assert f"CTA/core = {resident}," in simulate(environment, tmp_path)


def test_three_proxies_run_as_ptx_jobs(environment, proxies, tmp_path):
    folders = [each.folder for each in proxies[:3]]
    logs = launch_jobs(environment, folders, "accelsim", tmp_path, "-C", "RTX2060-PTX")
    for folder, log in zip(folders, logs, strict=True):
        assert "PASSED\n" in log
        assert parse_output(log) == parse_output((folder / "traces/weights.txt").read_text())
        assert counted(log) == pytest.approx(
            [each.thread_instructions for each in read_trace(folder / "traces")], rel=0.01
        )
    check_estimates(proxies[:3], tmp_path)


def test_six_proxies_run_as_trace_jobs(environment, proxies, tmp_path):
    options = "-C", "RTX2060-SASS", "-T", f"{environment['ACCELSIM_ROOT']}/../proxies/traces"
    folders = [each.folder for each in proxies]
    logs = launch_jobs(environment, folders, "accelsim-traces", tmp_path, *options)
    for folder, log in zip(folders, logs, strict=True):
        check_counts(log, folder / "traces")
    check_estimates(proxies, tmp_path)
