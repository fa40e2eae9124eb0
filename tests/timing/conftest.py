import struct

import pytest

from synth.emulator.device import Device, Launch
from synth.gpus import load_gpu
from synth.timing import Simulator

_MODULE = """
.version 7.0
.target sm_75
.address_size 64
.visible .entry probe(.param .u64 buffer) {{
    .reg .pred %p<4>;
    .reg .b32 %r<16>, %thread, %global, %trip;
    .reg .b64 %d<4>, %buffer;
    .reg .f32 %f<16>;
    .reg .f64 %fd<4>;
    .shared .align 4 .b8 tile[4096];
    .local .align 4 .b8 stack[64];
    ld.param.u64 %buffer, [buffer];
    mov.u32 %thread, %tid.x;
    mov.u32 %r14, %ctaid.x;
    mov.u32 %r15, %ntid.x;
    mad.lo.u32 %global, %r14, %r15, %thread;
    {body}
    ret;
}}
"""


class Bench:
    """An RTX 2060, perhaps changed, that runs PTX statements with a buffer of zeros."""

    def __init__(self, changes=None, progress=None, threads=1):
        self.gpu = load_gpu("rtx2060").changed(changes or {})
        self.simulator = Simulator(self.gpu, progress, threads=threads)
        self.device = Device(self.gpu, self.simulator)
        self.buffer = self.device.allocate(64 << 20)

    def run(self, body, blocks=1, threads=32, registers=16):
        program = self.device.load(_MODULE.format(body=body)).program("probe")
        params = struct.pack("<Q", self.buffer)
        self.device.launch(Launch(program, (blocks, 1, 1), (threads, 1, 1), params, registers))
        return self.simulator.launches[-1]

    def cycles_each(self, statements, before="", count=32, **shape):
        """What one more copy of the statements costs, apart from starting and draining."""
        short, long = (self.run(before + statements * n, **shape) for n in (count, 2 * count))
        return (long.cycles - short.cycles) / count

    def word(self, index):
        return self.device.read(self.buffer + 4 * index, 4).cast("I")[0]


@pytest.fixture
def bench():
    return Bench()


@pytest.fixture
def bench_with():
    return Bench
