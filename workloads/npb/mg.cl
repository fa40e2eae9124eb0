// The operators of a V-cycle, with one work-item for each point that they write. A grid is a
// periodic cube of side 2^level, and point p of a coarse grid lies on point 2p + 1 of the next.

static inline int3 point_of(int index, int level) {
    return (int3)(index, index >> level, index >> 2 * level) & ((1 << level) - 1);
}

static inline double at(global const double *grid, int3 point, int level) {
    point &= (1 << level) - 1;
    return grid[point.x | point.y << level | point.z << 2 * level];
}

// A 27-point stencil, with one weight each for the centre, the faces, the edges and the corners.
static inline double stencil(global const double *grid, int3 centre, int level, double4 weights) {
    double sums[4] = {0, 0, 0, 0};
#pragma unroll
    for (int neighbour = 0; neighbour < 27; neighbour++) {
        int3 step = (int3)(neighbour % 3, neighbour / 3 % 3, neighbour / 9) - 1;
        sums[(step.x != 0) + (step.y != 0) + (step.z != 0)] += at(grid, centre + step, level);
    }
    return weights.x * sums[0] + weights.y * sums[1] + weights.z * sums[2] + weights.w * sums[3];
}

// r = v - A u. v and r may be the same grid.
kernel void residual(global const double *u, global const double *v, global double *r, int level) {
    const double4 laplacian = (double4)(-8.0 / 3, 0, 1.0 / 6, 1.0 / 12);
    int i = get_global_id(0);
    if (i < 1 << 3 * level) r[i] = v[i] - stencil(u, point_of(i, level), level, laplacian);
}

// u += S r.
kernel void smooth(global const double *r, global double *u, int level) {
    const double4 smoother = (double4)(-3.0 / 8, 1.0 / 32, -1.0 / 64, 0);
    int i = get_global_id(0);
    if (i < 1 << 3 * level) u[i] += stencil(r, point_of(i, level), level, smoother);
}

// `level` is the coarse grid's.
kernel void project(global const double *fine, global double *coarse, int level) {
    const double4 projection = (double4)(1.0 / 2, 1.0 / 4, 1.0 / 8, 1.0 / 16);
    int i = get_global_id(0);
    if (i < 1 << 3 * level)
        coarse[i] = stencil(fine, 2 * point_of(i, level) + 1, level + 1, projection);
}

// Adds the trilinear interpolation of the coarse grid. `level` is the fine grid's.
kernel void interpolate(global const double *coarse, global double *fine, int level) {
    int i = get_global_id(0);
    if (i >= 1 << 3 * level) return;
    int3 point = point_of(i, level);
    double sum = 0;
    // Along an axis where the point is odd, both corners are the coarse point under it.
#pragma unroll
    for (int corner = 0; corner < 8; corner++)
        sum += at(coarse, (point - point_of(corner, 1)) >> 1, level - 1);
    fine[i] += sum / 8;
}

kernel void sum_squares(global const double *r, global double *sums) {
    local double scratch[GROUP];
    double value = r[get_global_id(0)];
    store_group_sum(value * value, scratch, sums);
}
