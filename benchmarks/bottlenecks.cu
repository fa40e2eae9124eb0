// A microbenchmark for each bottleneck that `synth predict` can name: ./bottlenecks NAME
// NAME is the resource, then whether its latency or its throughput limits. None computes anything.

#include <cstdio>
#include <cstring>

#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)
#define TRIPS _Pragma("unroll 16") for (int i = 0; i < trips; i++)

template <class T> __global__ void chain(T *out, int trips, T scale) {
    T x = threadIdx.x;
    TRIPS x = x * x + scale;
    out[THREAD] = x;
}

KERNEL sines(float *out, int trips) {
    float x = threadIdx.x, y = x + 1;
    TRIPS x = __sinf(x), y = __cosf(y);
    out[THREAD] = x + y;
}

// No one unit is full, and together they take every issue slot.
KERNEL every_unit(float *out, int trips, int odd) {
    __shared__ volatile int words[1024];
    float x = threadIdx.x, y = x + 1, z = x + 2;
    int j = threadIdx.x, k = j + 1;
    TRIPS {
        x = x * x + 1, y = y * y + 1, z = z * z + 1, j = j * j + odd, k = k * k + odd;
        x = x * x + 2, y = y * y + 2, z = z * z + 2, j = j * j + odd, k = k * k + odd;
        words[threadIdx.x] = j, words[threadIdx.x] = k, j = j * j + odd;
    }
    out[THREAD] = x + y + z + j + k;
}

KERNEL shared_chase(int *out, int trips) {
    __shared__ int next[32];
    int at = next[threadIdx.x] = threadIdx.x;
    __syncthreads();
    TRIPS at = next[at];
    out[THREAD] = at;
}

KERNEL conflicts(float *out, int trips) {
    __shared__ volatile float words[32 * 32 + 16];
    TRIPS words[threadIdx.x % 32 * 32 + i % 16] = 1;
    out[THREAD] = 0;
}

KERNEL chase(long long *zeros, int trips, int step) {
    char *at = (char *)zeros;
    TRIPS at += *(long long *)at + step;
    if (!at) zeros[0] = 0;
}

KERNEL gather(float *data, int trips, unsigned mask) {
    unsigned state = THREAD * 2654435761u;
    float sum = 0;
    TRIPS sum += data[(state = state * 1664525u + 1013904223u) >> 8 & mask];
    if (sum == 5) data[0] = sum;
}

KERNEL stream(float *data, int trips) {
    float sum = 0;
    TRIPS sum += data[THREAD + i * THREADS];
    if (sum == 5) data[0] = sum;
}

KERNEL count(int *total, int trips) { TRIPS atomicAdd(total, threadIdx.x); }

int main(int argc, char **argv) {
    static char host[2 << 20];
    void *memory;
    cudaMalloc(&memory, 16 << 20);
    cudaMemset(memory, 0, 16 << 20);
    float *floats = (float *)memory;
    int *ints = (int *)memory;
    long long *longs = (long long *)memory;
    auto upload = [&] { cudaMemcpy(memory, host, sizeof host, cudaMemcpyHostToDevice); };
    auto is = [&](const char *name) { return argc == 2 && !strcmp(argv[1], name); };

    if (is("fp32 latency")) chain<<<30, 32>>>(floats, 1024, 0.5f);
    else if (is("fp32 throughput")) chain<<<30, 1024>>>(floats, 256, 0.5f);
    else if (is("integer latency")) chain<<<30, 32>>>(ints, 1024, 3);
    else if (is("integer throughput")) chain<<<30, 1024>>>(ints, 256, 3);
    else if (is("fp64 throughput")) chain<<<30, 512>>>((double *)memory, 64, 0.5);
    else if (is("sfu throughput")) sines<<<30, 1024>>>(floats, 64);
    else if (is("issue throughput")) every_unit<<<4, 1024>>>(floats, 128, 3);
    else if (is("shared latency")) shared_chase<<<30, 32>>>(ints, 256);
    else if (is("shared throughput")) conflicts<<<30, 256>>>(floats, 64);
    else if (is("l1 latency")) chase<<<1, 32>>>(longs, 512, 0);
    else if (is("l1 throughput")) upload(), gather<<<4, 1024>>>(floats, 64, 2047);
    else if (is("l2 latency")) upload(), chase<<<1, 32>>>(longs, 256, 4096);
    else if (is("l2 throughput")) upload(), gather<<<60, 512>>>(floats, 16, (1 << 19) - 1);
    else if (is("dram latency")) chase<<<1, 32>>>(longs, 256, 4096);
    else if (is("dram throughput")) stream<<<240, 512>>>(floats, 32);
    else if (is("atomic throughput")) count<<<30, 256>>>(ints, 16);
    else return fprintf(stderr, "Name one of the microbenchmarks in bottlenecks.cu\n"), 2;
    return cudaDeviceSynchronize() != cudaSuccess;
}
