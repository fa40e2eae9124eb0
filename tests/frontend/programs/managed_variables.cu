// Prints what is wrong.
#include <stdio.h>

__managed__ int total = 5;
__managed__ int parts[3];

__global__ void gather() { atomicAdd(&total, parts[threadIdx.x]); }
__global__ void twice(int *value) { *value *= 2; }

int main() {
    if (total != 5) puts("the first value");
    parts[0] = 10;
    int last = 100;
    cudaMemcpyToSymbol(parts, &last, sizeof last, 2 * sizeof last);
    gather<<<1, 3>>>();
    twice<<<1, 1>>>(&total);
    cudaDeviceSynchronize();
    if (total != 230 || parts[2] != 100) puts("the total");
}
