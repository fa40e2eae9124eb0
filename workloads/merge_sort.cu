// Bottom-up merge sort. Each thread sorts a short run by insertion. Then each pass merges pairs of
// runs: a thread finds its share of the output by binary search, and merges it key by key.
#include <algorithm>

#include "workload.h"

constexpr int THREADS = 128;
constexpr int SHARE = 8;

__global__ void sort_runs(unsigned *keys, int n) {
    int begin = (blockIdx.x * blockDim.x + threadIdx.x) * SHARE, end = min(begin + SHARE, n);
    for (int i = begin + 1; i < end; i++) {
        unsigned key = keys[i];
        int slot = i;
        for (; slot > begin && keys[slot - 1] > key; slot--) keys[slot] = keys[slot - 1];
        keys[slot] = key;
    }
}

// How many of the first `rank` merged keys come from `a`.
__device__ int taken_from_a(const unsigned *a, int a_size, const unsigned *b, int b_size,
                            int rank) {
    int low = max(0, rank - b_size), high = min(rank, a_size);
    while (low < high) {
        int middle = (low + high) / 2;
        if (a[middle] <= b[rank - middle - 1])
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

__global__ void merge_runs(const unsigned *keys, unsigned *merged, int n, int run) {
    int begin = (blockIdx.x * blockDim.x + threadIdx.x) * SHARE, end = min(begin + SHARE, n);
    if (begin >= n) return;

    int rank = begin % (2 * run), pair = begin - rank;
    int a_size = min(run, n - pair), b_size = min(run, n - pair - a_size);
    const unsigned *a = keys + pair, *b = a + a_size;
    int i = taken_from_a(a, a_size, b, b_size, rank), j = rank - i;
    for (int k = begin; k < end; k++) {
        if (j == b_size || (i < a_size && a[i] <= b[j]))
            merged[k] = a[i++];
        else
            merged[k] = b[j++];
    }
}

// The same for every order of the keys, and almost surely different if one is lost.
uint64_t fingerprint(const std::vector<unsigned> &keys) {
    uint64_t sum = 0;
    for (uint64_t key : keys) sum += key * (key + 1);
    return sum;
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the number of keys", 100000, 1, 1 << 29);
    Random random(12);
    std::vector<unsigned> keys(n);
    for (unsigned &key : keys) key = random.bits();

    DeviceArray<unsigned> d_keys(keys), d_merged(n);
    int blocks = ceil_div(n, THREADS * SHARE);
    sort_runs<<<blocks, THREADS>>>(d_keys.data(), n);
    for (int run = SHARE; run < n; run *= 2) {
        merge_runs<<<blocks, THREADS>>>(d_keys.data(), d_merged.data(), n, run);
        d_keys.swap(d_merged);
    }
    finish_launches();

    std::vector<unsigned> sorted = d_keys.to_host();
    return verdict(std::is_sorted(sorted.begin(), sorted.end()) &&
                   fingerprint(sorted) == fingerprint(keys));
}
