// Exclusive prefix sum. Each block scans its tile with an up-sweep and a down-sweep, the tiles'
// totals are scanned in turn, and a last kernel adds them back.
#include "workload.h"

constexpr int THREADS = 256;
constexpr int TILE = 2 * THREADS;

__global__ void scan_tiles(unsigned *values, unsigned *totals, int n) {
    __shared__ unsigned tile[TILE];
    int t = threadIdx.x;
    int low = blockIdx.x * TILE + t, high = low + THREADS;
    tile[t] = low < n ? values[low] : 0;
    tile[t + THREADS] = high < n ? values[high] : 0;

    for (int stride = 1; stride < TILE; stride *= 2) {
        __syncthreads();
        int right = 2 * stride * (t + 1) - 1;
        if (right < TILE) tile[right] += tile[right - stride];
    }
    if (t == 0) {
        totals[blockIdx.x] = tile[TILE - 1];
        tile[TILE - 1] = 0;
    }
    for (int stride = TILE / 2; stride > 0; stride /= 2) {
        __syncthreads();
        int right = 2 * stride * (t + 1) - 1;
        if (right < TILE) {
            unsigned left_sum = tile[right - stride];
            tile[right - stride] = tile[right];
            tile[right] += left_sum;
        }
    }
    __syncthreads();

    if (low < n) values[low] = tile[t];
    if (high < n) values[high] = tile[t + THREADS];
}

__global__ void add_offsets(unsigned *values, const unsigned *offsets, int n) {
    int i = blockIdx.x * TILE + threadIdx.x;
    if (i < n) values[i] += offsets[blockIdx.x];
}

void scan(unsigned *d_values, int n) {
    int tiles = ceil_div(n, TILE);
    DeviceArray<unsigned> d_totals(tiles);
    scan_tiles<<<tiles, THREADS>>>(d_values, d_totals.data(), n);
    if (tiles > 1) {
        scan(d_totals.data(), tiles);
        add_offsets<<<tiles, TILE>>>(d_values, d_totals.data(), n);
    }
    finish_launches();
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the number of values", 500000, 1, 1 << 30);
    Random random(5);
    std::vector<unsigned> values(n);
    for (unsigned &value : values) value = random.below(100);

    DeviceArray<unsigned> d_values(values);
    scan(d_values.data(), n);
    std::vector<unsigned> prefixes = d_values.to_host();

    bool correct = true;
    unsigned sum = 0;
    for (int i = 0; i < n; i++) {
        correct &= prefixes[i] == sum;
        sum += values[i];
    }
    return verdict(correct);
}
