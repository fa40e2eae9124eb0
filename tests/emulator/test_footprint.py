"""What an engine holds follows the machine, and not the grid."""

import tracemalloc

import pytest

from synth.emulator.device import Device, Executor
from synth.profile.observer import observe
from synth.profile.reuse import new_stack
from synth.profile.watchlist import Watchlist
from synth.timing import Simulator


class Observer(Executor):
    def launch(self, launch):
        observe(launch, Watchlist(launch.program), new_stack())


@pytest.mark.parametrize("engine", [lambda _gpu: Executor(), lambda _gpu: Observer(), Simulator])
def test_ten_times_the_blocks_take_no_more_memory(run, gpu, engine):
    def peak_bytes(blocks):
        device = Device(gpu, engine(gpu))
        words = device.allocate(4 * 64 * blocks)
        tracemalloc.start()
        run("st.global.u32 [%mine], %t;", words, grid=blocks, block=64, device=device)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    peak_bytes(1)
    assert peak_bytes(20_000) < peak_bytes(2_000) + 64 * 1024
