// Kernels with no host.
__constant__ float weights[2];
__device__ int calls;

struct Affine {
    char tag;
    double scale;
    int shift;
};

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

__global__ void weigh(float *x, Affine affine) {
    x[threadIdx.x] = (x[threadIdx.x] * weights[threadIdx.x % 2]) * affine.scale + affine.shift;
    atomicAdd(&calls, affine.tag);
}

template <typename T, unsigned Size> __global__ void reverse(T *x) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = staged[Size - 1 - threadIdx.x];
}

struct Span {
    int length;
    float *data;
};

__constant__ Span spare;

extern "C" __global__ void fill(Span span, float2 line, float4 *first, unsigned step) {
    if (threadIdx.x < span.length) span.data[threadIdx.x] = line.x * threadIdx.x * step + line.y;
    first->w = spare.data[spare.length];
}
