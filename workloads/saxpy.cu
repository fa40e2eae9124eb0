// y = a x + y, one thread for each element: no loop and no reuse, so DRAM sets the pace.
#include "workload.h"

constexpr int THREADS = 256;

__global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the length of the vectors", 2000000, 1, 1 << 30);
    const float a = 2.5f;
    Random random(10);
    std::vector<float> x = random.units(n), y = random.units(n);

    DeviceArray<float> d_x(x), d_y(y);
    saxpy<<<ceil_div(n, THREADS), THREADS>>>(a, d_x.data(), d_y.data(), n);
    finish_launches();
    std::vector<float> result = d_y.to_host();

    bool correct = true;
    for (int i : sample_indices(n, 65536)) correct &= is_near(result[i], a * x[i] + y[i], 1e-6);
    return verdict(correct);
}
