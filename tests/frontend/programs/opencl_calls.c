/* The argument picks one case of using OpenCL. A case that ends with status 0 has checked itself. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(holds) \
    if (!(holds)) fprintf(stderr, "line %d: %s\n", __LINE__, #holds), exit(1)
#define OK(call) CHECK((call) == CL_SUCCESS)
#define ARG(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof value, &value))
#define TEXT(...) #__VA_ARGS__

enum { N = 256 };
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static int numbers[N], got[N];

static const char *COUNT = TEXT(kernel void count(global int *x) { x[get_global_id(0)] += STEP; });

static cl_program created(const char *source) {
    return clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

static cl_kernel built(const char *source, const char *options, const char *name) {
    cl_program program = created(source);
    OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    OK(clReleaseProgram(program));
    return kernel;
}

static cl_mem counting(void) {
    for (int i = 0; i < N; i++) numbers[i] = i;
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, NULL);
}

static int *fetched(cl_mem buffer) {
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof got, got, 0, NULL, NULL));
    return got;
}

static void run(cl_kernel kernel, cl_mem buffer, size_t size) {
    ARG(kernel, 0, buffer);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL));
}

static void arguments(void) {
    cl_kernel kernel = built(TEXT(
        typedef struct { char tag; double scale; } Pair;
        constant int table[] = {7, 11};
        __attribute__((noinline)) int place(void) { return get_global_id(0); }
        inline int twice(int x) { return 2 * x; }
        int undefined(int);
        kernel void unrunnable(global int *x, read_only image2d_t image) { *x = undefined(1); }
        kernel void mix(global int *x, local char *a, local int4 *b, constant int *c, Pair pair,
                        short s, int3 v, global int *null) {
            local int fixed[32];
            int i = get_local_id(0);
            a[i] = i; b[i] = 100 * i; fixed[i] = 10000 * i;
            barrier(CLK_LOCAL_MEM_FENCE);
            x[place()] = a[31 - i] + b[31 - i].w + fixed[31 - i] + (i & 2 ? c : table)[i & 1]
                + twice(pair.tag) * pair.scale + s + v.z + !null;
        }), "", "mix");
    cl_mem x = counting(), c = counting();
    struct { char tag; double scale; } pair = {3, 0.5};
    short s = -20;
    cl_int3 v = {{1, 2, 40}};
    size_t size = N, group = 32;
    ARG(kernel, 0, x); ARG(kernel, 3, c); ARG(kernel, 4, pair); ARG(kernel, 5, s); ARG(kernel, 6, v);
    OK(clSetKernelArg(kernel, 1, 33, NULL));
    OK(clSetKernelArg(kernel, 2, 32 * 16, NULL));
    OK(clSetKernelArg(kernel, 7, sizeof x, NULL));
    CHECK(clSetKernelArg(kernel, 5, 4, &s) == CL_INVALID_ARG_SIZE);
    CHECK(clSetKernelArg(kernel, 8, 2, &s) == CL_INVALID_ARG_INDEX);
    char name[16];
    OK(clGetKernelArgInfo(kernel, 4, CL_KERNEL_ARG_TYPE_NAME, sizeof name, name, NULL));
    CHECK(!strcmp(name, "Pair"));
    cl_ulong local;
    OK(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, 8, &local, NULL));
    CHECK(local >= 128 + 33 + 512 && local < 1024);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &group, 0, NULL, NULL));
    fetched(x);
    for (int i = 0; i < N; i++)
        CHECK(got[i] == 10101 * (31 - i % 32) + (i & 2 ? i & 1 : i & 1 ? 11 : 7) + 3 - 20 + 40 + 1);
}

static void ranges(void) {
    cl_kernel kernel = built(TEXT(kernel void where(global int *x) {
        size_t column = get_global_id(0), row = get_global_id(1);
        x[16 * row + column] = -(1000 * get_work_dim() + 100 * get_global_offset(1)
            + 10 * get_global_size(0) + get_local_size(2) * get_num_groups(3));
        if (column == 3 && row == 5) printf("%s %d %.1f\n", "at", (int)row, 0.5f * column);
    }), NULL, "where");
    cl_mem x = counting();
    size_t offset[] = {3, 5}, size[] = {7, 11};
    ARG(kernel, 0, x);
    OK(clEnqueueNDRangeKernel(queue, kernel, 2, offset, size, NULL, 0, NULL, NULL));
    fetched(x);
    for (int i = 0; i < N; i++) CHECK(got[i] == (i % 16 >= 3 && i % 16 < 10 && i >= 80 ? -2571 : i));
}

static void memory(void) {
    cl_mem x = counting(), y = counting();
    cl_buffer_region region = {128, 64};
    cl_mem part = clCreateSubBuffer(x, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    cl_kernel kernel = built(COUNT, "-D STEP=1000", "count");
    run(kernel, part, 16);
    CHECK(fetched(x)[31] == 31 && got[32] == 1032 && got[47] == 1047 && got[48] == 48);

    int pattern[] = {5, 6};
    OK(clEnqueueFillBuffer(queue, y, pattern, 8, 8, 40, 0, NULL, NULL));
    OK(clEnqueueCopyBuffer(queue, part, y, 4, 80, 8, 0, NULL, NULL));
    CHECK(fetched(y)[1] == 1 && got[2] == 5 && got[11] == 6 && got[12] == 12 && got[21] == 1034);

    size_t origin[] = {8, 4, 1}, zero[] = {0, 0, 0}, box[] = {8, 2, 2};
    int cut[8], wanted[] = {146, 147, 150, 151};
    OK(clEnqueueReadBufferRect(queue, x, CL_TRUE, origin, zero, box, 16, 256, 0, 0, cut, 0, 0, 0));
    CHECK(cut[0] == 82 && cut[1] == 83 && cut[2] == 86 && !memcmp(cut + 4, wanted, 16));
    OK(clEnqueueWriteBufferRect(queue, y, CL_TRUE, zero, zero, box, 0, 0, 0, 0, cut, 0, 0, 0));
    OK(clEnqueueCopyBufferRect(queue, y, x, zero, zero, box, 0, 0, 32, 0, 0, 0, 0));
    CHECK(fetched(x)[0] == 82 && got[2] == 2 && got[8] == 86 && got[25] == 151);

    int *mapped = clEnqueueMapBuffer(queue, part, CL_TRUE, CL_MAP_WRITE, 4, 8, 0, 0, 0, NULL);
    CHECK(mapped[0] == 1033);
    mapped[1] = -1;
    OK(clEnqueueUnmapMemObject(queue, part, mapped, 0, NULL, NULL));
    CHECK(fetched(x)[34] == -1);
    OK(clReleaseMemObject(x));
    run(kernel, part, 16);

    cl_mem used = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof numbers, numbers, NULL);
    run(kernel, used, N);
    mapped = clEnqueueMapBuffer(queue, used, CL_TRUE, CL_MAP_READ, 8, 4, 0, 0, 0, NULL);
    CHECK(mapped == numbers + 2 && *mapped == 1002);
}

static void CL_CALLBACK completed(cl_event event, cl_int status, void *seen) {
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, seen, NULL));
}

static void events(void) {
    cl_mem x = counting();
    cl_kernel kernel = built(COUNT, "-DSTEP=5", "count");
    cl_event gate = clCreateUserEvent(context, NULL), done;
    static volatile cl_int seen = 99;
    ARG(kernel, 0, x);
    OK(clEnqueueTask(queue, kernel, 1, &gate, &done));
    OK(clSetEventCallback(done, CL_COMPLETE, completed, (void *)&seen));
    got[0] = -1;
    OK(clEnqueueReadBuffer(queue, x, CL_FALSE, 0, 4, got, 0, NULL, NULL));
    OK(clReleaseMemObject(x));
    CHECK(got[0] == -1 && seen == 99);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
    CHECK(got[0] == 5 && seen == CL_COMPLETE);
    cl_ulong start, end;
    OK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_START, 8, &start, NULL));
    OK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, 8, &end, NULL));
    CHECK(end > start);
}

static void programs(void) {
    cl_mem x = counting();
    cl_program program;
    OK(clGetKernelInfo(built(COUNT, "-DSTEP=1", "count"), CL_KERNEL_PROGRAM, 8, &program, NULL));
    size_t size;
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    run(clCreateKernel(program, "count", NULL), x, 1);
    run(built(COUNT, "-DSTEP=1", "count"), x, 1);

    /* Includes are found from where the program is now. */
    CHECK(!chdir("my folder"));
    run(built("#include \"count.h\"\n", "-I \"in here\" -DSTEP='A' -cl-mad-enable", "count"), x, 1);

    cl_program header = created("int stride(void);\n#define STEP stride()\n"), units[2];
    char source[200];
    const char *name = "parts/step.h";
    snprintf(source, sizeof source, "#include \"%s\"\n%s", name, COUNT);
    units[0] = created(source), units[1] = created("int stride(void) { return 1000; }");
    for (int i = 0; i < 2; i++) OK(clCompileProgram(units[i], 0, 0, "", 1, &header, &name, 0, 0));
    cl_kernel linked;
    OK(clCreateKernelsInProgram(clLinkProgram(context, 0, 0, "", 2, units, 0, 0, 0), 1, &linked, 0));
    run(linked, x, 1);
    CHECK(fetched(x)[0] == 2 + 'A' + 1000);
}

static void mistake(const char *which) {
    cl_mem x = counting();
    cl_kernel kernel = built(COUNT, strcmp(which, "source") ? "-DSTEP=1" : "", "count");
    size_t size = 100, group = 32;
    cl_event never = clCreateUserEvent(context, NULL);
    if (!strcmp(which, "overrun")) clEnqueueReadBuffer(queue, x, CL_TRUE, 4, 4 * N, got, 0, 0, 0);
    if (!strcmp(which, "image")) clCreateImage(context, 0, NULL, NULL, NULL, NULL);
    if (!strcmp(which, "never")) clWaitForEvents(1, &never);
    clSetKernelArg(kernel, 0, strcmp(which, "argument") ? sizeof x : 4, &x);
    if (!strcmp(which, "released")) clReleaseMemObject(x);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &group, 0, NULL, NULL);
}

int main(int count, char **words) {
    cl_platform_id platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    cl_device_type type = strcmp(words[1], "cpu") ? CL_DEVICE_TYPE_ALL : CL_DEVICE_TYPE_CPU;
    OK(clGetDeviceIDs(platform, type, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    if (!strcmp(words[1], "arguments")) arguments();
    else if (!strcmp(words[1], "ranges")) ranges();
    else if (!strcmp(words[1], "memory")) memory();
    else if (!strcmp(words[1], "events")) events();
    else if (!strcmp(words[1], "programs")) programs();
    else mistake(words[1]);
    return 0;
}
