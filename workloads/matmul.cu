// Dense matrix product, one thread for each output, straight from global memory.
#include "workload.h"

__global__ void matmul(const float *a, const float *b, float *c, int n) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n || col >= n) return;

    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the side of the matrices", 224, 1, 16384);
    Random random(1);
    std::vector<float> a = random.units(n * n), b = random.units(n * n);

    DeviceArray<float> d_a(a), d_b(b), d_c(n * n);
    dim3 block(32, 8), grid(ceil_div(n, block.x), ceil_div(n, block.y));
    matmul<<<grid, block>>>(d_a.data(), d_b.data(), d_c.data(), n);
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
