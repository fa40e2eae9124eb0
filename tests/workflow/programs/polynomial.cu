// Five waves of blocks that compute far more than they load, with a barrier and no long loop.

__global__ void polynomial(const float *in, float *out) {
    __shared__ float tile[128];
    int at = blockIdx.x * 128 + threadIdx.x;
    tile[threadIdx.x] = in[at];
    __syncthreads();
    float x = tile[127 - threadIdx.x], sum = 1;
#pragma unroll
    for (int i = 0; i < 400; i++) sum = sum * x + i;
    out[at] = sum;
}

int main() {
    const int blocks = 1200;
    static float host[blocks * 128];
    float *in, *out;
    cudaMalloc(&in, sizeof host);
    cudaMalloc(&out, sizeof host);
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
    polynomial<<<blocks, 128>>>(in, out);
    return cudaDeviceSynchronize() != cudaSuccess;
}
