// MG: four multigrid V-cycles on Poisson's equation in a periodic cube. Its stencils run on grids
// of every size from the whole cube down to eight points.
#include "host.h"

enum { CYCLES = 4, CHARGES = 10, MOST_LEVELS = 7 };

static const struct problem {
    int levels;
    double norm;
} PROBLEMS[] = {
    [CLASS_S] = {5, 5.307707005734e-5},
    [CLASS_W] = {7, 6.467329375339e-6},
};

struct extreme {
    double value;
    int index;
};

static int points(int level) { return 1 << 3 * level; }

// Keeps the largest values so far, from the least of them up.
static void keep_largest(struct extreme *kept, struct extreme candidate) {
    for (int i = 0; i < CHARGES && candidate.value > kept[i].value; i++) {
        if (i > 0) kept[i - 1] = kept[i];
        kept[i] = candidate;
    }
}

// Zero, but for +1 and -1 where a random grid has its ten largest and its ten smallest values.
static cl_mem make_charges(int level) {
    struct extreme largest[CHARGES] = {{0}}, smallest[CHARGES] = {{0}};
    unsigned long state = SEED;
    for (int i = 0; i < points(level); i++) {
        double value = uniform(&state);
        keep_largest(largest, (struct extreme){value, i});
        keep_largest(smallest, (struct extreme){1 - value, i});
    }
    double *charges = zeroed(points(level), sizeof *charges);
    for (int i = 0; i < CHARGES; i++)
        charges[largest[i].index] = 1, charges[smallest[i].index] = -1;
    cl_mem buffer = new_buffer(points(level) * sizeof *charges, charges);
    free(charges);
    return buffer;
}

static void residual(cl_mem u, cl_mem v, cl_mem r, int level) {
    LAUNCH("residual", points(level), ARG(u), ARG(v), ARG(r), ARG(level));
}

// Improves u[top], given its residual r[top]. The lower levels hold corrections.
static void v_cycle(const cl_mem *u, const cl_mem *r, cl_mem v, int top) {
    for (int level = top - 1; level >= 1; level--) {
        LAUNCH("project", points(level), ARG(r[level + 1]), ARG(r[level]), ARG(level));
        clear(u[level], points(level) * sizeof(double));
    }
    for (int level = 1; level <= top; level++) {
        if (level > 1) {
            LAUNCH("interpolate", points(level), ARG(u[level - 1]), ARG(u[level]), ARG(level));
            residual(u[level], level == top ? v : r[level], r[level], level);
        }
        LAUNCH("smooth", points(level), ARG(r[level]), ARG(u[level]), ARG(level));
    }
}

int main(int argc, char **argv) {
    const struct problem *problem = &PROBLEMS[class_argument(argc, argv)];
    int top = problem->levels, groups = groups_for(points(top));

    start_device();
    cl_mem v = make_charges(top), u[MOST_LEVELS + 1], r[MOST_LEVELS + 1];
    for (int level = 1; level <= top; level++) {
        u[level] = new_buffer(points(level) * sizeof(double), NULL);
        r[level] = new_buffer(points(level) * sizeof(double), NULL);
    }
    cl_mem sums = new_buffer(groups * sizeof(double), NULL);

    clear(u[top], points(top) * sizeof(double));
    residual(u[top], v, r[top], top);
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        v_cycle(u, r, v, top);
        residual(u[top], v, r[top], top);
    }
    LAUNCH("sum_squares", points(top), ARG(r[top]), ARG(sums));
    double norm = sqrt(total(sums, groups) / points(top));

    printf("norm %.12e\n", norm);
    return verdict(is_near(norm, problem->norm, 1e-8));
}
