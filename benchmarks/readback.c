// Copies every buffer that an OpenCL host reads or maps to the file $READBACK_FILE, each after its
// size. It is an audit library (see rtld-audit(7)), so it sits in front of any runtime, preloaded
// or not, and it acts only in the program $READBACK_PROGRAM.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static FILE *file;
static typeof(clEnqueueReadBuffer) *real_read;
static typeof(clEnqueueMapBuffer) *real_map;
static typeof(clGetDeviceIDs) *real_devices;
static typeof(clCreateContextFromType) *real_context;

static void keep(const void *data, size_t size) {
  fwrite(&size, sizeof size, 1, file);
  fwrite(data, 1, size, file);
  fflush(file);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                          size_t size, void *data, cl_uint count, const cl_event *waits,
                          cl_event *event) {
  cl_int status = real_read(queue, buffer, CL_TRUE, offset, size, data, count, waits, event);
  if (status == CL_SUCCESS) keep(data, size);
  return status;
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                        size_t offset, size_t size, cl_uint count, const cl_event *waits,
                        cl_event *event, cl_int *status) {
  void *data = real_map(queue, buffer, CL_TRUE, flags, offset, size, count, waits, event, status);
  if (data && flags & CL_MAP_READ) keep(data, size);
  return data;
}

// A host that insists on a GPU gets whatever device there is.
static cl_int devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *ids,
                      cl_uint *count) {
  return real_devices(platform, CL_DEVICE_TYPE_ALL, room, ids, count);
}

static cl_context context(const cl_context_properties *properties, cl_device_type type,
                          void *notify, void *data, cl_int *status) {
  return real_context(properties, CL_DEVICE_TYPE_ALL, notify, data, status);
}

// Hosts that seed from the clock then make the same input in both runs.
static time_t fixed_time(time_t *copy) { return copy ? *copy = 1000003 : 1000003; }

unsigned la_version(unsigned version) {
  const char *own = realpath("/proc/self/exe", NULL);
  if (own && !strcmp(own, getenv("READBACK_PROGRAM"))) file = fopen(getenv("READBACK_FILE"), "w");
  return file ? version : 0;
}

unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
  return *object->l_name ? LA_FLG_BINDTO : LA_FLG_BINDFROM;
}

#define REPLACE(function, real, by) \
  if (!strcmp(name, function)) return real = (void *)symbol->st_value, (uintptr_t)by

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to,
                       unsigned *flags, const char *name) {
  REPLACE("clEnqueueReadBuffer", real_read, read_buffer);
  REPLACE("clEnqueueMapBuffer", real_map, map_buffer);
  REPLACE("clGetDeviceIDs", real_devices, devices);
  REPLACE("clCreateContextFromType", real_context, context);
  return strcmp(name, "time") ? symbol->st_value : (uintptr_t)fixed_time;
}
