// A counting sort. A key's rank is the number of smaller keys.

// A key is the mean of four uniform values, scaled to the range.
kernel void generate(global int *keys, int range, int run) {
    int first = get_global_id(0) * run;
    ulong state = skip_ahead(SEED, 4 * first);
    for (int i = first; i < first + run; i++) {
        double sum = 0;
        for (int draw = 0; draw < 4; draw++) sum += uniform(&state);
        keys[i] = range / 4 * sum;
    }
}

kernel void count(global const int *keys, global int *counts) {
    atomic_inc(&counts[keys[get_global_id(0)]]);
}

// The sum of the values of the work-items before this one.
int group_scan(int value, local int *scratch) {
    int lane = get_local_id(0), sum = value;
    for (int distance = 1; distance < GROUP; distance *= 2) {
        scratch[lane] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane >= distance) sum += scratch[lane - distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return sum - value;
}

// Turns counts into ranks within each work-group's tile, and notes the tile's total.
kernel void scan_tiles(global int *counts, global int *totals) {
    local int scratch[GROUP];
    int i = get_global_id(0), own = counts[i], before = group_scan(own, scratch);
    counts[i] = before;
    if (get_local_id(0) == GROUP - 1) totals[get_group_id(0)] = before + own;
}

// One work-group turns the totals into the rank at which each tile starts.
kernel void scan_totals(global int *totals, int tiles) {
    local int scratch[GROUP];
    int run = (tiles + GROUP - 1) / GROUP, first = get_local_id(0) * run, sum = 0;
    int end = min(first + run, tiles);
    for (int i = first; i < end; i++) sum += totals[i];
    int start = group_scan(sum, scratch);
    for (int i = first; i < end; i++) {
        int own = totals[i];
        totals[i] = start;
        start += own;
    }
}

kernel void add_starts(global int *ranks, global const int *starts) {
    ranks[get_global_id(0)] += starts[get_group_id(0)];
}

// Uses up the ranks.
kernel void scatter(global const int *keys, global int *ranks, global int *sorted) {
    int key = keys[get_global_id(0)];
    sorted[atomic_inc(&ranks[key])] = key;
}
