// FT: the heat equation in a periodic box, solved by 3-D Fourier transforms. Its kernels read with
// long strides and work in local memory, between barriers.
#include "host.h"

enum { STEPS = 6, SAMPLES = 1024, RANDOM_RUN = 16 };
static const double PI = 3.14159265358979323846, DIFFUSIVITY = 1e-6;

static const struct problem {
    cl_int4 bits;
    double checksums[STEPS][2];
} PROBLEMS[] = {
    [CLASS_S] = {{{6, 6, 6}},
                 {{554.6087004964, 484.5363331978},
                  {554.6385409189, 486.5304269511},
                  {554.6148406171, 488.3910722336},
                  {554.5423607415, 490.1273169046},
                  {554.4255039624, 491.7475857993},
                  {554.2683411902, 493.2597244941}}},
    [CLASS_W] = {{{7, 7, 5}},
                 {{567.3612178944, 529.3246849175},
                  {563.1436885271, 528.2149986629},
                  {559.4024089970, 527.0996558037},
                  {556.0698047020, 526.0027904925},
                  {553.0898991250, 524.9400845633},
                  {550.4159734538, 523.9212247086}}},
};

static int points(cl_int4 bits) { return 1 << (bits.s[0] + bits.s[1] + bits.s[2]); }

// The upper half of the unit circle, in GROUP steps.
static cl_mem make_roots(void) {
    cl_double2 roots[GROUP];
    for (int k = 0; k < GROUP; k++)
        roots[k] = (cl_double2){{cos(PI * k / GROUP), sin(PI * k / GROUP)}};
    return new_buffer(sizeof roots, roots);
}

// In place, and without scaling.
static void transform(cl_mem grid, cl_mem roots, cl_int4 bits, double direction) {
    for (int axis = 0, stride_bits = 0; axis < 3; stride_bits += bits.s[axis++])
        LAUNCH("transform", points(bits) / 2, ARG(grid), ARG(roots), ARG(bits.s[axis]),
               ARG(stride_bits), ARG(direction));
}

int main(int argc, char **argv) {
    const struct problem *problem = &PROBLEMS[class_argument(argc, argv)];
    cl_int4 bits = problem->bits;
    int n = points(bits), run = RANDOM_RUN, groups = groups_for(SAMPLES);

    start_device();
    cl_mem spectrum = new_buffer(n * sizeof(cl_double2), NULL);
    cl_mem grid = new_buffer(n * sizeof(cl_double2), NULL), roots = make_roots();
    cl_mem reals = new_buffer(groups * sizeof(double), NULL);
    cl_mem imaginaries = new_buffer(groups * sizeof(double), NULL);
    LAUNCH("randomize", n / run, ARG(spectrum), ARG(run));
    transform(spectrum, roots, bits, -1);

    bool correct = true;
    for (int step = 1; step <= STEPS; step++) {
        double rate = -4 * DIFFUSIVITY * PI * PI * step;
        LAUNCH("evolve", n, ARG(spectrum), ARG(grid), ARG(bits), ARG(rate));
        transform(grid, roots, bits, 1);
        LAUNCH("sample", SAMPLES, ARG(grid), ARG(reals), ARG(imaginaries), ARG(bits));
        double real = total(reals, groups) / n, imaginary = total(imaginaries, groups) / n;
        printf("step %d checksum %.10f %.10f\n", step, real, imaginary);
        const double *official = problem->checksums[step - 1];
        correct &= hypot(real - official[0], imaginary - official[1]) <=
                   1e-12 * hypot(official[0], official[1]);
    }
    return verdict(correct);
}
