// What hosts and kernels share. It is compiled as C, and as OpenCL C ahead of each kernel file.
#ifndef NPB_SHARED_H
#define NPB_SHARED_H

#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Work-items in every work-group.
#define GROUP 128

// The specification's generator: x <- 5^13 x mod 2^46.
#define MULTIPLIER 1220703125UL
#define MODULUS (1UL << 46)
#define SEED 314159265UL

// Steps the generator, and returns a value in (0, 1).
static inline double uniform(unsigned long *state) {
    *state = *state * MULTIPLIER % MODULUS;
    return (long)*state * (1.0 / MODULUS);
}

// The state after `steps` steps, by repeated squaring.
static inline unsigned long skip_ahead(unsigned long state, unsigned steps) {
    for (unsigned long power = MULTIPLIER; steps; steps >>= 1, power *= power)
        if (steps & 1) state *= power;
    return state % MODULUS;
}

#ifdef __OPENCL_VERSION__

// Functions that take local memory are not static: PoCL 3.1 would share it between work-groups.

// Gives every work-item the sum of the group's values. `scratch` has GROUP elements.
double group_sum(double value, local double *scratch) {
    int lane = get_local_id(0);
    scratch[lane] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int width = GROUP / 2; width; width /= 2) {
        if (lane < width) scratch[lane] += scratch[lane + width];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    double sum = scratch[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return sum;
}

// Stores the sum of the group's values in its element of `sums`.
void store_group_sum(double value, local double *scratch, global double *sums) {
    double sum = group_sum(value, scratch);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = sum;
}

#else

// Makes a file's text a string in the program, which then runs from any folder.
#define EMBED(name, path)                                            \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" \
            ".byte 0\n.popsection");                                 \
    extern const char name[]

EMBED(shared_source, __FILE__);

#endif
#endif
