// Launches: 1 fills, the next `steps` add, and the last sums. It fails if any did not run.
#include <cstdio>
#include <cstdlib>

__global__ void fill(int *cells) { cells[blockIdx.x * 64 + threadIdx.x] = 1; }

template <int AMOUNT> __global__ void raise_by(int *cells) {
    cells[blockIdx.x * 64 + threadIdx.x] += AMOUNT;
#ifdef WAITING
    __syncthreads();
#endif
}

__global__ void fill_total(int *cells) { cells[0] += cells[64]; }

int main(int argc, char **argv) {
    int steps = atoi(argv[1]), blocks = argc > 2 ? atoi(argv[2]) : 8, *cells, total;
    cudaMalloc(&cells, 4 * 64 * blocks);
    fill<<<blocks, 64>>>(cells);
    for (int step = 0; step < steps; step++) raise_by<3><<<blocks, 64>>>(cells);
    fill_total<<<1, 1>>>(cells);
    cudaMemcpy(&total, cells, 4, cudaMemcpyDeviceToHost);
    return total != 2 * (1 + 3 * steps);
}
