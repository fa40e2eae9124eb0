import subprocess
from pathlib import Path

import pytest

import synth
from synth.emulator.device import Device, Executor
from synth.errors import AddressError, CaptureError, CompileError, LaunchError, UnsupportedError
from synth.frontend import Recording, checks, prepare
from synth.frontend.clang import BuildOptions

SOURCE = Path(__file__).parent / "programs" / "opencl_calls.c"

pytestmark = [pytest.mark.opencl, pytest.mark.usefixtures("clang")]


@pytest.fixture(scope="module")
def host(gpu, toolkit, clang, tmp_path_factory):
    return prepare(SOURCE, gpu, toolkit, [], tmp_path_factory.mktemp("opencl"))


@pytest.mark.parametrize("case", ["arguments", "events"])
def test_a_host_gets_the_results_that_opencl_promises(host, run, case):
    assert run(host, case) == ""


def test_a_recording_replays_to_the_same_memory(host, run, gpu, tmp_path):
    first, second, recording = Device(gpu), Device(gpu), Recording(tmp_path)
    run(host, "memory", device=first, recording=recording)
    recording.replay(second)
    assert second.launches == 3 and first.memory.digest() == second.memory.digest()


def test_a_range_has_offsets_and_a_kernel_prints(host, run, capsys):
    run(host, "ranges")
    assert capsys.readouterr().out == "at 5 1.5\n"


def test_kernels_of_one_name_are_told_apart_only_if_they_differ(
    host, run, gpu, monkeypatch, tmp_path
):
    class Namer(Executor):
        def launch(self, launch):
            names.append(launch.program.kernel.name)
            super().launch(launch)

    names, folder = [], tmp_path / "my folder" / "in here"
    folder.mkdir(parents=True)
    text = "\ufeffkernel void count(global int *x) {\r\n*x += STEP; }\r\n"
    (folder / "count.h").write_bytes(text.encode())
    monkeypatch.chdir(tmp_path)
    run(host, "programs", device=Device(gpu, Namer()))
    assert names == ["count", "count", "count_v2", "count_v3"]


@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        ("cpu", CaptureError, "status 1, after clGetDeviceIDs returned CL_DEVICE_NOT_FOUND"),
        ("source", CaptureError, r"(?s)BUILD_PROGRAM_FAILURE.*\nprogram.cl:1:\d+: error.*'STEP'"),
        ("overrun", AddressError, "clEnqueueReadBuffer.*1,024 bytes at offset 4 overrun"),
        ("image", UnsupportedError, "clCreateImage: images and samplers are not supported"),
        ("never", UnsupportedError, "waits for a user event"),
        ("argument", LaunchError, r"argument 0 \(x\) of count is not set.*8 bytes, not 4"),
        ("released", LaunchError, "is a buffer that was released"),
        ("uneven", LaunchError, r"\(32, 1, 1\) does not divide the global size \(100, 1, 1\)"),
    ],
)
def test_a_mistake_is_named(host, run, case, error, message):
    with pytest.raises(error, match=message):
        run(host, case)


def test_a_program_linked_to_a_real_loader_is_captured(gpu, toolkit, clang, run, tmp_path):
    subprocess.run(["gcc", SOURCE, "-lOpenCL", "-o", tmp_path / "built"], check=True)
    host = prepare(tmp_path / "built", gpu, toolkit, [], tmp_path)
    assert (run(host, "events"), host.compiler) == ("", clang.name)


def test_cc_takes_what_a_makefile_gives_gcc(gpu, toolkit, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plain.c").write_text("int class;")
    Path("really_cpp.c").write_text("#include <CL/cl.h>\nnamespace n {}")
    for source in ("plain.c", "really_cpp.c", str(SOURCE)):
        synth.cc(["-Wall", "-mcmodel=medium", "-c", source])
    synth.cc(["plain.o", "really_cpp.o", "opencl_calls.o", "-o", "made", "-lOpenCL"])
    assert run(prepare(Path("made"), gpu, toolkit, [], tmp_path), "events") == ""
    with pytest.raises(CompileError, match=r"g\+\+ failed"):
        synth.cc(["-c", "plain.c"], host="g++")


def test_build_options_are_opencls_and_no_others():
    parsed = BuildOptions.parse('-D A=1 -I"a b" -cl-opt-disable -cl-nv-maxrregcount=32 -Werror')
    assert parsed == BuildOptions(("-DA=1", "-Ia b", "-Werror"), 32)
    for text in ("-o file", "-Wl,x", '-I"open'):
        with pytest.raises(CompileError, match="build option"):
            BuildOptions.parse(text)


def test_the_compilers_paths_can_be_set(clang, tmp_path, monkeypatch):
    def found():
        return {each.name: each for each in checks() if each.name in ("clang", "libclc")}

    (tmp_path / "mine").symlink_to(clang.path)
    (tmp_path / clang.libclc.name).symlink_to(clang.libclc)
    monkeypatch.setenv("SYNTH_CLANG", str(tmp_path / "mine"))
    monkeypatch.setenv("SYNTH_LIBCLC", str(tmp_path))
    assert all(each.found and str(tmp_path) in each.detail for each in found().values())
    monkeypatch.setenv("SYNTH_CLANG", "/bin/ls")
    monkeypatch.setenv("SYNTH_LIBCLC", "absent")
    assert all(not each.found and "apt install" in each.remedy for each in found().values())
