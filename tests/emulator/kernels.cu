// Kernels in which the compiler, and not a test, chooses the PTX.
#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void
#define CALLED __device__ __noinline__

KERNEL sines(float *x) { x[threadIdx.x] = sinf(x[threadIdx.x]); }

KERNEL double_math(double *x) {
    double value = x[threadIdx.x];
    x[threadIdx.x] = cos(value) + pow(value, 0.3) + log(value) / sqrt(value);
}

struct Mixed {
    char tag;
    double weight;
    short parts[3];
};

CALLED Mixed bump(Mixed m, int i) {
    m.parts[i % 3] += m.tag;
    m.weight *= 2;
    return m;
}

KERNEL structs(int *out) {
    int i = threadIdx.x;
    Mixed m = bump(bump(Mixed{(char)-i, 1.5, {10, 20, 30}}, i), 0);
    out[i] = m.parts[0] * 10000 + m.parts[1] * 100 + m.parts[2] + (int)m.weight;
}

CALLED int twice(int x) { return 2 * x; }
CALLED int square(int x) { return x * x; }
CALLED int negate(int x) { return -x; }
__device__ int (*operations[])(int) = {twice, square, negate};

KERNEL pointers(int *out) { out[threadIdx.x] = operations[threadIdx.x % 3](threadIdx.x); }

struct Tree {
    __device__ virtual long long total() const = 0;
};
struct Leaf : Tree {
    long long value;
    __device__ long long total() const override { return value; }
};
struct Fork : Tree {
    const Tree *left, *right;
    __device__ long long total() const override { return left->total() + 10 * right->total(); }
};

KERNEL virtuals(int *out) {
    Leaf leaf;
    leaf.value = threadIdx.x;
    Fork forks[4];
    for (int i = 0; i < 4; i++) {
        forks[i].left = i ? (Tree *)&forks[i - 1] : (Tree *)&leaf;
        forks[i].right = &leaf;
    }
    const Tree *root = &forks[threadIdx.x % 4];
    out[threadIdx.x] = root->total();
}

CALLED int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL recursive(int *out) { out[threadIdx.x] = fibonacci(threadIdx.x % 12) + fibonacci(3); }

CALLED int male(int n);
CALLED int female(int n) { return n ? n - male(female(n - 1)) : 1; }
CALLED int male(int n) { return n ? n - female(male(n - 1)) : 0; }

KERNEL mutual(int *out) { out[threadIdx.x] = female(threadIdx.x % 10); }

struct Link {
    const Link *above;
    int value;
};

// Every frame's variable is in use at the deepest call.
CALLED int chain(const Link *above, int depth) {
    Link own{above, depth};
    if (depth) return chain(&own, depth - 1) + own.value;
    int sum = 0;
    for (; above; above = above->above) sum += above->value;
    return sum;
}

KERNEL frames(int *out, int depth) { out[threadIdx.x] = chain(nullptr, depth + threadIdx.x % 4); }

CALLED void increment(int *anywhere) { ++*anywhere; }

KERNEL generic(int *out) {
    __shared__ int shared[32];
    int i = threadIdx.x, local = 100;
    shared[i] = 200;
    increment(i % 3 == 0 ? &local : i % 3 == 1 ? &shared[i] : &out[i]);
    out[i] += local + 1000 * shared[i];
}

__constant__ float scales[3] = {0.5f, -2, 4};
__device__ short table[2][3] = {{1, -2, 3}, {4}};
__device__ short *second_row = table[1];
__device__ const char *word = "warp";

KERNEL initialised(float *out) {
    int i = threadIdx.x;
    out[i] = scales[i % 3] * table[0][i % 3] + second_row[i % 3] + word[i % 4];
}

KERNEL locked(int *total, int *lock) {
    while (atomicCAS(lock, 0, 1)) {}
    *(volatile int *)total += 1;
    __threadfence();
    atomicExch(lock, 0);
}

KERNEL grid_barrier(int *out, unsigned *arrived) {
    if (threadIdx.x == 0) out[blockIdx.x] = blockIdx.x;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(arrived, 1);
        while (*(volatile unsigned *)arrived < gridDim.x) {}
    }
    __syncthreads();
    if (threadIdx.x == 1) out[gridDim.x + blockIdx.x] = out[gridDim.x - 1 - blockIdx.x];
}

KERNEL work_queue(int *owners, int *next, int count) {
    for (int item; (item = atomicAdd(next, 1)) < count;) owners[item] += 1 + blockIdx.x;
}

KERNEL talks(int *out) {
    __shared__ char name[3];
    name[0] = 'o', name[1] = 'k', name[2] = 0;
    int i = threadIdx.x;
    if (i < 2)
        out[i] = printf("%d|%5.2f|%-4s|%c|%#llx|%03u%%|%e\n", -i, i + .5f, name, 'a' + i,
                        1ull << 40, 7u, 1e10);
    if (i == 5) printf("[%*d] %.2s %hd\n", 4, i, "abc", (short)-3);
}

KERNEL prints_wild(const char *text) { printf("%s", text); }
KERNEL asserts(int *out) { assert(out[threadIdx.x] == 0); }
KERNEL allocates(int **out) { *out = (int *)malloc(4); }
KERNEL samples(float *out, cudaTextureObject_t texture) { *out = tex2D<float>(texture, 1, 2); }
KERNEL launches(int *out) { asserts<<<1, 1>>>(out); }
