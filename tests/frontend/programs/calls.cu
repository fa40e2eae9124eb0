// Each case exercises one part of the runtime, and exits with status 1 if a check fails.
#include <cuda_profiler_api.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <thread>
#include <vector>

#define CHECK(condition) \
    if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)
#define OK(call) CHECK((call) == cudaSuccess)

__constant__ int table[4] = {1, 2, 3, 4};
__device__ int counter = 5;

struct Node { Node *next; int value; };
struct Span { int *begin, *end; };
struct Mixed { char tag; double weight; short parts[3]; };

__global__ void add(int *data, int amount) { data[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void total(Node *head) {
    for (Node *node = head->next; node; node = node->next) head->value += node->value;
}
__global__ void negate(Span span) {
    for (int *item = span.begin; item != span.end; item++) *item = -*item;
}
__global__ void nothing() {}
__global__ void count() { counter += table[2]; }
__global__ void mix(char first, Mixed mixed, float last, double *out) {
    *out = first + mixed.tag + mixed.weight + mixed.parts[2] + last;
}
__global__ void shape(unsigned *out) {
    out[0] = gridDim.x, out[1] = gridDim.y, out[2] = gridDim.z;
    out[3] = blockDim.x, out[4] = blockDim.y, out[5] = blockDim.z;
}
__global__ void __launch_bounds__(128) bounded(int *data) {
    __shared__ int tile[4096];
    tile[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = tile[data[0]];
}

template <class T> T *zeroed(size_t count) {
    T *data;
    OK(cudaMalloc(&data, count * sizeof(T)));
    OK(cudaMemset(data, 0, count * sizeof(T)));
    return data;
}

template <class T> T fetch(const T *device) {
    T value;
    OK(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

int launch_inside(int *data) {
    add<<<1, 1>>>(data, 1);
    return 10;
}

void arguments() {
    double *out = zeroed<double>(1);
    mix<<<1, 1>>>(1, Mixed{2, 0.5, {0, 0, 40}}, 0.25f, out);
    CHECK(fetch(out) == 43.75);
    unsigned *sizes = zeroed<unsigned>(6);
    shape<<<dim3(2, 3, 4), dim3(5, 6, 7)>>>(sizes);
    for (unsigned i = 0; i < 6; i++) CHECK(fetch(sizes + i) == i + 2);
    int *data = zeroed<int>(4), amount = 100;
    add<<<1, 2>>>(data, launch_inside(data));
    void *list[] = {&data, &amount};
    OK(cudaLaunchKernel((void *)add, 3, 1, list, 0, 0));
    CHECK(fetch(data) == 111 && fetch(data + 1) == 110 && fetch(data + 2) == 100);
}

void copies() {
    int in[4] = {1, 2, 3, 4}, out[4], again[4], *a = zeroed<int>(4), *b = zeroed<int>(4), *pinned;
    OK(cudaMallocHost(&pinned, sizeof in));
    OK(cudaMemcpy(pinned, in, sizeof in, cudaMemcpyHostToHost));
    OK(cudaMemcpyAsync(a, pinned, sizeof in, cudaMemcpyDefault));
    add<<<1, 4>>>(a, 10);
    OK(cudaMemcpy(b, a, sizeof in, cudaMemcpyDeviceToDevice));
    OK(cudaMemset(b + 3, 0x1ff, sizeof(int)));
    OK(cudaMemcpy(out, b, sizeof in, cudaMemcpyDefault));
    OK(cudaMemcpy(again, out, sizeof in, cudaMemcpyDefault));
    CHECK(again[0] == 11 && again[2] == 13 && again[3] == -1);
    OK(cudaMemcpy(NULL, NULL, 0, cudaMemcpyHostToDevice));
    cudaPointerAttributes where;
    OK(cudaPointerGetAttributes(&where, pinned + 1));
    CHECK(where.type == cudaMemoryTypeHost);
    OK(cudaPointerGetAttributes(&where, a + 1));
    CHECK(where.type == cudaMemoryTypeDevice);
    OK(cudaFreeHost(pinned));
}

void rows() {
    char *image, out[3][4] = {};
    size_t pitch;
    OK(cudaMallocPitch(&image, &pitch, 3, 3));
    CHECK(pitch == 512);
    OK(cudaMemcpy2D(image, pitch, "abcdefghi", 3, 3, 3, cudaMemcpyHostToDevice));
    OK(cudaMemset2D(image + 1, pitch, '-', 1, 2));
    OK(cudaMemcpy2DAsync(out, 4, image, pitch, 3, 3, cudaMemcpyDeviceToHost));
    CHECK(!strcmp(out[0], "a-c") && !strcmp(out[1], "d-f") && !strcmp(out[2], "ghi"));
}

void symbols() {
    int value = 30, *address;
    size_t size;
    OK(cudaMemcpyToSymbol(table, &value, sizeof value, 2 * sizeof value));
    count<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
    OK(cudaGetSymbolAddress((void **)&address, counter));
    OK(cudaGetSymbolSize(&size, table));
    CHECK(value == 35 && fetch(address) == 35 && size == sizeof table);
    OK(cudaDeviceReset());
    count<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
    CHECK(value == 8);
    OK(cudaMemcpyFromSymbol(&value, "table", sizeof value, sizeof value));
    CHECK(value == 2);
}

void streams() {
    cudaStream_t stream;
    cudaEvent_t start, end;
    float elapsed;
    int *data = zeroed<int>(1), called = 0;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaEventCreate(&start));
    OK(cudaEventCreateWithFlags(&end, cudaEventBlockingSync));
    OK(cudaProfilerStart());
    OK(cudaEventRecord(start, stream));
    CHECK(cudaEventElapsedTime(&elapsed, start, end) == cudaErrorInvalidResourceHandle);
    add<<<1, 1, 0, stream>>>(data, 1);
    OK(cudaLaunchHostFunc(stream, [](void *flag) { *(int *)flag = 1; }, &called));
    OK(cudaEventRecord(end, stream));
    OK(cudaStreamWaitEvent(0, end, 0));
    OK(cudaEventSynchronize(end));
    OK(cudaEventElapsedTime(&elapsed, start, end));
    CHECK(elapsed == 1.001f && called && fetch(data) == 1);
    OK(cudaEventDestroy(start));
    OK(cudaStreamDestroy(stream));
}

void statuses() {
    int *data = zeroed<int>(1);
    OK(cudaFree(data));
    OK(cudaFree(NULL));
    CHECK(cudaFree(data) == cudaErrorInvalidValue);
    CHECK(cudaSetDevice(1) == cudaErrorInvalidDevice);
    std::thread([] { OK(cudaGetLastError()); }).join();
    CHECK(cudaPeekAtLastError() == cudaErrorInvalidDevice);
    CHECK(!strcmp(cudaGetErrorString(cudaGetLastError()), "invalid device ordinal"));
    CHECK(!strcmp(cudaGetErrorName(cudaGetLastError()), "cudaSuccess"));
}

void properties() {
    struct { cudaDeviceProp p; long guard; } padded = {{}, 77};
    cudaDeviceProp &p = padded.p;
    int clockRate, computeMode = cudaComputeModeDefault;
    OK(cudaGetDeviceProperties(&p, 0));
    OK(cudaDeviceGetAttribute(&clockRate, cudaDevAttrClockRate, 0));
    CHECK(padded.guard == 77 && p.computeMode == computeMode && p.clockRate == clockRate);
    printf("name %s\ncapability %d.%d\nsms %d\nclock %d\nthreads %d\nl2 %d\n", p.name, p.major,
           p.minor, p.multiProcessorCount, p.clockRate, p.maxThreadsPerMultiProcessor, p.l2CacheSize);
    printf("blocks %d\nshared %zu\noverlap %d\ngrid %d\n", p.maxBlocksPerMultiProcessor,
           p.sharedMemPerMultiprocessor, p.deviceOverlap, p.maxGridSize[1]);
    printf("bandwidth %.0f\n", 2e3 * p.memoryClockRate * p.memoryBusWidth / 8);
}

void resources() {
    struct { cudaFuncAttributes a; long guard; } padded = {{}, 77};
    cudaFuncAttributes &a = padded.a;
    int blocks;
    size_t limit, before, after, total;
    OK(cudaFuncSetCacheConfig(bounded, cudaFuncCachePreferL1));
    OK(cudaFuncGetAttributes(&a, bounded));
    CHECK(padded.guard == 77 && a.sharedSizeBytes == 16384 && a.maxThreadsPerBlock == 128);
    CHECK(a.numRegs > 2 && a.numRegs < 32 && a.ptxVersion == 75);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 32, 16384));
    CHECK(blocks == 2);
    OK(cudaThreadSetLimit(cudaLimitStackSize, 4096));
    OK(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
    OK(cudaMemGetInfo(&before, &total));
    zeroed<char>(1000);
    OK(cudaMemGetInfo(&after, &total));
    CHECK(limit == 4096 && before - after == 1000);
    OK(cudaThreadSynchronize());
}

void threads() {
    std::vector<std::thread> workers;
    for (int id = 1; id <= 4; id++)
        workers.emplace_back([id] {
            int *data = zeroed<int>(5);
            for (int i = 0; i < 50; i++) add<<<1, id>>>(data, id);
            CHECK(fetch(data + id - 1) == 50 * id && fetch(data + id) == 0);
        });
    for (auto &worker : workers) worker.join();
}

void managed() {
    Node *head = NULL;
    for (int value = 1; value <= 40; value++) {
        Node *node;
        OK(cudaMallocManaged(&node, sizeof *node));
        head = &(*node = {head, value});
    }
    total<<<1, 1>>>(head);
    OK(cudaDeviceSynchronize());
    CHECK(head->value == 820);
    const int last = 3 << 20;
    int *data, *plain = zeroed<int>(1);
    OK(cudaMallocManaged(&data, (last + 1) * sizeof(int)));
    OK(cudaMemset(data, 0xff, 2 * sizeof(int)));
    OK(cudaMemPrefetchAsync(data, 4, {cudaMemLocationTypeDevice, 0}, 0));
    data[last] = 5;
    add<<<1, 1>>>(data + last, 2);
    add<<<1, 3>>>(data, 2);
    OK(cudaMemcpy(plain, data + last, sizeof(int), cudaMemcpyDeviceToDevice));
    CHECK(data[1] == 1 && data[2] == 2 && fetch(plain) == 7 && fetch(data) == 1);
    cudaPointerAttributes where;
    OK(cudaPointerGetAttributes(&where, data + 1));
    CHECK(where.type == cudaMemoryTypeManaged);
    OK(cudaFree(data));
    OK(cudaMallocManaged(&data, sizeof(int)));
    *data = 0;
    add<<<1, 1>>>(data, 9);
    CHECK(*data == 9 && head->value == 820);
}

void mapped() {
    int *pinned, *device, own[4] = {1, 2, 3, 4};
    OK(cudaHostAlloc(&pinned, sizeof own, cudaHostAllocMapped));
    memcpy(pinned, own, sizeof own);
    add<<<1, 2>>>(pinned + 1, 10);
    OK(cudaHostGetDevicePointer(&device, pinned, 0));
    pinned[3] = 50;
    add<<<1, 4>>>(device, 100);
    CHECK(pinned[0] == 101 && pinned[2] == 113 && fetch(device + 3) == 150);
    OK(cudaFreeHost(pinned));
    CHECK(cudaHostGetDevicePointer(&device, own, 0) == cudaErrorInvalidValue);
    OK(cudaHostRegister(own, sizeof own, cudaHostRegisterMapped));
    negate<<<1, 1>>>({own + 1, own + 4});
    OK(cudaHostUnregister(own));
    CHECK(own[0] == 1 && own[1] == -2 && own[3] == -4);
}

int configured(cudaLaunchAttribute attribute) {
    int *data = zeroed<int>(2);
    cudaLaunchAttribute list[] = {{cudaLaunchAttributePriority}, attribute};
    cudaLaunchConfig_t configuration = {2, 1, 0, 0, list, 2};
    OK(cudaLaunchKernelEx(&configuration, add, data, 3));
    return fetch(data + 1);
}

void attributes() {
    CHECK(configured({cudaLaunchAttributeCooperative, {}, {.cooperative = 1}}) == 3);
    OK(cudaLaunchCooperativeKernel((void *)nothing, 30, 1024, NULL, 0, 0));
}

void boxes() {
    char in[] = "abcdefghijkl", out[5] = {};
    cudaPitchedPtr box;
    OK(cudaMalloc3D(&box, {3, 2, 2}));
    cudaMemcpy3DParms up = {NULL, {}, {in, 3, 3, 2}, NULL, {}, box, {3, 2, 2}, cudaMemcpyDefault};
    OK(cudaMemcpy3D(&up));
    cudaMemcpy3DParms down = {NULL, {1, 1, 0}, box, NULL, {}, {out, 2, 2, 1}, {2, 1, 2}, up.kind};
    OK(cudaMemcpy3D(&down));
    CHECK(box.pitch == 512 && !strcmp(out, "efkl"));
    OK(cudaMemset3D(box, '-', {2, 2, 2}));
    OK(cudaMemcpyPeer((char *)box.ptr + 513, 0, (char *)box.ptr + 2, 0, 1));
    OK(cudaMemcpy3D(&down));
    CHECK(!strcmp(out, "cf-l"));
}

void large() {
    const size_t count = 16 << 20 | 3;
    std::vector<int> in(count), out(count);
    for (size_t i = 0; i < count; i++) in[i] = i;
    int *data = zeroed<int>(count);
    OK(cudaMemcpy(data, in.data(), count * sizeof(int), cudaMemcpyHostToDevice));
    OK(cudaMemcpy(out.data(), data, count * sizeof(int), cudaMemcpyDeviceToHost));
    CHECK(in == out);
}

void accumulate() {
    int *data = zeroed<int>(1), first = getpid();
    OK(cudaMemcpy(data, &first, sizeof first, cudaMemcpyHostToDevice));
    printf("%p %d\n", data, first);
    for (int amount = 1; amount <= 100; amount *= 10) add<<<1, 1>>>(data, amount);
}

void surroundings() {
    CHECK(system("pwd; echo preload=$LD_PRELOAD") == 0);
}

void linger() {
    if (!fork()) pause();
    nothing<<<1, 1>>>();
    pause();
}

#define CASE(name, statement) if (!strcmp(argv[1], name)) statement
#define RUN(function) CASE(#function, function())

int main(int, char **argv) {
    char buffer[64];
    void *pointer;
    RUN(arguments); RUN(copies); RUN(rows); RUN(symbols); RUN(streams); RUN(statuses);
    RUN(properties); RUN(resources); RUN(threads); RUN(large); RUN(accumulate);
    RUN(surroundings); RUN(linger); RUN(managed); RUN(mapped); RUN(attributes); RUN(boxes);
    CASE("idle", return 0);
    CASE("fail", return 7);
    CASE("crash", { setrlimit(RLIMIT_CORE, new rlimit()); raise(SIGSEGV); });
    CASE("graph", cudaGraphCreate((cudaGraph_t *)&pointer, 0));
    CASE("crowded", cudaLaunchCooperativeKernel((void *)nothing, 31, 1024, NULL, 0, 0));
    CASE("cluster",
         configured({cudaLaunchAttributeClusterDimension, {}, {.clusterDim = {2, 1, 1}}}));
    CASE("managed_overrun", (cudaMallocManaged(&pointer, 8), cudaMemset(pointer, 0, 64)));
    CASE("wide", (nothing<<<1, 2048>>>()));
    CASE("overrun", cudaMemcpy(zeroed<char>(8), buffer, 64, cudaMemcpyHostToDevice));
    CASE("backwards", cudaMemcpy(zeroed<char>(8), buffer, 8, cudaMemcpyDeviceToHost));
    CASE("null", cudaMemcpy(NULL, zeroed<char>(8), 8, cudaMemcpyDeviceToHost));
    CASE("symbol_overrun", cudaMemcpyToSymbol(table, buffer, 64));
    CASE("symbol_address", cudaMemcpyToSymbol(zeroed<int>(1), buffer, 4));
    nothing<<<1, 1>>>();
}
