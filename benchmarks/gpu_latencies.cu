// Measures a real GPU's latencies and issue intervals, in SM cycles, for a machine description.
//
//   nvcc -O2 -arch=native gpu_latencies.cu -o gpu_latencies && ./gpu_latencies
//
// `gpu_latencies NAME STEPS` launches one chain of dependent steps. Under `synth simulate`, the
// difference in cycles between two lengths gives the simulated latency of a step.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

constexpr int UNROLL = 128, WARP = 32, SUB_CORES = 4, FULL_BLOCK = 1024;

// Each is two dependent instructions, written so that ptxas cannot fold them into one.
#define OPERATION(Name, Type, constraint, text)                                        \
    struct Name {                                                                      \
        using Value = Type;                                                            \
        static __device__ void twice(Value &a, Value &b, Value p, Value q) {           \
            asm volatile(text : "+" constraint(a), "+" constraint(b)                   \
                              : constraint(p), constraint(q));                         \
        }                                                                              \
    };
#define ARITHMETIC(Prefix, Type, constraint, type, rounding, part)                                  \
    OPERATION(Prefix##Add, Type, constraint, "add" type " %0,%0,%1; add" type " %1,%1,%0;")         \
    OPERATION(Prefix##MinMax, Type, constraint, "min" type " %0,%0,%2; max" type " %0,%0,%3;")      \
    OPERATION(Prefix##Mul, Type, constraint, "mul" part type " %0,%0,%1; mul" part type " %1,%1,%0;") \
    OPERATION(Prefix##Mad, Type, constraint,                                                        \
              "mad" part type " %0,%0,%1,%2; mad" part type " %1,%1,%0,%3;")                        \
    OPERATION(Prefix##Div, Type, constraint,                                                        \
              "div" rounding type " %0,%2,%0; div" rounding type " %0,%3,%0;")

ARITHMETIC(Integer, int, "r", ".s32", "", ".lo")
ARITHMETIC(Single, float, "f", ".f32", ".rn", ".rn")
ARITHMETIC(Double, double, "d", ".f64", ".rn", ".rn")
OPERATION(Sfu, float, "f", "rsqrt.approx.ftz.f32 %0,%0; rsqrt.approx.ftz.f32 %0,%0;")
OPERATION(Shuffle, int, "r", "shfl.sync.bfly.b32 %0,%0,1,31,-1; shfl.sync.bfly.b32 %0,%0,2,31,-1;")
// Half of the 16x16x16 product that `units.tensor` describes; a quarter before capability 8.0.
#if __CUDA_ARCH__ >= 800
#define PRODUCT "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1},{%2,%3,%3,%2},{%2,%3},{%0,%1};"
#else
#define PRODUCT "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1},{%2,%3},{%2},{%0,%1};"
#endif
OPERATION(Tensor, int, "r", PRODUCT PRODUCT)

struct Outcome {
    long long cycles;
    double sink;
};

template <class Operation>
__global__ void compute(int steps, int p, int q, Outcome *outcome) {
    typename Operation::Value a = 1000 + threadIdx.x, b = 3 + threadIdx.x;
    __syncthreads();
    long long start = clock64();
#pragma unroll 1
    for (int step = 0; step < steps; step += UNROLL) {
#pragma unroll
        for (int pair = 0; pair < UNROLL / 2; pair++) Operation::twice(a, b, p, q);
    }
    __syncthreads();
    *outcome = {clock64() - start, double(a + b)};
}

__global__ void chase_shared(int steps, Outcome *outcome) {
    __shared__ volatile unsigned cells[WARP];
    unsigned at = __cvta_generic_to_shared((void *)&cells[threadIdx.x]);
    cells[threadIdx.x] = at;
    long long start = clock64();
#pragma unroll 1
    for (int step = 0; step < steps; step += UNROLL) {
#pragma unroll
        for (int each = 0; each < UNROLL; each++)
            asm volatile("ld.volatile.shared.u32 %0,[%0];" : "+r"(at));
    }
    *outcome = {clock64() - start, double(at)};
}

__global__ void chase_global(int steps, size_t at, Outcome *outcome) {
    long long start = clock64();
#pragma unroll 1
    for (int step = 0; step < steps; step += UNROLL) {
#pragma unroll
        for (int each = 0; each < UNROLL; each++) asm volatile("ld.global.u64 %0,[%0];" : "+l"(at));
    }
    *outcome = {clock64() - start, double(at)};
}

void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
    exit(1);
}

Outcome *outcome;

template <class Operation>
void launch_compute(int steps, int threads) {
    compute<Operation><<<1, threads>>>(steps, 1000003, 999983, outcome);
}

void launch_shared(int steps, int threads) { chase_shared<<<1, threads>>>(steps, outcome); }

// A ring of pointers that starts in no cache. One that fits a cache stays there after its first lap.
template <size_t CELLS, size_t STRIDE>
void launch_ring(int steps, int threads) {
    constexpr size_t BYTES = CELLS * STRIDE, FLUSH_BYTES = 128 << 20;
    char *ring, *staging, *flush;
    check(cudaMalloc(&ring, BYTES));
    check(cudaMalloc(&staging, BYTES));
    check(cudaMalloc(&flush, FLUSH_BYTES));
    std::vector<size_t> words(BYTES / 8);
    for (size_t cell = 0; cell < CELLS; cell++)
        words[cell * STRIDE / 8] = size_t(ring) + (cell + 1) % CELLS * STRIDE;
    // A simulator leaves a copy from the host in L2, and a real GPU leaves any copy there.
    check(cudaMemcpy(staging, words.data(), BYTES, cudaMemcpyHostToDevice));
    check(cudaMemcpy(ring, staging, BYTES, cudaMemcpyDeviceToDevice));
    check(cudaMemset(flush, 1, FLUSH_BYTES));
    chase_global<<<1, threads>>>(steps, size_t(ring), outcome);
    for (char *buffer : {ring, staging, flush}) check(cudaFree(buffer));
}

struct Chain {
    const char *name;
    void (*launch)(int steps, int threads);
    bool has_interval;
};

#define UNIT(name, Prefix)                                                                        \
    {name ".add", launch_compute<Prefix##Add>, true},                                             \
    {name ".minmax", launch_compute<Prefix##MinMax>, true},                                       \
    {name ".mul", launch_compute<Prefix##Mul>, true},                                             \
    {name ".mad", launch_compute<Prefix##Mad>, true},                                             \
    {name ".div", launch_compute<Prefix##Div>, true}

constexpr int STEPS = 8192;
const Chain CHAINS[] = {
    UNIT("integer", Integer),
    UNIT("fp32", Single),
    UNIT("fp64", Double),
    {"sfu", launch_compute<Sfu>, true},
    {"shuffle", launch_compute<Shuffle>, true},
    {"tensor", launch_compute<Tensor>, true},
    {"shared", launch_shared, false},
    {"l1", launch_ring<64, 128>, false},
    {"l2", launch_ring<STEPS, 128>, false},
    {"dram", launch_ring<2 * STEPS, 2176>, false},
};

// The median of five, of what a second stretch of steps adds to a first.
double cycles_per_step(const Chain &chain, int threads) {
    auto cycles = [&](int steps) {
        chain.launch(steps, threads);
        Outcome found;
        check(cudaMemcpy(&found, outcome, sizeof found, cudaMemcpyDeviceToHost));
        return found.cycles;
    };
    std::vector<double> trials(5);
    for (double &trial : trials) trial = double(cycles(2 * STEPS) - cycles(STEPS)) / STEPS;
    std::sort(trials.begin(), trials.end());
    return trials[2];
}

void print_device() {
    cudaDeviceProp device;
    int sm_khz, dram_khz;
    check(cudaGetDeviceProperties(&device, 0));
    check(cudaDeviceGetAttribute(&sm_khz, cudaDevAttrClockRate, 0));
    check(cudaDeviceGetAttribute(&dram_khz, cudaDevAttrMemoryClockRate, 0));
    printf("%s: capability %d.%d, %d SMs at %d MHz\n", device.name, device.major, device.minor,
           device.multiProcessorCount, sm_khz / 1000);
    printf("SM: %d threads, %d blocks, %d registers, %zu shared bytes, %zu for a block\n",
           device.maxThreadsPerMultiProcessor, device.maxBlocksPerMultiProcessor,
           device.regsPerMultiprocessor, device.sharedMemPerMultiprocessor,
           device.sharedMemPerBlockOptin);
    printf("L2: %d bytes. DRAM: %d bits at %d MHz\n", device.l2CacheSize, device.memoryBusWidth,
           dram_khz / 1000);
}

int main(int argc, char **argv) {
    check(cudaMalloc(&outcome, sizeof *outcome));
    if (argc == 1) {
        print_device();
        for (const Chain &chain : CHAINS) {
            printf("%-15s latency %6.1f", chain.name, cycles_per_step(chain, WARP));
            if (chain.has_interval)
                printf("  interval %5.1f",
                       cycles_per_step(chain, FULL_BLOCK) / (FULL_BLOCK / WARP / SUB_CORES));
            printf("\n");
        }
        return 0;
    }
    for (const Chain &chain : CHAINS)
        if (argc == 3 && !strcmp(argv[1], chain.name)) {
            chain.launch(atoi(argv[2]), WARP);
            check(cudaDeviceSynchronize());
            return 0;
        }
    fprintf(stderr, "usage: %s [NAME STEPS], with a name such as fp32.mad, l2 or dram\n", argv[0]);
    return 2;
}
