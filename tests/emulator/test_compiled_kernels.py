"""Kernels that nvcc built, with and without optimisation and line numbers."""

import io

import numpy as np
import pytest

from synth.emulator.device import Device
from synth.errors import KernelFault, UnsupportedError
from synth.ptx.link import link
from synth.ptx.module import Module

LANE = np.arange(32)


def words(count=32):
    return np.zeros(count, np.int32)


def test_sine_of_a_large_number(cuda):
    x = np.float32([1e6, -1e6, 3e20, 0.5] * 8)
    expected = np.sin(x.astype(float))
    cuda("sines", x)
    np.testing.assert_allclose(x, expected, rtol=1e-6)


def test_double_precision_library(cuda):
    x = np.geomspace(1e-3, 1e15, 32)
    expected = np.cos(x) + x**0.3 + np.log(x) / np.sqrt(x)
    cuda("double_math", x)
    np.testing.assert_allclose(x, expected, rtol=1e-13)


def test_structs_are_passed_and_returned(cuda):
    cuda("structs", out := words())
    parts = np.array([10, 20, 30]) - LANE[:, None] * (np.eye(3, dtype=int)[LANE % 3] + [1, 0, 0])
    assert (out == parts @ [10000, 100, 1] + 6).all()


def test_function_pointers(cuda):
    cuda("pointers", out := words())
    assert (out == np.choose(LANE % 3, [2 * LANE, LANE**2, -LANE])).all()


def test_virtual_calls_that_recur(cuda):
    cuda("virtuals", out := words())
    assert (out == LANE * (11 + 10 * (LANE % 4))).all()


def test_recursion_to_a_different_depth_in_each_lane(cuda):
    cuda("recursive", out := words())
    assert (out == np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89])[LANE % 12] + 2).all()


def test_mutual_recursion(cuda):
    cuda("mutual", out := words())
    assert (out == np.array([1, 1, 2, 2, 3, 3, 4, 5, 5, 6])[LANE % 10]).all()


def test_each_of_128_frames_has_its_own_variables(cuda):
    cuda("frames", out := words(), 124)
    depth = 124 + LANE % 4
    assert (out == depth * (depth + 1)).all()


def test_deeper_recursion_overflows_by_name(cuda):
    with pytest.raises(KernelFault, match=r"kernel frames.*overflowed its call stack.*128"):
        cuda("frames", words(), 5000)


def test_one_generic_access_reaches_three_spaces(cuda):
    cuda("generic", out := words())
    assert (out == 200_100 + np.choose(LANE % 3, [1, 1000, 1])).all()


def test_initialised_variables(cuda):
    cuda("initialised", out := np.zeros(32, np.float32))
    assert (out == np.array([4.5, 4, 12])[LANE % 3] + np.array(list(b"warp"))[LANE % 4]).all()


def test_a_lock_that_lanes_of_one_warp_compete_for(cuda):
    cuda("locked", total := words(1), words(1), grid=3, block=64)
    assert total == 192


def test_grid_barrier(cuda):
    cuda("grid_barrier", out := words(120), words(1), grid=60, block=64)
    assert out[60:].tolist() == list(reversed(range(60)))


def test_blocks_share_a_work_queue(cuda):
    cuda("work_queue", owners := words(4096), words(1), 4096, grid=4)
    assert np.bincount(owners).tolist() == [0, 1024, 1024, 1024, 1024]


def test_printf(cuda, gpu):
    cuda("talks", out := words(), device=Device(gpu, output=(stream := io.StringIO())))
    assert stream.getvalue().splitlines() == [
        "0| 0.50|ok  |a|0x10000000000|007%|1.000000e+10",
        "-1| 1.50|ok  |b|0x10000000000|007%|1.000000e+10",
        "[   5] ab -3",
    ]
    assert out[:3].tolist() == [7, 7, 0]


def test_printf_goes_to_standard_output_by_default(cuda, capsys):
    cuda("prints_wild", np.frombuffer(b"hello\0", np.uint8).copy(), block=2)
    assert capsys.readouterr().out == "hellohello"


def test_printf_of_a_string_with_no_end(cuda):
    with pytest.raises(KernelFault, match=r"prints_wild.*the string at \w+ is out of bounds"):
        cuda("prints_wild", np.ones(4, np.uint8))


def test_a_failed_assertion_names_its_line(cuda, ptx):
    cuda("asserts", words())
    line = r"kernels\.cu:\d+" if ".loc\t" in ptx else r"PTX line \d+"
    with pytest.raises(KernelFault, match=f"kernel asserts, {line}.*failed an assertion"):
        cuda("asserts", words() + 1)


@pytest.mark.parametrize(
    ("kernel", "feature"),
    [
        ("allocates", "device malloc"),
        ("samples", "textures"),
        ("launches", "dynamic parallelism"),
    ],
)
def test_refusal_names_the_feature_and_spares_other_kernels(device, ptx, kernel, feature):
    module = device.load(ptx)
    with pytest.raises(
        UnsupportedError, match=rf"kernel {kernel}, (PTX line |kernels.cu:)\d+.*{feature}"
    ):
        module.program(kernel)
    assert module.program("pointers").kernel.name == "pointers"


def test_kernels_survive_being_stored_as_text(ptx):
    module = Module(ptx)
    for name in ("sines", "structs", "virtuals", "frames", "generic", "initialised", "talks"):
        kernel = link(module, name)
        again = link(Module(kernel.as_module()), name)
        for part in ("body", "labels", "params", "variables", "registers"):
            assert getattr(again, part) == getattr(kernel, part)
        assert again.as_module() == kernel.as_module()
