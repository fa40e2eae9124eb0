import subprocess

from synth.frontend import cc, prepare

KERNEL = """
__global__ void nothing() {}
extern "C" void launch() { nothing<<<1, 1>>>(); }
"""
MAIN = """
#include <cuda_runtime.h>
#include <stdio.h>
void launch(void);
int main(void) {
    struct cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    launch();
    printf("%d", properties.deviceOverlap);
    return cudaThreadSynchronize();
}
"""
MAKEFILE = """
app: main.c kernel.cu
\t$(CUDA)/bin/nvcc -arch sm_20 -I$(CUDA)/include -c kernel.cu
\tgcc -I$(CUDA)/include main.c kernel.o -L$(CUDA)/lib64 -lcudart -lcuda -o app
"""


def test_a_makefile_that_wants_a_toolkits_folder_builds_for_capture(gpu, toolkit, run, tmp_path):
    for name, text in {"kernel.cu": KERNEL, "main.c": MAIN, "Makefile": MAKEFILE}.items():
        (tmp_path / name).write_text(text)
    home = cc(["--print-home"], toolkit).stdout.strip()
    subprocess.run(["make", f"CUDA={home}"], cwd=tmp_path, check=True)
    assert run(prepare(tmp_path / "app", gpu, toolkit, [], tmp_path)) == "1"
