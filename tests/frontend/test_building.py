import subprocess
from pathlib import Path

import pytest

from synth.errors import CaptureError, CompileError, ToolError, UnsupportedError
from synth.frontend import Toolkit, cc, kernel_registers, prepare, registers
from synth.frontend.fatbin import extract_ptx

KERNEL = """
static __global__ void set(int *out) { *out = VALUE; }
extern "C" int NAME(void) {
    int *device, value;
    cudaMalloc(&device, sizeof value);
    set<<<1, 1>>>(device);
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}
"""
MAIN = """
#include <stdio.h>
#include <cuda_runtime_api.h>
#include <nvToolsExt.h>
int first(void), second(void);
int main(void) {
    struct cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    nvtxRangePush("work");
    printf("%d %d %d", first(), second(), properties.deviceOverlap);
    return cudaThreadSynchronize();
}
"""
SMALLEST = "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    Path(name).write_text(text)
    return Path(name)


def test_a_legacy_makefiles_steps_make_a_capturable_program(gpu, toolkit, run, tmp_path):
    written("kernel.cu", KERNEL)
    written("main.c", MAIN)
    old_target = ["-gencode", "arch=compute_20,code=sm_20", "-gencode=arch=compute_13,code=sm_13"]
    cc([*old_target, "-DNAME=first", "-DVALUE=1", "-c", "kernel.cu", "-o", "a.o"], toolkit)
    cc(["-arch", "sm_35", "-DNAME=second", "-DVALUE=2", "-c", "kernel.cu", "-o", "b.o"], toolkit)
    libraries = ["--cudart=static", "-lcudart_static", "-l", "cuda,m", "-lnvToolsExt"]
    # An RPATH comes before LD_LIBRARY_PATH, and this one holds the real runtime.
    rpath = ["-Xlinker", f"--disable-new-dtags,-rpath={toolkit.nvcc.parent.parent / 'lib'}"]
    cc(["main.c", "a.o", "b.o", *libraries, *rpath, "-o", "program"], toolkit)
    host = prepare(Path("program"), gpu, toolkit, [], tmp_path)
    assert (run(host), host.compiler) == ("1 2 1", "CUDA 13")


def test_relocatable_code_runs_from_its_parts(gpu, toolkit, run, tmp_path):
    source = written("main.cu", KERNEL + "int main() { return first() != 9; }")
    host = prepare(source, gpu, toolkit, ["-rdc=true", "-DNAME=first", "-DVALUE=9"], tmp_path)
    assert run(host) == ""


def test_a_lone_cpp_file_is_cuda_and_paths_may_hold_spaces(gpu, toolkit, run, monkeypatch):
    folder = Path("a b").absolute()
    folder.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    source = written("a b/lone.cpp", "#include <cuda_profiler_api.h>\n" + SMALLEST)
    host = prepare(source, gpu, toolkit, [], folder)
    assert (run(host), host.compiler) == ("", toolkit.name)


def test_thrust_does_not_take_our_markers_for_the_whole_of_nvtx(toolkit):
    preprocessed = cc(["-E", str(written("t.cu", "#include <thrust/for_each.h>"))], toolkit).stdout
    assert "for_each" in preprocessed and "nvtxDomainHandle_t" not in preprocessed


def test_a_library_of_sass_is_refused_when_it_is_called(gpu, toolkit, run, tmp_path):
    written("mock.c", "void cublasCreate_v2(void) {}")
    subprocess.run(["gcc", "-shared", "mock.c", "-o", "libcublas.so"], check=True)
    text = """extern "C" void cublasCreate_v2();
    __global__ void k() {}
    int main(int count, char **) { k<<<1, 1>>>(); if (count > 1) cublasCreate_v2(); }"""
    host = prepare(written("blas.cu", text), gpu, toolkit, ["-L.", "-lcublas"], tmp_path)
    run(host)
    with pytest.raises(UnsupportedError, match="cublasCreate from cuBLAS, which holds only SASS"):
        run(host, "call")


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("int main() {\n  return missing;\n}", CompileError, r'bad.cu\(2\).*"missing"'),
        ("#include <cublas_v2.h>", UnsupportedError, "needs cuBLAS"),
    ],
)
def test_source_that_cannot_be_built_is_refused(gpu, toolkit, tmp_path, text, error, message):
    with pytest.raises(error, match=message):
        prepare(written("bad.cu", text), gpu, toolkit, [], tmp_path)


def test_built_files_that_cannot_be_captured_are_refused(gpu, toolkit, tmp_path):
    written("sass.cu", SMALLEST)
    sass_only = [toolkit.nvcc, "-gencode", "arch=compute_75,code=sm_75"]
    subprocess.run([*sass_only, "-c", "sass.cu"], check=True)
    subprocess.run([*sass_only, "sass.o", "-o", "static"], check=True)
    cc(["sass.o", "-o", "shared"], toolkit)
    for path, message in [
        ("static", "has a static CUDA runtime.*synth cc"),
        ("shared", "holds no PTX.*synth cc"),
        ("sass.o", "it is not a program"),
        ("/bin/sh", "is not a CUDA or OpenCL program"),
        (written("notes.txt", "text"), "is not a built program"),
        (written("cut", "\x7fELF"), "damaged"),
        ("absent.cu", "cannot read absent.cu: No such file"),
        (".", "Is a directory"),
    ]:
        with pytest.raises(CaptureError, match=message):
            prepare(Path(path), gpu, toolkit, [], tmp_path)


@pytest.mark.parametrize(("path", "message"), [("absent", "cannot run"), ("/bin/ls", "not nvcc")])
def test_a_wrong_nvcc_is_named(path, message):
    with pytest.raises(ToolError, match=message):
        Toolkit.find(Path(path))


def test_the_target_is_the_newest_that_the_gpu_runs_or_the_oldest_there_is(toolkit):
    assert [toolkit.target_for(each) for each in (70, 75, 85, 86)] == [75, 75, 80, 86]


HUNGRY = """
extern "C" __global__ void hungry(float *data, int trips) {
    float held[48];
    _Pragma("unroll") for (int i = 0; i < 48; i++) held[i] = data[i];
    while (trips--) _Pragma("unroll") for (int i = 0; i < 48; i++) held[i] *= held[(i + 7) % 48];
    _Pragma("unroll") for (int i = 0; i < 48; i++) data[i] = held[i];
}
extern "C" __global__ void light() {}
"""


def test_the_highest_target_is_extracted_and_registers_are_counted_by_kernel(toolkit):
    targets = [f"-gencode=arch=compute_{n},code=[compute_{n},sm_{n}]" for n in (86, 75)]
    source = written("k.cu", HUNGRY)
    subprocess.run([toolkit.nvcc, *targets, "-maxrregcount=32", "-fatbin", source], check=True)
    ptx = extract_ptx(Path("k.fatbin").read_bytes())
    assert (ptx.target, ptx.max_registers) == (86, 32)
    assert ptx.text.startswith(".version") and "Fatbin" not in ptx.text
    assert kernel_registers(ptx.text, "hungry", toolkit) > 48
    assert kernel_registers(ptx.text, "hungry", toolkit, ptx.max_registers) == 32
    assert kernel_registers(ptx.text, "light", toolkit) < 8
    with pytest.raises(CompileError, match="registers of absent"):
        kernel_registers(ptx.text, "absent", toolkit)


def test_many_kernels_take_few_runs_of_ptxas_and_keep_their_own_counts(toolkit, monkeypatch):
    def entry(live):
        loads = "".join(f"ld.volatile.global.u32 r{n}, [a];" for n in range(live))
        stores = "".join(f"st.volatile.global.u32 [a], r{n};" for n in range(live))
        head = f".entry k{live}(.param .u64 p) {{ .reg .b32 r<{live}>; .reg .b64 a;"
        return f"{head} ld.param.u64 a, [p]; {loads} {stores} ret; }}\n"

    runs, run_tool = [], registers.run_tool
    monkeypatch.setattr(registers, "run_tool", lambda words: runs.append(words) or run_tool(words))
    header, sizes = ".version 7.0\n.target sm_75\n.address_size 64\n", range(30, 190, 8)
    module = header + "".join(map(entry, sizes))
    counts = [kernel_registers(module, f"k{live}", toolkit) for live in sizes]
    assert len(runs) < len(sizes) / 2
    assert all(live < count <= live + 8 for live, count in zip(sizes, counts, strict=True))
