import shutil
from pathlib import Path

import numpy as np
import pytest

import synth
from synth.errors import CaptureError, FormatError, LaunchError, SynthError, UsageError
from synth.frontend.bare.arguments import Parameter, packed
from synth.frontend.bare.description import KernelLaunch, LocalMemory
from synth.frontend.bare.file import LaunchFile

KERNELS = Path(__file__).parent / "programs" / "kernels.cu"

# As Triton writes it: parameters of plain bits, one block size, and a scratch pointer at the end.
SCALE = """.version 8.0
.target sm_80
.address_size 64
.visible .entry scale(.param .u64 .ptr .global .align 1 to, .param .u64 from, .param .b32 by,
                      .param .u8 plus, .param .u64 scratch) .reqntid 32 {
    .reg .b32 %r<5>; .reg .b64 %rd<4>;
    ld.param.b64 %rd0, [to]; ld.param.b64 %rd1, [from]; ld.param.b32 %r0, [by];
    ld.param.s8 %r3, [plus]; cvt.rn.f32.s32 %r4, %r3;
    mov.u32 %r1, %tid.x; mul.wide.u32 %rd2, %r1, 4;
    add.s64 %rd0, %rd0, %rd2; add.s64 %rd1, %rd1, %rd2;
    ld.global.b32 %r2, [%rd1]; fma.rn.f32 %r2, %r2, %r0, %r4; st.global.b32 [%rd0], %r2;
    ret;
}"""


@pytest.fixture
def scale(tmp_path):
    path = tmp_path / "scale.ptx"
    path.write_bytes(("\ufeff" + SCALE.replace("\n", "\r\n")).encode())
    return lambda *args, **more: KernelLaunch(path, grid=1, args=args, **more)


def floats(count=32):
    return np.arange(count, dtype=np.float32)


def test_cuda_kernels_share_arrays_and_variables():
    x, y, calls, order = floats(), floats(), np.zeros(1, np.int32), np.arange(32, dtype=np.int16)
    layout = np.dtype([("tag", "i1"), ("scale", "f8"), ("shift", "i4")], align=True)
    symbols = {"weights": np.float32([1, -1]), "calls": calls}
    shape = {"grid": 1, "block": 32}
    profiled = synth.profile_program(
        [
            KernelLaunch(KERNELS, "saxpy", grid=4, block=8, args=[30, 2, x, y], repeat=2),
            KernelLaunch(
                KERNELS, "weigh", **shape, args=[y, np.array((3, 0.5, 7), layout)], symbols=symbols
            ),
            KernelLaunch(KERNELS, "reverse<short, 32>", **shape, args=[order], shared_bytes=128),
        ]
    )
    assert profiled.launches == 4 and profiled.profile.program == "kernels.cu"
    assert np.array_equal(y, np.where(x < 30, 5, 1) * x * np.tile([0.5, -0.5], 16) + 7)
    assert calls[0] == 96 and order.tolist() == list(range(31, -1, -1))


def test_ptx_takes_numbers_as_its_instructions_use_them(scale):
    x, y = floats(), floats()
    x.flags.writeable = False
    assert synth.simulate(scale(y, x, 3, -2)).thread_instructions == 32 * 13
    assert np.array_equal(y, 3 * x - 2)


def test_views_behave_as_they_do_on_the_host(scale):
    whole, strided = floats(96), floats(64)
    first, second = scale(whole[32:], whole, 2, 0, 0), scale(strided[::2], whole[32:64], 1, 1, 0)
    synth.profile_program([first, second])
    assert np.array_equal(whole, np.r_[floats(), 2 * floats(), floats() + 64])
    assert np.array_equal(strided[::2], 2 * floats() + 1) and strided[3] == 3


@pytest.mark.parametrize(
    ("args", "more", "message"),
    [
        ((floats(), floats(), 1), {}, r"takes 5 arguments \(8 bytes.*not 3"),
        ((floats(), floats(), floats(), 0, 0), {}, "argument 2 of scale: it is not a pointer"),
        ((floats(), floats(), 1, 0.5, 0), {}, "0.5 does not fit uint8: whole numbers"),
        ((floats(), floats(), 1, 256, 0), {}, "256 does not fit uint8"),
        ((floats(), floats(), 1e60, 0, 0), {}, "does not fit float32"),
        ((floats(), [1.0], 1, 0, 0), {}, "not a list"),
        ((floats(), np.array([None]), 1, 0, 0), {}, "holds no numbers"),
        ((floats(), floats(), 1, 0, 0), {"block": 64}, r"requires the block \(32,\)"),
        ((floats(), floats(), 1, 0, 0), {"kernel": "shift"}, "named `shift`: it has scale"),
        ((floats(8), floats(), 1, 0, 0), {}, "out of bounds"),
    ],
)
def test_a_wrong_launch_is_refused_and_changes_no_array(scale, args, more, message):
    with pytest.raises(SynthError, match=message):
        synth.profile_program(scale(*args, **more))
    assert args[0][7] == 7


def test_an_array_must_hold_what_the_pointer_points_to_even_with_a_c_name():
    args = [bytes(16), [1, 2], np.ones(4), 1]
    with pytest.raises(LaunchError, match="points to float32, and the array holds float64"):
        synth.profile_program(KernelLaunch(KERNELS, "fill", grid=1, block=1, args=args))


def test_structs_hold_buffers_and_vectors_go_by_value():
    data, first, line = floats(), floats(4), np.float32([2, 1])
    args, symbols = [(np.int32(3), data), line, first, 5], {"spare": (np.int32(7), -floats())}
    synth.profile_program(
        KernelLaunch(KERNELS, "fill", grid=1, block=8, args=args, symbols=symbols)
    )
    assert data[:5].tolist() == [1, 11, 21, 3, 4] and first[3] == -7


@pytest.mark.parametrize(
    ("type", "size", "value", "message"),
    [
        ("int", 4, 2**31, "does not fit int32"),
        ("unsigned int", 4, -1, "does not fit uint32"),
        ("bool", 1, 2, "from 0 to 1"),
        ("float2", 8, 2.0, "takes 2 numbers"),
        ("float __attribute__((ext_vector_type(4)))*", 8, np.ones(4), "holds float64"),
        ("float*", 8, np.ones(4, complex), "holds complex128"),
        ("Span", 16, (3, np.int64(0)), "field needs a type"),
    ],
)
def test_a_value_is_never_reinterpreted(type, size, value, message):
    with pytest.raises(ValueError, match=message):
        packed(value, Parameter(size, None, type), None)


def test_opencl_builtins_agree_with_numpy(clang, tmp_path):
    wanted = {
        "native_exp(x)": np.exp, "native_log(x)": np.log, "native_sin(x)": np.sin,
        "native_log10((float3)x).z": np.log10, "native_tan(x / 4)": lambda x: np.tan(x / 4),
        "native_exp10(x)": lambda x: 10**x, "native_powr(x, 3)": lambda x: x**3,
        "native_rsqrt(x)": lambda x: x**-0.5, "cos(1e5f * x)": lambda x: np.cos(1e5 * x),
        "pow((double)x, 1.5)": lambda x: x**1.5, "atan2(x, 2.0f)": lambda x: np.arctan2(x, 2),
        "staged[31 - i]": lambda x: x[::-1],
    }  # fmt: skip
    rows = "".join(f"y[{32 * row} + i] = {each};" for row, each in enumerate(wanted))
    source = tmp_path / "math.cl"
    source.write_text(
        "kernel void random(global const float *in, global float *y, local float *staged) {"
        "int i = get_global_id(0); float x = in[i];"
        "event_t copied = async_work_group_copy(staged, in, 32, 0); wait_group_events(1, &copied);"
        f"{rows} }}"
    )
    x, y = (floats() + 1) / 8, np.zeros((len(wanted), 32), np.float32)
    launch = KernelLaunch(source, grid=1, block=32, args=[x, y, LocalMemory(128)])
    # A proxy could not declare a kernel with the name of one of libc's functions.
    assert synth.profile_program(launch).profile.kernels[0].name == "random_v1"
    np.testing.assert_allclose(y, [each(x.astype(float)) for each in wanted.values()], 1e-5, 1e-6)


def test_a_launch_file_names_everything_from_its_own_folder(tmp_path):
    folder = tmp_path / "my kernels"
    folder.mkdir()
    shutil.copy(KERNELS, folder)
    np.save(folder / "x.npy", floats())
    (folder / "run.toml").write_text(
        """\ufeffsource = "kernels.cu"
        grid = 1
        block = [32]
        buffers.y = { type = "float", count = 32, fill = 1, save = "y.npy" }

        [[launches]]
        kernel = "saxpy"
        args = [32, 3, { file = "x.npy" }, "y"]

        [[launches]]
        kernel = "weigh"
        symbols.weights = { type = "float32", values = [2, 2] }
        args = ["y", [
            { type = "char", value = 1 }, { type = "double", value = 4 },
            { type = "int", value = -8 }
        ]]
        """,
        newline="\r\n",
    )
    assert synth.profile_program(folder / "run.toml").launches == 2
    assert np.array_equal(np.load(folder / "y.npy"), 24 * floats())


def launch_file(folder, text):
    (folder / "k.toml").write_text(f'source = "k.cu"\n{text}')
    return LaunchFile(folder / "k.toml")


def test_launches_share_a_buffer_that_they_take_from_the_top(tmp_path):
    text = 'grid = 1\nargs = [{ type = "int", count = 1, save = "x.npy" }]\n' + "[[launches]]\n" * 2
    first, second = launch_file(tmp_path, text).launches
    assert first.args[0] is second.args[0]


def test_random_buffers_are_repeatable_and_differ_from_each_other(tmp_path):
    buffer = '{ type = "uint", count = 500, fill = "random", low = 5, high = 9 }'
    text = f"grid = 1\nargs = [{buffer}, {buffer}]"
    (a, b), (again, _) = (launch_file(tmp_path, text).launches[0].args for _ in range(2))
    assert a.dtype == np.uint32 and set(a) == {5, 6, 7, 8}
    assert np.array_equal(a, again) and not np.array_equal(a, b)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid = \n", r"k.toml: .*line 2"),
        ("gird = 1", "`gird`: there is no such key; did you mean `grid`"),
        ("", "`grid` is missing"),
        ("grid = [1, 0]", "the grid is one to three whole numbers"),
        ('grid = 1\nargs = [1, "x"]', r"argument 1: there is no \[buffers.x\]"),
        ("grid = 1\nargs = [{ count = 4 }]", "argument 0: it needs a `type`"),
        ('grid = 1\nbuffers.x = { type = "int" }', "buffer x: .*exactly one of"),
        ('grid = 1\nargs = [{ type = "int8", values = [300] }]', "300"),
        ('grid = 1\nargs = [{ type = "int", count = 4, fill = "random" }]', "need `high`"),
        ('grid = 1\nargs = [{ type = "int", count = 1_000_000_000_000 }]', "no room"),
        ('grid = 1\nargs = [{ file = "x.npy" }]', "cannot read .*x.npy"),
        ('grid = 1\nargs = [{ type = "int", file = "x.csv" }]', "neither a .npy file nor raw"),
        ('grid = 1\nargs = [{ type = "int8", count = 200, fill = "range" }]', "199 does not fit"),
        ('grid = 1\nargs = [{ type = "int", count = 1, fill = "rand" }]', 'a number, "random" or'),
        ('[buffers.x]\ntype = "int"\ngrid = 1', "`grid` is a launch's key, and goes above"),
    ],
)
def test_a_mistake_in_a_launch_file_is_placed(tmp_path, text, message):
    with pytest.raises(FormatError, match=message):
        launch_file(tmp_path, text)


def test_a_kernel_needs_a_launch_and_takes_no_program_arguments():
    with pytest.raises(CaptureError, match="holds only kernels"):
        synth.profile_program("k.cl")
    with pytest.raises(UsageError, match="only a program takes arguments"):
        synth.profile_program("k.toml", args=["1"])
