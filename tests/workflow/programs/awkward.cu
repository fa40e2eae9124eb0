// Private names, padding, a host pointer and an assertion's path can all differ between two runs.
#include <cassert>
#include <cstdlib>

namespace {
struct Job {
  char scale;
  int *next;
  const int *on_host;
  short hops;
};

__constant__ int bias[2] = {3, 5};

__global__ void hop(Job job, int *out) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x, at = thread;
  for (int i = 0; i < job.hops; i++) at = job.next[at];
  for (int i = 0; i < bias[at & 1]; i++) out[thread] += job.scale;
  assert(at < 1024);
  if (job.on_host) out[thread]++;
}
}

int main() {
  static int links[1024];
  for (int &link : links) link = rand() % 1024;
  Job job;
  int *out;
  job.scale = 2, job.hops = 20, job.on_host = links;
  cudaMalloc(&job.next, sizeof links);
  cudaMalloc(&out, sizeof links);
  cudaMemcpy(job.next, links, sizeof links, cudaMemcpyHostToDevice);
  hop<<<8, 128>>>(job, out);
}
