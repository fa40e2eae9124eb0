from synth.frontend import prepare

COMMON = """
#include <stdio.h>
template <int n> __noinline__ __device__ int times(int x) { return n * x; }
static __device__ int own = OWN;
static __noinline__ __device__ int mine() { return own++; }
"""
MAIN = """
extern __device__ int table[3];
__device__ int scaled(int);
__global__ void bump();
__constant__ int offset = 4000;
__global__ void first(int *out) { printf("a"); *out = scaled(table[1]) + mine() + times<2>(*out); }
int main() {
    int *out;
    cudaMallocManaged(&out, sizeof *out);
    *out = 5000;
    bump<<<1, 1>>>();
    first<<<1, 1>>>(out);
    cudaDeviceSynchronize();
    printf("%d", *out);
}
"""
OTHER = """
extern __constant__ int offset;
__device__ int table[3] = {0, 2, 0};
__device__ int scaled(int x) { printf("b"); return times<2>(x) + mine() + offset; }
__global__ void bump() { table[1]++; }
"""


def test_files_share_their_visible_names_and_keep_the_rest(gpu, toolkit, run, tmp_path, capfd):
    main, other = tmp_path / "main.cu", tmp_path / "other.cu"
    main.write_text(COMMON.replace("OWN", "10") + MAIN)
    other.write_text(COMMON.replace("OWN", "200") + OTHER)
    assert run(prepare(main, gpu, toolkit, ["-rdc=true", str(other)], tmp_path)) == "14216"
    assert capfd.readouterr().out == "ab"
