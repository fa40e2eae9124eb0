// Each work-item takes its own stretch of the random sequence, and turns the pairs that fall in the
// unit circle into Gaussian deviates by Marsaglia's polar method.
#define ANNULI 10

kernel void deviates(global double *sums_x, global double *sums_y, global int *counts, int pairs) {
    local double scratch[GROUP];
    local int tallies[ANNULI][GROUP];
    int lane = get_local_id(0);
    for (int annulus = 0; annulus < ANNULI; annulus++) tallies[annulus][lane] = 0;

    ulong state = skip_ahead(271828183, 2 * pairs * get_global_id(0));
    double sum_x = 0, sum_y = 0;
    for (int pair = 0; pair < pairs; pair++) {
        double x = 2 * uniform(&state) - 1;
        double y = 2 * uniform(&state) - 1;
        double radius2 = x * x + y * y;
        if (radius2 > 1) continue;
        double scale = sqrt(-2 * log(radius2) / radius2);
        sum_x += x * scale;
        sum_y += y * scale;
        tallies[(int)(fmax(fabs(x), fabs(y)) * scale)][lane]++;
    }

    store_group_sum(sum_x, scratch, sums_x);
    store_group_sum(sum_y, scratch, sums_y);
    if (lane < ANNULI) {
        int count = 0;
        for (int other = 0; other < GROUP; other++) count += tallies[lane][other];
        atomic_add(&counts[lane], count);
    }
}
