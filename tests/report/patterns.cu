// Kernels whose statistics can be worked out by hand.
namespace demo {
template <int STRIDE> __global__ void strided(float *cells) {
    __shared__ float tile[32 * STRIDE];
    tile[threadIdx.x * STRIDE] = cells[threadIdx.x * 8];
    __syncthreads();
    cells[threadIdx.x] = tile[0];
}
}

__global__ void triangle(const int *trips, float *cells) {
    float sum = 1;
#pragma unroll 1
    for (int n = trips[threadIdx.x]; n > 0; n--) sum = sum * sum + 0.5f;
    cells[threadIdx.x] = sum;
}

extern "C" __global__ void f(float *cells) { cells[threadIdx.x] = 1; }

__global__ void nested(volatile float *cells, int size) {
#pragma unroll 1
    for (int row = 0; row < size; row++)
#pragma unroll 1
        for (int column = 0; column <= row; column++)
            if (threadIdx.x % 4 == column) cells[row] = __sinf(cells[column]) / size;
}

int main() {
    int counts[32], *trips;
    float *cells;
    for (int n = 0; n < 32; n++) counts[n] = n < 24 ? 2 : 6;
    cudaMalloc(&trips, sizeof counts);
    cudaMalloc(&cells, 4096);
    cudaMemcpy(trips, counts, sizeof counts, cudaMemcpyHostToDevice);
    demo::strided<4><<<1, 32>>>(cells);
    triangle<<<1, 32>>>(trips, cells);
    f<<<1, 32>>>(cells);
    nested<<<1, 32>>>(cells, 3);
    nested<<<8, 64>>>(cells, 9);
}
