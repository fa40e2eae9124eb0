"""Profiles hand-written PTX, with no compiler and no host program."""

import numpy as np

from synth.emulator.device import Device, Launch
from synth.gpus import load_gpu
from synth.profile.profiler import Profiler
from tests.emulator.conftest import FRAME

GPU = load_gpu("rtx2060")


class Run:
    """A device, with one kernel whose statements go in the emulator tests' FRAME."""

    def __init__(self, body, before=""):
        self.profiler = Profiler()
        self.device = Device(GPU, self.profiler)
        self.program = self.device.load(FRAME.format(before=before, body=body)).program("k")

    def upload(self, array):
        address = self.device.allocate(array.nbytes)
        self.device.write(address, array)
        return address

    def launch(self, *arguments, grid=1, block=32):
        words = [self.upload(each) if isinstance(each, np.ndarray) else each for each in arguments]
        params = np.array(words + [0] * (4 - len(words)), "<u8").tobytes()
        grid, block = ((each, 1, 1) if isinstance(each, int) else each for each in (grid, block))
        self.device.launch(Launch(self.program, grid, block, params, 32))
        return self

    def profile(self):
        return self.profiler.profile("k.ptx", (), "none", GPU.name)


def profile_of(body, *arguments, before="", **shape):
    return Run(body, before).launch(*arguments, **shape).profile()


def stratum_of(body, *arguments, **options):
    ((stratum,),) = (each.strata for each in profile_of(body, *arguments, **options).kernels)
    return stratum


def zeros(words):
    return np.zeros(words, np.uint32)
