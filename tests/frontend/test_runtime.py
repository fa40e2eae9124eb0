import tracemalloc
from pathlib import Path

import pytest

from synth.emulator.device import Device
from synth.errors import AddressError, LaunchError, UnsupportedError
from synth.frontend import Recording, prepare


@pytest.mark.parametrize(
    "case",
    [
        *("arguments", "copies", "rows", "symbols", "streams", "statuses", "resources", "threads"),
        *("managed", "mapped", "attributes", "boxes"),
    ],
)
def test_the_programs_own_checks_pass(calls, run, capfd, case):
    run(calls, case)
    assert capfd.readouterr().err == ""


def test_properties_describe_the_gpu_and_include_the_dropped_ones(calls, run, gpu):
    dram = gpu.dram
    bandwidth = dram.clock_mhz * 1e6 * dram.transfers_per_clock * dram.bus_bytes * dram.channels
    assert dict(line.split() for line in run(calls, "properties").splitlines()) == {
        "name": "rtx2060",
        "capability": "7.5",
        "sms": "30",
        "clock": f"{gpu.sm.clock_mhz * 1000:.0f}",
        "threads": "1024",
        "l2": str(gpu.l2.size),
        "blocks": str(gpu.sm.max_blocks),
        "shared": "65536",
        "overlap": "1",
        "grid": "65535",
        "bandwidth": f"{bandwidth:.0f}",
    }


@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        ("graph", UnsupportedError, "called cudaGraphCreate"),
        ("crowded", LaunchError, "cooperatively: it has 31 blocks, and rtx2060 holds 30 at once"),
        ("cluster", UnsupportedError, "thread block clusters"),
        ("managed_overrun", AddressError, "cudaMemset: 64 bytes .* allocation of 8 bytes"),
        ("wide", LaunchError, "2048"),
        ("overrun", AddressError, "cudaMemcpy: 64 bytes .* overrun its allocation of 8 bytes"),
        ("backwards", AddressError, "destination .* is device memory, but its kind says host"),
        ("null", AddressError, "cudaMemcpy: cannot write host memory at 0x0"),
        ("symbol_overrun", AddressError, "overrun table, which has 16"),
        ("symbol_address", AddressError, "the variable itself, not its address"),
    ],
)
def test_a_bad_call_names_its_cause(calls, run, case, error, message):
    with pytest.raises(error, match=message):
        run(calls, case)


def test_a_large_copy_is_never_held_whole(calls, run, tmp_path):
    buffer_bytes = 64 << 20
    run(calls, "copies")
    tracemalloc.start()
    try:
        run(calls, "large", recording=Recording(tmp_path))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < buffer_bytes // 4


def test_a_replay_has_what_the_host_wrote_to_managed_memory(calls, run, gpu, tmp_path):
    captured, replayed, recording = Device(gpu), Device(gpu), Recording(tmp_path)
    run(calls, "managed", device=captured, recording=recording)
    recording.replay(replayed)
    assert replayed.memory.digest() == captured.memory.digest()


@pytest.mark.parametrize("name", ["textures", "managed_variables"])
def test_a_program_with_special_variables_passes_its_checks(gpu, toolkit, run, tmp_path, name):
    source = Path(__file__).parent / "programs" / f"{name}.cu"
    assert run(prepare(source, gpu, toolkit, [], tmp_path)) == ""
