// CG: the smallest eigenvalue of a random sparse matrix, by inverse iteration with conjugate
// gradients. It is many short launches, and gathers at random.
#include "host.h"

enum { ITERATIONS = 15, STEPS = 25, ITEMS_PER_ROW = 8, MOST_TERMS = 9 };
static const double RECIPROCAL_CONDITION = 0.1;

static const struct problem {
    int n, nonzeros;
    double shift, zeta;
} PROBLEMS[] = {
    [CLASS_S] = {1400, 7, 10, 8.5971775078648},
    [CLASS_W] = {7000, 8, 12, 10.362595087124},
};

struct entry {
    int row, column;
    double value;
};

struct sparse_vector {
    int count, places[MOST_TERMS];
    double values[MOST_TERMS];
};

// Compressed rows, on the device.
struct matrix {
    int n;
    cl_mem starts, columns, values;
};

// The term at `place`, or `count` if there is none.
static int find_term(const struct sparse_vector *vector, int place) {
    int term = 0;
    while (term < vector->count && vector->places[term] != place) term++;
    return term;
}

static void set_term(struct sparse_vector *vector, int place, double value) {
    int term = find_term(vector, place);
    if (term == vector->count) vector->count++;
    vector->places[term] = place;
    vector->values[term] = value;
}

// Random values at distinct random places, and a half at `own_place`.
static struct sparse_vector draw_vector(const struct problem *problem, int own_place,
                                        unsigned long *state) {
    int range = 1;
    while (range < problem->n) range *= 2;
    struct sparse_vector vector = {0};
    while (vector.count < problem->nonzeros) {
        double value = uniform(state);
        int place = range * uniform(state);
        if (place < problem->n && find_term(&vector, place) == vector.count)
            set_term(&vector, place, value);
    }
    set_term(&vector, own_place, 0.5);
    return vector;
}

static int by_position(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return a->row != b->row ? a->row - b->row : a->column - b->column;
}

// Entries at the same position add up. No row is empty.
static struct matrix compress(struct entry *entries, int count, int n) {
    qsort(entries, count, sizeof *entries, by_position);
    int *starts = zeroed(n + 1, sizeof *starts), *columns = zeroed(count, sizeof *columns);
    double *values = zeroed(count, sizeof *values);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (i == 0 || by_position(&entries[i - 1], &entries[i]))
            columns[kept++] = entries[i].column;
        values[kept - 1] += entries[i].value;
        starts[entries[i].row + 1] = kept;
    }
    struct matrix matrix = {n, new_buffer((n + 1) * sizeof *starts, starts),
                            new_buffer(kept * sizeof *columns, columns),
                            new_buffer(kept * sizeof *values, values)};
    free(starts), free(columns), free(values);
    return matrix;
}

// The outer products of n sparse vectors, with weights that fall geometrically, and a shifted
// diagonal.
static struct matrix make_matrix(const struct problem *problem) {
    int n = problem->n, count = 0;
    struct entry *entries = zeroed(n * (MOST_TERMS * MOST_TERMS + 1), sizeof *entries);
    unsigned long state = skip_ahead(SEED, 1);
    for (int i = 0; i < n; i++) {
        struct sparse_vector v = draw_vector(problem, i, &state);
        double weight = pow(RECIPROCAL_CONDITION, (double)i / n);
        for (int a = 0; a < v.count; a++)
            for (int b = 0; b < v.count; b++)
                entries[count++] =
                    (struct entry){v.places[a], v.places[b], weight * v.values[a] * v.values[b]};
        entries[count++] = (struct entry){i, i, RECIPROCAL_CONDITION - problem->shift};
    }
    struct matrix matrix = compress(entries, count, n);
    free(entries);
    return matrix;
}

static void multiply(const struct matrix *a, cl_mem vector, cl_mem product, cl_mem dot) {
    int width = ITEMS_PER_ROW;
    LAUNCH("multiply", a->n * width, ARG(a->starts), ARG(a->columns), ARG(a->values), ARG(vector),
           ARG(product), ARG(dot), ARG(a->n), ARG(width));
}

int main(int argc, char **argv) {
    const struct problem *problem = &PROBLEMS[class_argument(argc, argv)];
    int n = problem->n, groups = groups_for(n), row_groups = groups_for(n * ITEMS_PER_ROW);
    size_t bytes = n * sizeof(double), sums_bytes = groups * sizeof(double);
    double *ones = zeroed(n, sizeof *ones), zeta = 0;
    for (int i = 0; i < n; i++) ones[i] = 1;

    start_device();
    struct matrix a = make_matrix(problem);
    cl_mem x = new_buffer(bytes, ones), z = new_buffer(bytes, NULL), r = new_buffer(bytes, NULL);
    cl_mem p = new_buffer(bytes, NULL), q = new_buffer(bytes, NULL);
    cl_mem pq = new_buffer(row_groups * sizeof(double), NULL);
    cl_mem rhos[] = {new_buffer(sums_bytes, NULL), new_buffer(sums_bytes, NULL)};
    cl_mem xz = new_buffer(sums_bytes, NULL), zz = new_buffer(sums_bytes, NULL);
    cl_mem error2 = new_buffer(sums_bytes, NULL);
    free(ones);

    for (int iteration = 1; iteration <= ITERATIONS; iteration++) {
        LAUNCH("begin", n, ARG(x), ARG(z), ARG(r), ARG(p), ARG(rhos[0]), ARG(n));
        for (int step = 0; step < STEPS; step++) {
            cl_mem rho = rhos[step % 2], next_rho = rhos[1 - step % 2];
            multiply(&a, p, q, pq);
            LAUNCH("advance", n, ARG(p), ARG(q), ARG(z), ARG(r), ARG(pq), ARG(rho), ARG(next_rho),
                   ARG(n), ARG(row_groups));
            LAUNCH("turn", n, ARG(r), ARG(p), ARG(rho), ARG(next_rho), ARG(n));
        }
        multiply(&a, z, q, pq);
        LAUNCH("measure", n, ARG(x), ARG(z), ARG(q), ARG(xz), ARG(zz), ARG(error2), ARG(n));
        zeta = problem->shift + 1 / total(xz, groups);
        printf("iteration %2d residual %.4e zeta %.13f\n", iteration, sqrt(total(error2, groups)),
               zeta);
        double factor = 1 / sqrt(total(zz, groups));
        LAUNCH("scale", n, ARG(z), ARG(x), ARG(factor), ARG(n));
    }
    require(clFinish(queue), "clFinish");
    return verdict(is_near(zeta, problem->zeta, 1e-10));
}
