/* Lets nvcc compile a random kernel, which is written in OpenCL C. */
#ifdef __CUDACC__
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define KERNEL __global__ void
#define GLOBAL
#define SHARED __shared__
#define HELPER static __device__ __noinline__
#define THREAD (threadIdx.x + threadIdx.y * blockDim.x)
#define THREADS (blockDim.x * blockDim.y)
#define BLOCK blockIdx.x
#define BARRIER __syncthreads()
#define atomic_add atomicAdd
#define atomic_min atomicMin
#define atomic_max atomicMax
#define atomic_xor atomicXor
#define HIGH_32 __umulhi
#define HIGH_64 __umul64hi
#define ONES_32 __popc
#define ONES_64 __popcll
#define ZEROS_32 __clz
#define ZEROS_64 __clzll
#else
#pragma OPENCL FP_CONTRACT OFF
#define KERNEL kernel void
#define GLOBAL global
#define SHARED local
#define HELPER static
#define THREAD ((uint)(get_local_id(0) + get_local_id(1) * get_local_size(0)))
#define THREADS ((uint)(get_local_size(0) * get_local_size(1)))
#define BLOCK ((uint)get_group_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define HIGH_32 mul_hi
#define HIGH_64 mul_hi
#define ONES_32 popcount
#define ONES_64 popcount
#define ZEROS_32 clz
#define ZEROS_64 clz
#endif

HELPER uint mixed(uint a, uint b) { return a & 4 ? a * 2654435761u + b : b ^ a >> 3; }
