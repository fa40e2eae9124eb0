// A microbenchmark for each mechanism of the timing model: ./mechanisms NAME
// Each is built so that one mechanism sets its time. They compute nothing of use.

#include <cstdio>
#include <cstring>

#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)
#define ROLLED _Pragma("unroll 1")

__device__ __forceinline__ unsigned scramble(unsigned state) {
    state = state * 1664525u + 1013904223u;
    return state ^ state >> 15;
}

KERNEL nothing() {}

KERNEL chain(float *out, int trips) {
    float x = threadIdx.x;
#pragma unroll 16
    for (int i = 0; i < trips; i++) x = x * 1.01f + 0.5f;
    out[THREAD] = x;
}

KERNEL integers(int *out, int trips) {
    int x = threadIdx.x, y = x * 3, z = 7;
    for (int i = 0; i < trips; i++) x = x * 5 + y, y ^= x >> 3, z += y & i;
    out[THREAD] = x + y + z;
}

KERNEL mixed(float *out, int trips) {
    float x = threadIdx.x, y = x * 3, z = 7;
    int k = threadIdx.x;
    for (int i = 0; i < trips; i++) x = x * y + z, y = y * z + x, z += x, k = (k << 1 ^ i) + i;
    out[THREAD] = x + y + z + k;
}

KERNEL doubles(double *out, int trips) {
    double x = threadIdx.x;
    int k = threadIdx.x;
    for (int i = 0; i < trips; i++) {
        x = x * 1.5 + 2;
        for (int j = 0; j < 12; j++) k = k * 3 ^ i;
    }
    out[THREAD] = x + k;
}

KERNEL special(float *out, int trips) {
    float x = threadIdx.x + 1, y = 2;
    for (int i = 0; i < trips; i++) x = sqrtf(x) + 1, y = y / x + 3;
    out[THREAD] = x + y;
}

KERNEL diverge(unsigned *out, int trips) {
    unsigned x = THREAD * 2654435761u;
    for (int i = 0; i < trips; i++) {
        ROLLED for (int left = x >> 8 & 3; left; left--) x = x * 13 + left;
        x = scramble(x);
    }
    out[THREAD] = x;
}

KERNEL banks(int *out, int trips, int stride) {
    __shared__ int words[2048];
    words[threadIdx.x] = threadIdx.x;
    __syncthreads();
    int sum = 0;
    for (int i = 0; i < trips; i++) sum += words[threadIdx.x * stride + i & 2047];
    out[THREAD] = sum;
}

KERNEL barriers(int *out, int trips) {
    __shared__ int words[1024];
    int x = threadIdx.x;
    for (int i = 0; i < trips; i++) {
        words[threadIdx.x] = x;
        __syncthreads();
        x += words[threadIdx.x ^ 1];
        __syncthreads();
    }
    out[THREAD] = x;
}

KERNEL stack(int *out, int trips) {
    int words[32], x = threadIdx.x;
    for (int i = 0; i < 32; i++) words[i] = i * trips;
    for (int i = 0; i < trips; i++) words[x + i & 31] += i, x += words[i & 31] & 1;
    out[THREAD] = x;
}

KERNEL chase(int *zeros, int trips, int step) {
    int at = 0;
    ROLLED for (int i = 0; i < trips; i++) at += zeros[at] + step;
    if (at < 0) zeros[0] = at;
}

KERNEL stream(float *data, int trips) {
    float sum = 0;
    for (int i = 0; i < trips; i++) sum += data[THREAD + i * THREADS];
    if (sum == 5) data[0] = sum;
}

KERNEL fill(float *data, int trips, int stride) {
    for (int i = 0; i < trips; i++) data[(THREAD + i * THREADS) * stride] = i;
}

KERNEL copy(float *from, float *to) { to[THREAD] = from[THREAD]; }

KERNEL update(float *data, int trips) {
    ROLLED for (int i = 0; i < trips; i++) data[THREAD + (i & 1) * THREADS] += i;
}

KERNEL rows(float *data, int trips, int stride) {
    float sum = 0;
    for (int i = 0; i < trips; i++) sum += data[THREAD * stride + i];
    if (sum == 5) data[0] = sum;
}

KERNEL broadcast(float *data, int trips) {
    float sum = 0;
    for (int i = 0; i < trips; i++) sum += data[i * 32 + threadIdx.x % 32];
    if (sum == 5) data[0] = sum;
}

KERNEL gather(float *data, int trips, unsigned mask) {
    unsigned state = THREAD * 2654435761u;
    float sum = 0;
    for (int i = 0; i < trips; i++) sum += data[(state = scramble(state)) >> 5 & mask];
    if (sum == 5) data[0] = sum;
}

// One line in constant use, among others that are used once.
KERNEL hot_line(int *zeros, int trips) {
    int at = 0;
    ROLLED for (int i = 1; i <= trips; i++) at += zeros[at + zeros[at + (i * 32 + threadIdx.x) * 32]];
    if (at < 0) zeros[0] = at;
}

KERNEL atomics(int *data, int trips, unsigned mask) {
    unsigned state = THREAD * 2654435761u;
    for (int i = 0; i < trips; i++) atomicAdd(data + ((state = scramble(state)) >> 5 & mask), 1);
}

int main(int argc, char **argv) {
    static char host[2 << 20];
    void *memory;
    cudaMalloc(&memory, 64 << 20);
    cudaMemset(memory, 0, 2 << 20);
    float *floats = (float *)memory;
    int *ints = (int *)memory;
    auto upload = [&] { cudaMemcpy(memory, host, sizeof host, cudaMemcpyHostToDevice); };
    auto is = [&](const char *name) { return argc == 2 && !strcmp(argv[1], name); };

    if (is("dispatch")) nothing<<<3000, 128>>>();
    else if (is("latency")) chain<<<1, 32>>>(floats, 1024);
    else if (is("interval")) chain<<<1, 1024>>>(floats, 512);
    else if (is("integers")) integers<<<1, 1024>>>(ints, 128);
    else if (is("mixed_units")) mixed<<<1, 1024>>>(floats, 128);
    else if (is("doubles")) doubles<<<1, 1024>>>((double *)memory, 16);
    else if (is("special")) special<<<1, 1024>>>(floats, 32);
    else if (is("divergence")) diverge<<<1, 1024>>>((unsigned *)memory, 32);
    else if (is("shared")) banks<<<1, 1024>>>(ints, 128, 1);
    else if (is("bank_conflicts")) banks<<<1, 1024>>>(ints, 32, 8);
    else if (is("barriers")) barriers<<<1, 1024>>>(ints, 32);
    else if (is("local")) stack<<<2, 256>>>(ints, 16);
    else if (is("l1_latency")) chase<<<1, 1>>>(ints, 128, 0);
    else if (is("l2_latency")) upload(), chase<<<1, 1>>>(ints, 48, 1024);
    else if (is("dram_latency")) chase<<<1, 1>>>(ints, 32, 1024);
    else if (is("l1_bandwidth")) gather<<<2, 1024>>>(floats, 16, 4095);
    else if (is("l1_reuse")) upload(), hot_line<<<1, 32>>>(ints, 128);
    else if (is("write_then_read")) update<<<30, 256>>>(floats, 24);
    else if (is("merged_misses")) broadcast<<<30, 512>>>(floats, 48);
    else if (is("outstanding_misses")) upload(), gather<<<2, 1024>>>(floats, 16, (1 << 19) - 1);
    else if (is("l2_bandwidth")) upload(), stream<<<120, 256>>>(floats, 16);
    else if (is("l2_scatter")) upload(), gather<<<60, 256>>>(floats, 8, (1 << 19) - 1);
    else if (is("dram_reads")) stream<<<120, 256>>>(floats, 24);
    else if (is("dram_writes")) fill<<<120, 256>>>(floats, 48, 1);
    else if (is("dram_turnaround")) copy<<<3072, 256>>>(floats, floats + (8 << 20));
    else if (is("dram_rows")) gather<<<60, 256>>>(floats, 4, (16 << 20) - 1);
    else if (is("partial_writes")) fill<<<30, 256>>>(floats, 8, 32);
    else if (is("strides")) rows<<<16, 256>>>(floats, 8, 1024);
    else if (is("one_atomic")) atomics<<<30, 128>>>(ints, 2, 0);
    else if (is("spread_atomics")) atomics<<<30, 256>>>(ints, 8, 65535);
    else if (is("kept_l2")) for (int i = 0; i < 3; i++) stream<<<120, 256>>>(floats, 8);
    else return fprintf(stderr, "Name one of the microbenchmarks in mechanisms.cu\n"), 2;
    return cudaDeviceSynchronize() != cudaSuccess;
}
