// Dense matrix product that stages square tiles of both inputs in shared memory.
#include "workload.h"

constexpr int TILE = 16;

__global__ void matmul_tiled(const float *a, const float *b, float *c, int n) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;

    float sum = 0;
    for (int base = 0; base < n; base += TILE) {
        a_tile[ty][tx] = row < n && base + tx < n ? a[row * n + base + tx] : 0;
        b_tile[ty][tx] = col < n && base + ty < n ? b[(base + ty) * n + col] : 0;
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; k++) sum += a_tile[ty][k] * b_tile[k][tx];
        __syncthreads();
    }
    if (row < n && col < n) c[row * n + col] = sum;
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the side of the matrices", 256, 1, 16384);
    Random random(2);
    std::vector<float> a = random.units(n * n), b = random.units(n * n);

    DeviceArray<float> d_a(a), d_b(b), d_c(n * n);
    dim3 block(TILE, TILE), grid(ceil_div(n, TILE), ceil_div(n, TILE));
    matmul_tiled<<<grid, block>>>(d_a.data(), d_b.data(), d_c.data(), n);
    finish_launches();
    std::vector<float> c = d_c.to_host();

    bool correct = true;
    for (int i : sample_indices(n * n, 1024)) {
        int row = i / n, col = i % n;
        double sum = 0;
        for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
        correct &= is_near(c[i], sum, 1e-4);
    }
    return verdict(correct);
}
