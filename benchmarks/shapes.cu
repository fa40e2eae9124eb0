// Programs of awkward shapes, for speed.py. One macro chooses the shape, and gives its size.
#include <utility>

#include "../workloads/workload.h"

__global__ void add_one(unsigned *x) { x[threadIdx.x] += 1; }

#if defined(LAUNCHES)
static void run(unsigned *x) {
    for (int launch = 0; launch < LAUNCHES; launch++) add_one<<<1, 32>>>(x);
}

#elif defined(INSTRUCTIONS)
// Each step is about ten instructions, with a load and a guarded store.
template <int STEP> __device__ __forceinline__ unsigned step(unsigned *mine, unsigned value) {
    value = (value ^ value >> 7) * (2 * STEP + 3) + __ldg(mine + STEP % 64 * 4096 + STEP / 64);
    if (blockIdx.x * (2 * STEP + 1) & 16) mine[(64 + STEP % 64) * 4096] = value;
    return value;
}

template <int... STEP> __device__ void steps(unsigned *mine, std::integer_sequence<int, STEP...>) {
    unsigned value = threadIdx.x, in_order[] = {(value = step<STEP>(mine, value))...};
    mine[128 * 4096] = in_order[sizeof...(STEP) - 1];
}

__global__ void long_kernel(unsigned *x) {
    steps(x + blockIdx.x * 128 + threadIdx.x, std::make_integer_sequence<int, INSTRUCTIONS / 10>());
}

static void run(unsigned *x) { long_kernel<<<30, 128>>>(x); }

#elif defined(KERNELS)
template <int N> __global__ void numbered(unsigned *x, int trips) {
    unsigned *mine = x + blockIdx.x * blockDim.x + threadIdx.x;
    for (int trip = 0; trip < trips; trip++) mine[trip * 4096] = mine[trip * 4096] * N + trip;
}

template <int... N> static void run_each(unsigned *x, std::integer_sequence<int, N...>) {
    for (auto kernel : {numbered<N + 2>...}) kernel<<<30, 128>>>(x, 8);
}

static void run(unsigned *x) { run_each(x, std::make_integer_sequence<int, KERNELS>()); }

#elif defined(TRIPS)
__global__ void long_loop(unsigned *x, int trips) {
    unsigned value = threadIdx.x;
    for (int trip = 0; trip < trips; trip++) value = value * value + 1;
    x[threadIdx.x] = value;
}

static void run(unsigned *x) { long_loop<<<1, 32>>>(x, TRIPS); }

#elif defined(MEGABYTES)
// Half of the memory is uploaded and half is cleared, and one word in every kilobyte is copied.
__global__ void copy_some(const unsigned *from, unsigned *to) {
    size_t place = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * 256;
    to[place] = from[place];
}

static void run(unsigned *) {
    const size_t words = size_t(MEGABYTES) << 17;
    DeviceArray<unsigned> from(std::vector<unsigned>(words, 1)), to(words);
    to.clear();
    copy_some<<<words / 256 / 256, 256>>>(from.data(), to.data());
    finish_launches();
}
#endif

int main() {
    DeviceArray<unsigned> x(1 << 20);
    x.clear();
    run(x.data());
    finish_launches();
}
