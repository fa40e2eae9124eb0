// Thread 0 loads from before the buffer. With an argument, it keeps what it loaded.
__global__ void shift(const volatile int *in, int *out, bool keeps) {
  int thread = threadIdx.x, left = in[thread - 1];
  out[thread] = thread || keeps ? left : 0;
}

int main(int count, char **) {
  int *in, *out;
  cudaMalloc(&in, 128);
  cudaMalloc(&out, 128);
  shift<<<1, 32>>>(in, out, count > 1);
}
