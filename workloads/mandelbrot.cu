// Escape times of the Mandelbrot set. Trip counts differ between the lanes of a warp at the set's
// edge, and a hundredfold between blocks.
#include "workload.h"

constexpr int MOST_STEPS = 256;

__host__ __device__ inline int escape_time(int column, int row, float pixel_size) {
    float cx = -2.0f + column * pixel_size, cy = -1.25f + row * pixel_size;
    float x = 0, y = 0;
    int steps = 0;
    while (steps < MOST_STEPS && x * x + y * y <= 4) {
        float next_x = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next_x;
        steps++;
    }
    return steps;
}

__global__ void mandelbrot(int *image, int n, float pixel_size) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column < n && row < n) image[row * n + column] = escape_time(column, row, pixel_size);
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the side of the image", 256, 16, 32768);
    float pixel_size = 2.5f / n;

    DeviceArray<int> d_image(n * n);
    dim3 block(16, 16), grid(ceil_div(n, block.x), ceil_div(n, block.y));
    mandelbrot<<<grid, block>>>(d_image.data(), n, pixel_size);
    finish_launches();
    std::vector<int> image = d_image.to_host();

    // The device fuses multiplies with adds, and at the set's edge one rounding changes an orbit.
    const int samples = 8192;
    int different = 0;
    for (int i : sample_indices(n * n, samples))
        different += image[i] != escape_time(i % n, i / n, pixel_size);
    return verdict(different <= samples / 100);
}
