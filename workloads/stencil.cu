// Heat diffusion on a square plate with fixed edges: a five-point stencil, one launch a step.
#include "workload.h"

constexpr int STEPS = 8;
constexpr float RATE = 0.2f;

__host__ __device__ inline float next_heat(const float *heat, int x, int y, int n) {
    int i = y * n + x;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return heat[i];
    float around = heat[i - 1] + heat[i + 1] + heat[i - n] + heat[i + n];
    return heat[i] + RATE * (around - 4 * heat[i]);
}

__global__ void diffuse(const float *heat, float *next, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < n && y < n) next[y * n + x] = next_heat(heat, x, y, n);
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the side of the plate", 384, 3, 16384);
    std::vector<float> heat = Random(3).units(n * n), next(n * n);

    DeviceArray<float> d_heat(heat), d_next(n * n);
    dim3 block(32, 8), grid(ceil_div(n, block.x), ceil_div(n, block.y));
    for (int step = 0; step < STEPS; step++) {
        diffuse<<<grid, block>>>(d_heat.data(), d_next.data(), n);
        d_heat.swap(d_next);
    }
    finish_launches();
    std::vector<float> result = d_heat.to_host();

    for (int step = 0; step < STEPS; step++) {
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++) next[y * n + x] = next_heat(heat.data(), x, y, n);
        heat.swap(next);
    }
    bool correct = true;
    for (int i = 0; i < n * n; i++) correct &= is_near(result[i], heat[i], 1e-5);
    return verdict(correct);
}
