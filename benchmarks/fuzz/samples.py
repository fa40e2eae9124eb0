"""Small valid inputs, from which the fuzzers start."""

import functools
import io
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

import synth
from synth.emulator.device import Device, Engine, Launch
from synth.gpus import Gpu, load_gpu
from synth.profile.file import profile_text
from synth.profile.profiler import Profiler
from synth.profile.schema import Profile
from synth.proxy.synthesis import Settings, synthesize_files

PTX = Path(__file__).with_name("sample.ptx").read_text()
GPU = load_gpu("rtx3070").changed({"sm.count": 2, "dram.channels": 2, "l2.size": "256KiB"})

MODELS = ("latency-gap", "mwp-cwp")

_REGISTERS = 32


def run_ptx(text: str, kernel: str, engine: Engine, grid: int = 2, gpu: Gpu = GPU) -> None:
    """Each parameter of eight bytes points to one buffer, and any other is a small count."""
    device = Device(gpu, engine, output=io.StringIO())
    program, buffer = device.load(text).program(kernel), device.allocate(4096)
    device.write(buffer, np.random.default_rng(0).integers(0, 256, 1024, np.uint32))
    words = [buffer if each.size == 8 else 14 for each in program.kernel.params]
    params, threads = np.array(words, "<u8").tobytes(), 48 if kernel == "gather" else 32
    device.launch(Launch(program, (grid, 1, 1), (threads, 1, 1), params, _REGISTERS))


@functools.cache
def sample_profile(*kernels: str, keep_data: bool = False) -> Profile:
    profiler = Profiler(keep_data=keep_data)
    for each in kernels:
        run_ptx(PTX, each, profiler, grid=6)
    return profiler.profile("sample.ptx", ("6",), "none", "rtx3070")


def proxy_files(
    profile: Profile, settings: Settings, progress: Callable[[int], None] | None = None
) -> dict[str, str]:
    """Without nvcc, which would take most of a case's time."""

    def count_registers(source: str) -> dict[str, int]:
        return dict.fromkeys(re.findall(r"(\S+)\(ProxyParams\)", source), _REGISTERS)

    _, files = synthesize_files(profile, GPU, settings, count_registers, progress)
    return files | {"profile.json": profile_text(profile)}


def warm_up() -> None:
    """Compiles Numba's code, which would otherwise look like a hang of the first case."""
    synth.predict(profile := sample_profile("gather"), gpu=GPU)
    proxy_files(profile, Settings())
