// Multiplies matrices of halves on the tensor cores, and checks the product.
//
//   tensor_matmul [SIZE] [wmma|mma]
//
// `mma` needs compute capability 8.0: it stages tiles with cp.async, and reads them with ldmatrix.
#include <cuda_fp16.h>
#include <mma.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

constexpr int TILE = 64, DEPTH = 32, PITCH = DEPTH + 8, STAGES = 3, THREADS = 128;

// C = A * B, where B is stored by columns. Each of four warps makes a quarter of a tile.
extern "C" __global__ void by_wmma(const half *a, const half *b, float *c, int n) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half tiles[2][TILE][PITCH];
    int warp = threadIdx.x / 32, top = warp / 2 * 32, left = warp % 2 * 32;
    fragment<accumulator, 16, 16, 16, float> sums[2][2];
    for (int i = 0; i < 4; i++) fill_fragment(sums[i / 2][i % 2], 0);
    for (int k = 0; k < n; k += DEPTH) {
        for (int part = 0; part < 2; part++) {
            int row = threadIdx.x / 4 + 32 * part, column = threadIdx.x % 4 * 8;
            *(uint4 *)&tiles[0][row][column] = *(uint4 *)&a[(blockIdx.y * TILE + row) * n + k + column];
            *(uint4 *)&tiles[1][row][column] = *(uint4 *)&b[(blockIdx.x * TILE + row) * n + k + column];
        }
        __syncthreads();
        for (int step = 0; step < DEPTH; step += 16) {
            fragment<matrix_a, 16, 16, 16, half, row_major> rows[2];
            fragment<matrix_b, 16, 16, 16, half, col_major> columns[2];
            for (int i = 0; i < 2; i++) {
                load_matrix_sync(rows[i], &tiles[0][top + 16 * i][step], PITCH);
                load_matrix_sync(columns[i], &tiles[1][left + 16 * i][step], PITCH);
            }
            for (int i = 0; i < 2; i++)
                for (int j = 0; j < 2; j++) mma_sync(sums[i][j], rows[i], columns[j], sums[i][j]);
        }
        __syncthreads();
    }
    c += (blockIdx.y * TILE + top) * n + blockIdx.x * TILE + left;
    for (int i = 0; i < 4; i++)
        store_matrix_sync(c + 16 * (i / 2 * n + i % 2), sums[i / 2][i % 2], n, mem_row_major);
}

#if __CUDA_ARCH__ >= 800
__device__ void copy_async(half *to, const half *from, bool wanted) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((unsigned)__cvta_generic_to_shared(to)),
                 "l"(from), "r"(wanted ? 16 : 0));
}

__device__ void load_tiles(unsigned *words, const half *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"((unsigned)__cvta_generic_to_shared(row)));
}

__device__ void multiply(float *sum, const unsigned *a, unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
#endif

extern "C" __global__ void by_mma(const half *a, const half *b, float *c, int n) {
#if __CUDA_ARCH__ >= 800
    __shared__ __align__(16) half tiles[STAGES][2][TILE][PITCH];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32, top = warp / 2 * 32, left = warp % 2 * 32;
    float sums[2][4][4] = {};
    auto fetch = [&](int k) {
        for (int part = 0; part < 2; part++) {
            int row = threadIdx.x / 4 + 32 * part, column = threadIdx.x % 4 * 8;
            auto &stage = tiles[k / DEPTH % STAGES];
            copy_async(&stage[0][row][column], &a[(blockIdx.y * TILE + row) * n + k + column], k < n);
            copy_async(&stage[1][row][column], &b[(blockIdx.x * TILE + row) * n + k + column], k < n);
        }
        asm volatile("cp.async.commit_group;");
    };
    for (int stage = 0; stage < STAGES - 1; stage++) fetch(stage * DEPTH);
    for (int k = 0; k < n; k += DEPTH) {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        __syncthreads();
        fetch(k + (STAGES - 1) * DEPTH);
        auto &stage = tiles[k / DEPTH % STAGES];
        for (int step = 0; step < DEPTH; step += 16) {
            unsigned rows[2][4], columns[2][4];
            for (int i = 0; i < 2; i++) {
                load_tiles(rows[i], &stage[0][top + 16 * i + lane % 16][step + lane / 16 * 8]);
                load_tiles(columns[i], &stage[1][left + 16 * i + lane % 16][step + lane / 16 * 8]);
            }
            for (int i = 0; i < 2; i++)
                for (int j = 0; j < 4; j++)
                    multiply(sums[i][j], rows[i], columns[j / 2][j % 2], columns[j / 2][j % 2 + 2]);
        }
    }
    c += (blockIdx.y * TILE + top + lane / 4) * n + blockIdx.x * TILE + left + lane % 4 * 2;
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) {
            float *pair = &sums[i / 2][j][i % 2 * 2];
            *(float2 *)&c[8 * i * n + 8 * j] = {pair[0], pair[1]};
        }
#endif
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) / TILE * TILE : 1024;
    std::vector<half> inputs(2 * n * n);
    std::vector<float> values(2 * n * n), product(n * n);
    unsigned seed = 1;
    // Small whole numbers make the product exact.
    for (int i = 0; i < 2 * n * n; i++) {
        seed = seed * 1664525 + 1013904223;
        inputs[i] = values[i] = int(seed >> 28) - 8;
    }
    half *a;
    float *c;
    cudaMalloc(&a, inputs.size() * sizeof(half));
    cudaMalloc(&c, product.size() * sizeof(float));
    cudaMemcpy(a, inputs.data(), inputs.size() * sizeof(half), cudaMemcpyHostToDevice);
    dim3 grid(n / TILE, n / TILE);
    if (argc > 2 && !strcmp(argv[2], "mma"))
        by_mma<<<grid, THREADS>>>(a, a + n * n, c, n);
    else
        by_wmma<<<grid, THREADS>>>(a, a + n * n, c, n);
    cudaMemcpy(product.data(), c, product.size() * sizeof(float), cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (int i = 0; i < n * n; i += 7) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += values[i / n * n + k] * values[(n + i % n) * n + k];
        wrong += sum != product[i];
    }
    puts(wrong ? "FAILED" : "PASSED");
    return wrong > 0;
}
