// Sum of an array. Each block folds its share in a shared-memory tree, and further launches fold
// the blocks' sums until one is left.
#include "workload.h"

constexpr int THREADS = 256;
constexpr int VALUES_PER_BLOCK = 4 * THREADS;

__global__ void sum_blocks(const unsigned *values, unsigned *sums, int n) {
    __shared__ unsigned partial[THREADS];
    int t = threadIdx.x;

    unsigned sum = 0;
    for (int i = blockIdx.x * THREADS + t; i < n; i += gridDim.x * THREADS) sum += values[i];
    partial[t] = sum;
    __syncthreads();

    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] = partial[0];
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the number of values", 2000000, 2, 1 << 30);
    Random random(4);
    std::vector<unsigned> values(n);
    unsigned expected = 0;
    for (unsigned &value : values) {
        value = random.bits();
        expected += value;
    }

    DeviceArray<unsigned> d_values(values), d_sums(ceil_div(n, VALUES_PER_BLOCK));
    for (int left = n; left > 1;) {
        int blocks = ceil_div(left, VALUES_PER_BLOCK);
        sum_blocks<<<blocks, THREADS>>>(d_values.data(), d_sums.data(), left);
        d_values.swap(d_sums);
        left = blocks;
    }
    finish_launches();

    unsigned sum;
    require(cudaMemcpy(&sum, d_values.data(), sizeof sum, cudaMemcpyDeviceToHost));
    return verdict(sum == expected);
}
