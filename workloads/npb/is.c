// IS: ranks small integer keys ten times, and then sorts them. Atomics on a bell-shaped spread of
// counters set the pace.
#include "host.h"

enum { ITERATIONS = 10, RANDOM_RUN = 8, PROBES = 5 };

// The key at `index` has the rank `rank + drift * iteration`.
struct probe {
    int index, rank, drift;
};

static const struct problem {
    int n, range;
    struct probe probes[PROBES];
} PROBLEMS[] = {
    [CLASS_S] = {1 << 16,
                 1 << 11,
                 {{48427, 0, 1}, {17148, 18, 1}, {23627, 346, 1}, {62548, 64917, -1},
                  {4431, 65463, -1}}},
    [CLASS_W] = {1 << 20,
                 1 << 16,
                 {{357773, 1247, 1}, {934767, 11696, 1}, {875723, 1039987, -1},
                  {898999, 1043896, -1}, {404505, 1048018, -1}}},
};

static int get(cl_mem buffer, int index) {
    int value;
    download(&value, buffer, index * sizeof value, sizeof value);
    return value;
}

static void put(cl_mem buffer, int index, int value) {
    require(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, index * sizeof value, sizeof value, &value,
                                 0, NULL, NULL),
            "clEnqueueWriteBuffer");
}

// Whether `sorted` holds the same keys, in order.
static bool is_sorted(cl_mem keys, cl_mem sorted, int n, int range) {
    int *values = zeroed(n, sizeof *values), *left = zeroed(range, sizeof *left);
    download(values, keys, 0, n * sizeof *values);
    for (int i = 0; i < n; i++) left[values[i]]++;
    download(values, sorted, 0, n * sizeof *values);
    bool correct = true;
    for (int key = 0, i = 0; key < range; key++)
        while (left[key]--) correct &= values[i++] == key;
    free(values), free(left);
    return correct;
}

int main(int argc, char **argv) {
    const struct problem *problem = &PROBLEMS[class_argument(argc, argv)];
    int n = problem->n, range = problem->range, run = RANDOM_RUN, tiles = groups_for(range);

    start_device();
    cl_mem keys = new_buffer(n * sizeof(int), NULL), sorted = new_buffer(n * sizeof(int), NULL);
    cl_mem ranks = new_buffer(range * sizeof(int), NULL);
    cl_mem totals = new_buffer(tiles * sizeof(int), NULL);
    LAUNCH("generate", n / run, ARG(keys), ARG(range), ARG(run));

    int right_ranks = 0;
    for (int iteration = 1; iteration <= ITERATIONS; iteration++) {
        put(keys, iteration, iteration);
        put(keys, iteration + ITERATIONS, range - iteration);
        clear(ranks, range * sizeof(int));
        LAUNCH("count", n, ARG(keys), ARG(ranks));
        LAUNCH("scan_tiles", range, ARG(ranks), ARG(totals));
        LAUNCH("scan_totals", GROUP, ARG(totals), ARG(tiles));
        LAUNCH("add_starts", range, ARG(ranks), ARG(totals));
        for (const struct probe *probe = problem->probes; probe < problem->probes + PROBES; probe++)
            right_ranks +=
                get(ranks, get(keys, probe->index)) == probe->rank + probe->drift * iteration;
    }
    LAUNCH("scatter", n, ARG(keys), ARG(ranks), ARG(sorted));

    printf("right ranks %d of %d\n", right_ranks, ITERATIONS * PROBES);
    return verdict(right_ranks == ITERATIONS * PROBES && is_sorted(keys, sorted, n, range));
}
