// Host code that the five benchmarks share: the class argument, one OpenCL device with the kernels
// built for it, buffers, launches and the verdict.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared.h"

// The kernels of NAME.c are in NAME.cl.
EMBED(kernel_source, __BASE_FILE__ "l");

enum { CLASS_S, CLASS_W };

static cl_context context;
static cl_command_queue queue;
static cl_program program;

static inline int class_argument(int argc, char **argv) {
    if (argc < 2 || (argc == 2 && !strcmp(argv[1], "S"))) return CLASS_S;
    if (argc == 2 && !strcmp(argv[1], "W")) return CLASS_W;
    fprintf(stderr, "usage: %s [CLASS]\nCLASS is S or W (default S)\n", argv[0]);
    exit(1);
}

static inline void require(cl_int status, const char *action) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "OpenCL error %d in %s\n", status, action);
    exit(1);
}

static inline void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count, size);
    require(memory ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, "calloc");
    return memory;
}

// Any platform's GPU, or else any device.
static inline cl_device_id find_device(void) {
    cl_platform_id platforms[16];
    cl_uint count;
    cl_device_id device;
    require(clGetPlatformIDs(16, platforms, &count), "clGetPlatformIDs");
    const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
    for (int type = 0; type < 2; type++)
        for (cl_uint i = 0; i < count && i < 16; i++)
            if (clGetDeviceIDs(platforms[i], types[type], 1, &device, NULL) == CL_SUCCESS)
                return device;
    fputs("there is no OpenCL device\n", stderr);
    exit(1);
}

static inline void start_device(void) {
    cl_int status;
    cl_device_id device = find_device();
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    require(status, "clCreateContext");
    queue = clCreateCommandQueue(context, device, 0, &status);
    require(status, "clCreateCommandQueue");
    const char *sources[] = {shared_source, "#line 1\n", kernel_source};
    program = clCreateProgramWithSource(context, 3, sources, NULL, &status);
    require(status, "clCreateProgramWithSource");
    status = clBuildProgram(program, 1, &device, "", NULL, NULL);
    if (status != CL_SUCCESS) {
        static char messages[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof messages, messages,
                              NULL);
        fputs(messages, stderr);
    }
    require(status, "clBuildProgram");
}

// Without `initial`, its contents are undefined.
static inline cl_mem new_buffer(size_t bytes, void *initial) {
    cl_int status;
    cl_mem_flags flags = CL_MEM_READ_WRITE | (initial ? CL_MEM_COPY_HOST_PTR : 0);
    cl_mem buffer = clCreateBuffer(context, flags, bytes, initial, &status);
    require(status, "clCreateBuffer");
    return buffer;
}

static inline void clear(cl_mem buffer, size_t bytes) {
    const cl_int zero = 0;
    require(clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 0, bytes, 0, NULL, NULL),
            "clEnqueueFillBuffer");
}

static inline void download(void *to, cl_mem buffer, size_t offset, size_t bytes) {
    require(clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, bytes, to, 0, NULL, NULL),
            "clEnqueueReadBuffer");
}

static inline int groups_for(int items) { return (items + GROUP - 1) / GROUP; }

// Adds up what `store_group_sum` left.
static inline double total(cl_mem sums, int groups) {
    double *values = zeroed(groups, sizeof *values), sum = 0;
    download(values, sums, 0, groups * sizeof *values);
    for (int i = 0; i < groups; i++) sum += values[i];
    free(values);
    return sum;
}

struct argument {
    size_t size;
    const void *value;
};

// Launches a kernel on at least `items` work-items, as in LAUNCH("add", n, ARG(x), ARG(n)).
#define LAUNCH(name, items, ...) launch(name, items, (struct argument[]){__VA_ARGS__, {0, NULL}})
#define ARG(variable) {sizeof(variable), &(variable)}

static inline void launch(const char *name, int items, const struct argument *arguments) {
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, name, &status);
    require(status, name);
    for (cl_uint i = 0; arguments[i].size; i++)
        require(clSetKernelArg(kernel, i, arguments[i].size, arguments[i].value), name);
    size_t group = GROUP, all = groups_for(items) * group;
    require(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all, &group, 0, NULL, NULL), name);
    require(clReleaseKernel(kernel), name);
}

// NaN is near nothing.
static inline bool is_near(double actual, double official, double tolerance) {
    return fabs(actual - official) <= tolerance * fabs(official);
}

// Prints the verdict and returns the exit status.
static inline int verdict(bool correct) {
    puts(correct ? "PASSED" : "FAILED");
    return correct ? 0 : 1;
}
