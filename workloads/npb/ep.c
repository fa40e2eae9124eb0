// EP, the embarrassingly parallel benchmark: sums of Gaussian deviates, and their counts in square
// annuli. Double-precision arithmetic sets the pace.
#include "host.h"

enum { ANNULI = 10, PAIRS_PER_ITEM = 128 };

static const struct problem {
    int pairs;
    double sum_x, sum_y;
} PROBLEMS[] = {
    [CLASS_S] = {1 << 24, -3247.834652034740, -6958.407078382297},
    [CLASS_W] = {1 << 25, -2863.319731645753, -6320.053679109499},
};

int main(int argc, char **argv) {
    const struct problem *problem = &PROBLEMS[class_argument(argc, argv)];
    int pairs = PAIRS_PER_ITEM, items = problem->pairs / pairs, groups = groups_for(items);
    int counted[ANNULI] = {0};

    start_device();
    cl_mem sums_x = new_buffer(groups * sizeof(double), NULL);
    cl_mem sums_y = new_buffer(groups * sizeof(double), NULL);
    cl_mem counts = new_buffer(sizeof counted, counted);
    LAUNCH("deviates", items, ARG(sums_x), ARG(sums_y), ARG(counts), ARG(pairs));
    double sum_x = total(sums_x, groups), sum_y = total(sums_y, groups);
    download(counted, counts, 0, sizeof counted);

    printf("sums %.15e %.15e\ncounts", sum_x, sum_y);
    for (int annulus = 0; annulus < ANNULI; annulus++) printf(" %d", counted[annulus]);
    putchar('\n');
    return verdict(is_near(sum_x, problem->sum_x, 1e-8) && is_near(sum_y, problem->sum_y, 1e-8));
}
