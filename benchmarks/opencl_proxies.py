"""Checks the `proxy.cl` of each bundled workload, made from its profile in `profiles/`.

    python benchmarks/opencl_proxies.py --csv benchmarks/results/opencl_proxies.csv

It needs `oclgrind`, PoCL as the first OpenCL platform, and clang with libclc.
"""

import argparse
import csv
import math
import os
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from suite import BUNDLED, Workload, read_suite

from synth.emulator.device import Executor, Launch
from synth.frontend import Toolkit
from synth.gpus import Gpu, load_gpu
from synth.profile.counters import ACTIVE
from synth.profile.file import load_profile
from synth.profile.observer import observe
from synth.profile.reuse import new_stack
from synth.profile.watchlist import Watchlist
from synth.proxy.bench import Bench
from synth.proxy.emit import Header, emit, parse_output
from synth.proxy.emit.symbols import round_up
from synth.proxy.script import Script
from synth.proxy.synthesis import Settings, plan_proxy
from synth.ptx.flow import Flow
from synth.timing import Simulator
from synth.workflow.running import Invocation, run_program
from synth.workflow.simulating import simulate

PROFILES = BUNDLED.parents[1] / "profiles"
_STATEMENT = re.compile(r"^  \S.* /\* .*; \*/$", re.MULTILINE)
_FINDING = re.compile(r"^(Invalid|Unaligned|Work-group divergence|OCLGRIND FATAL).*", re.MULTILINE)


class BlockCounter(Executor):
    """Counts the threads that enter each basic block, by kernel and pc."""

    def __init__(self) -> None:
        self.threads: Counter[tuple[str, int]] = Counter()

    def launch(self, launch: Launch) -> None:
        program = launch.program
        counts = observe(launch, Watchlist(program), new_stack()).instructions[:, ACTIVE]
        self.threads.update({(program.kernel.name, pc): counts[pc] for pc in program.flow.blocks})


def oclgrind_findings(folder: Path, gpu: Gpu) -> list[str]:
    command = ["oclgrind", "--compute-units", "2", "--num-threads", "1"]
    command += ["--local-mem-size", str(gpu.sm.shared_bytes), "--global-mem-size", str(2**31)]
    ran = subprocess.run([*command, folder / "proxy_opencl"], capture_output=True, text=True)
    findings = [each[0] for each in _FINDING.finditer(ran.stderr)]
    return findings if ran.stdout.endswith("PASSED\n") else [*findings, ran.stderr]


def pocl_counts(script: Script, folder: Path, gpu: Gpu) -> Counter[tuple[str, int]]:
    """Adds a counter to each basic block, after the arena's end, and has the host save them."""
    places = [(kernel.name, pc) for kernel in script.kernels for pc in range(len(kernel.body))]
    starts = {(kernel.name, pc) for kernel in script.kernels for pc in Flow(kernel).blocks}
    numbered, end, size = enumerate(places), round_up(script.arena_bytes, 4), 4 * len(places)

    def counted(statement: re.Match[str]) -> str:
        index, place = next(numbered)
        counter = f"(global uint *)(arena + {end}ul)"
        return f"atomic_inc({counter} + {index});" * (place in starts) + statement[0]

    save = f"""static char counts[{size}];
        copy_to_host(&(Warm){{{end}, {size}}}, counts);
        fwrite(counts, 1, {size}, fopen("counts.bin", "wb"));"""
    host = (folder / "proxy_host.c").read_text()
    host = host.replace("WRITE, ARENA_BYTES", f"WRITE, ARENA_BYTES + {size}")
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name)
        (copy / "proxy.cl").write_text(_STATEMENT.sub(counted, (folder / "proxy.cl").read_text()))
        (copy / "proxy_host.c").write_text(host.replace("steps(length);", f"steps(length);{save}"))
        subprocess.run(["make", "-sf", folder / "Makefile", "opencl"], cwd=copy, check=True)
        # As many compute units as the machine has SMs make the same waves.
        variables = os.environ | {"POCL_MAX_PTHREAD_COUNT": str(gpu.sm.count)}
        subprocess.run(["./proxy_opencl"], cwd=copy, env=variables, check=True, capture_output=True)
        counts = np.fromfile(copy / "counts.bin", np.uint32).tolist()
    return Counter(dict(zip(places, counts, strict=True)))


def planned_cycles(script: Script, gpu: Gpu) -> float:
    simulator = Simulator(gpu)
    weights = Bench(script.arena_bytes).perform(script.steps, gpu, simulator)
    return math.sumprod(weights, [each.cycles for each in simulator.launches])


def opencl_cycles(folder: Path, gpu: Gpu) -> float:
    simulator, program, args = Simulator(gpu), folder / "proxy_opencl", [str(folder / "proxy.cl")]
    with tempfile.TemporaryFile("w+") as printed:
        with run_program(Invocation(program, args, (), Toolkit.find(), printed), gpu, simulator):
            printed.seek(0)
        lines = parse_output(printed.read()).launches
    return sum(a.weight * b.cycles for a, b in zip(lines, simulator.launches, strict=True))


def write_proxy(workload: Workload, folder: Path, gpu: Gpu) -> Script:
    profile = load_profile(PROFILES / f"{workload.name}.json")
    _, script = plan_proxy(profile, gpu, Settings())
    header = Header("0" * 12, profile.program, profile.thread_instructions)
    folder.mkdir(parents=True, exist_ok=True)
    # Only proxy.cu, which is not used here, depends on the registers that nvcc counts.
    for name, text in emit(script, header, gpu, lambda _source: defaultdict(lambda: 32)).items():
        (folder / name).write_text(text)
    subprocess.run(["make", "-s", "opencl"], cwd=folder, check=True)
    return script


def measure(workload: Workload, folder: Path, gpu: Gpu) -> dict[str, object]:
    script, plan = write_proxy(workload, folder, gpu), BlockCounter()
    Bench(script.arena_bytes).perform(script.steps, gpu, plan)
    found = pocl_counts(script, folder, gpu)
    misses = [abs(found[place] - plan.threads[place]) for place in found | plan.threads]
    findings = oclgrind_findings(folder, gpu)
    for each in dict.fromkeys(findings):
        print(f"{workload.name}: {each}")
    with workload.checked_output() as stdout:
        cycles = simulate(workload.input, gpu=gpu, stdout=stdout).cycles
    return {
        "workload": workload.name,
        "oclgrind_findings": len(findings),
        "basic_blocks": len(plan.threads),
        "miscounted_blocks": np.count_nonzero(misses),
        "miscounted_share": round(sum(misses) / plan.threads.total(), 6),
        "plan_ipc_error": round(abs(cycles / planned_cycles(script, gpu) - 1), 4),
        "opencl_ipc_error": round(abs(cycles / opencl_cycles(folder, gpu) - 1), 4),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv", type=Path, required=True)
    parser.add_argument("--only", nargs="+", help="names of workloads")
    parser.add_argument("--proxies", type=Path, help="a folder in which to keep them")
    options, gpu = parser.parse_args(), load_gpu("rtx2060")
    with tempfile.TemporaryDirectory() as scratch, options.csv.open("w", newline="") as file:
        writer, proxies = csv.writer(file, lineterminator="\n"), options.proxies or Path(scratch)
        for workload in read_suite(BUNDLED):
            if not options.only or workload.name in options.only:
                row = measure(workload, proxies.resolve() / workload.name, gpu)
                writer.writerows([row.values()] if file.tell() else [row, row.values()])
                file.flush()
                print(*row.values(), flush=True)


if __name__ == "__main__":
    main()
