// Histogram of an 8-bit image. Each block counts with atomics in shared memory, then adds its
// counts to the global ones. Mid-tones are the most common, so lanes often collide.
#include <algorithm>

#include "workload.h"

constexpr int BINS = 256;
constexpr int THREADS = 256;
constexpr int MOST_BLOCKS = 960;

__global__ void histogram(const unsigned char *pixels, unsigned *counts, int n) {
    __shared__ unsigned block_counts[BINS];
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) block_counts[bin] = 0;
    __syncthreads();

    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&block_counts[pixels[i]], 1);
    __syncthreads();

    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x)
        if (block_counts[bin] > 0) atomicAdd(&counts[bin], block_counts[bin]);
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the number of pixels", 4000000, 1, 2000000000);
    Random random(8);
    std::vector<unsigned char> pixels(n);
    std::vector<unsigned> expected(BINS);
    for (unsigned char &pixel : pixels) {
        // The mean of four random bytes makes a bell curve.
        uint32_t bits = random.bits();
        pixel = ((bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24)) / 4;
        expected[pixel]++;
    }

    DeviceArray<unsigned char> d_pixels(pixels);
    DeviceArray<unsigned> d_counts(BINS);
    d_counts.clear();
    int blocks = std::min(ceil_div(n, 16 * THREADS), MOST_BLOCKS);
    histogram<<<blocks, THREADS>>>(d_pixels.data(), d_counts.data(), n);
    finish_launches();
    return verdict(d_counts.to_host() == expected);
}
