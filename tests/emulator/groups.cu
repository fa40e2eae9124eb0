// Cooperative groups and asynchronous copies, as NVIDIA's headers write them.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cuda/barrier>

#define KERNEL extern "C" __global__ void
#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;

template <int SIZE> __device__ int tile_sum(int value) {
    return cg::reduce(cg::tiled_partition<SIZE>(cg::this_thread_block()), value, cg::plus<int>());
}

KERNEL narrow_tiles(int *x) { x[threadIdx.x] = tile_sum<8>(x[threadIdx.x]); }
KERNEL wide_tiles(int *x) { x[threadIdx.x] = tile_sum<64>(x[threadIdx.x]); }

KERNEL labelled(int *x) {
    auto alike = cg::labeled_partition(cg::coalesced_threads(), x[threadIdx.x] % 3);
    x[threadIdx.x] = cg::inclusive_scan(alike, x[threadIdx.x]);
}

KERNEL whole_grid(int *x) {
    auto grid = cg::this_grid();
    for (int round = 0; round < 3; round++) {
        int next = x[(grid.thread_rank() + 32) % grid.size()];
        grid.sync();
        x[grid.thread_rank()] = next;
        grid.sync();
    }
}

KERNEL staged(int *x) {
    __shared__ int stage[128];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, stage, x, sizeof stage);
    cg::wait(block);
    x[threadIdx.x] = stage[127 - threadIdx.x];
}

KERNEL staged_by_barrier(int *x) {
    __shared__ int stage[128];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (!threadIdx.x) init(&barrier, blockDim.x);
    __syncthreads();
    for (int round = 0; round < 3; round++) {
        cuda::memcpy_async(cg::this_thread_block(), stage, x, sizeof stage, barrier);
        barrier.arrive_and_wait();
        x[threadIdx.x] = stage[127 - threadIdx.x];
        barrier.arrive_and_wait();
    }
}
