import pytest

from synth.emulator.device import Device
from synth.frontend import Recording


def spying(gpu):
    """A device, and the list of the calls that are made on it."""
    device, seen = Device(gpu), []

    def spy(name, method):
        def call(*args):
            seen.append((name, *map(comparable, args)))
            return method(*args)

        return call

    for name in ("load", "allocate", "free", "write", "read", "copy", "fill", "launch"):
        setattr(device, name, spy(name, getattr(device, name)))
    return device, seen


def comparable(arg):
    if hasattr(arg, "program"):
        shape = arg.grid, arg.block, arg.registers, arg.dynamic_shared_bytes
        return arg.program.kernel.name, shape, arg.params
    return bytes(arg) if isinstance(arg, memoryview) else arg


@pytest.mark.parametrize("case", ["arguments", "copies", "symbols", "statuses"])
def test_a_replay_makes_the_same_calls(calls, run, gpu, tmp_path, case):
    recording = Recording(tmp_path)
    (first, captured), (second, replayed) = spying(gpu), spying(gpu)
    run(calls, case, device=first, recording=recording)
    recording.replay(second)
    assert replayed == captured != []


def test_a_replay_stops_after_the_launch_asked_for(calls, run, gpu, tmp_path):
    recording = Recording(tmp_path)
    address, first = run(calls, "accumulate", recording=recording).split()
    for launches, added in [(1, 1), (2, 11), (None, 111)]:
        device = Device(gpu)
        recording.replay(device, launches)
        assert device.read(int(address, 16), 4).cast("i")[0] == int(first) + added
