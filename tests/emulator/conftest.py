import subprocess
from pathlib import Path

import numpy as np
import pytest

from synth.emulator.device import Device, Launch
from synth.emulator.scheduler import Scheduler, run_one_chunk
from synth.emulator.state import ACTIVE, EXECUTED, PC
from synth.frontend import Toolkit
from synth.gpus import load_gpu

# %a, %b, %c and %d hold the four arguments. %t is the thread's index in a one-dimensional grid,
# and %mine the address of its word in the first argument.
FRAME = """.version 7.0
.target sm_75
.address_size 64
{before}
.entry k(.param .u64 arg0, .param .u64 arg1, .param .u64 arg2, .param .u64 arg3) {{
.reg .pred p<8>; .reg .b16 h<8>; .reg .b32 r<16>, %t; .reg .b64 d<8>, %a, %b, %c, %d, %mine;
ld.param.u64 %a, [arg0]; ld.param.u64 %b, [arg1];
ld.param.u64 %c, [arg2]; ld.param.u64 %d, [arg3];
mad.lo.u32 %t, %ctaid.x, %ntid.x, %tid.x; mad.wide.u32 %mine, %t, 4, %a;
{body}
}}
"""
FRAME_INSTRUCTIONS = 6


@pytest.fixture(scope="session")
def gpu():
    return load_gpu("rtx2060")


@pytest.fixture
def device(gpu):
    return Device(gpu)


def launch(device, program, arguments, grid=1, block=32, shared=0):
    """Copies arrays to the device, and back again afterwards."""
    arrays = [each for each in arguments if isinstance(each, np.ndarray)]
    addresses = {id(each): device.allocate(each.nbytes) for each in arrays}
    for each in arrays:
        device.write(addresses[id(each)], each)
    params = bytearray(program.kernel.param_bytes)
    for param, each in zip(program.kernel.params, arguments, strict=False):
        value = addresses.get(id(each), each)
        params[param.offset : param.offset + param.size] = value.to_bytes(param.size, "little")
    grid, block = ((each, 1, 1) if isinstance(each, int) else each for each in (grid, block))
    device.launch(Launch(program, grid, block, bytes(params), 32, shared))
    for each in arrays:
        each[:] = np.frombuffer(device.read(addresses[id(each)], each.nbytes), each.dtype)


@pytest.fixture
def run(device):
    """Runs PTX statements in FRAME."""

    def run(body, *arguments, before="", device=device, **shape):
        program = device.load(FRAME.format(before=before, body=body)).program("k")
        launch(device, program, arguments, **shape)

    return run


@pytest.fixture(scope="session", params=["-O3", "-lineinfo", "-G"])
def ptx(request, tmp_path_factory):
    """The PTX of kernels.cu, built in each way."""
    output = tmp_path_factory.mktemp("ptx") / "kernels.ptx"
    source = Path(__file__).with_name("kernels.cu")
    flags = ["-ptx", "-arch=compute_75", "-rdc=true", request.param]
    subprocess.run([Toolkit.find().nvcc, *flags, source, "-o", output], check=True)
    return output.read_text()


@pytest.fixture
def cuda(device, ptx):
    """Runs a kernel of kernels.cu."""

    def cuda(name, *arguments, device=device, **shape):
        launch(device, device.load(ptx).program(name), arguments, **shape)

    return cuda


class Tracer:
    """An engine that keeps each step after FRAME's own, as its pc and two masks of lanes."""

    def __init__(self):
        self.steps = []

    def launch(self, launch):
        def quantum(warps, turn):
            while (index := run_one_chunk(warps, turn)) >= 0:
                for step in warps["steps"][index, : warps["step_count"][index]].tolist():
                    if step[PC] >= FRAME_INSTRUCTIONS:
                        pc = step[PC] - FRAME_INSTRUCTIONS
                        self.steps.append((pc, step[ACTIVE], step[EXECUTED]))

        Scheduler(launch).run(quantum)

    def copied(self, address, size, to_device):
        pass


@pytest.fixture
def trace(gpu, run):
    def trace(body, *arguments, **options):
        device = Device(gpu, Tracer())
        run(body, *arguments, device=device, **options)
        return device.engine.steps

    return trace
