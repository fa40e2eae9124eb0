// The steps of conjugate gradients. A dot product is left as one sum for each work-group, and the
// kernel that needs it finishes it, so the host never waits inside a solve.

double finish_sum(global const double *sums, int count, local double *scratch) {
    double sum = 0;
    for (int i = get_local_id(0); i < count; i += GROUP) sum += sums[i];
    return group_sum(sum, scratch);
}

// z = 0, r = p = x, and rho = r.r.
kernel void begin(global const double *x, global double *z, global double *r, global double *p,
                  global double *rho, int n) {
    local double scratch[GROUP];
    int i = get_global_id(0);
    double value = i < n ? x[i] : 0;
    if (i < n) z[i] = 0, r[i] = p[i] = value;
    store_group_sum(value * value, scratch, rho);
}

// q = A p, and p.q. A team of `width` neighbouring work-items reads each row.
kernel void multiply(global const int *starts, global const int *columns,
                     global const double *values, global const double *p, global double *q,
                     global double *pq, int n, int width) {
    local double scratch[GROUP];
    int lane = get_local_id(0), member = lane & (width - 1), row = (int)get_global_id(0) / width;
    double sum = 0;
    if (row < n)
        for (int k = starts[row] + member; k < starts[row + 1]; k += width)
            sum += values[k] * p[columns[k]];
    scratch[lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (row < n && member == 0) {
        double element = sum;
        for (int other = 1; other < width; other++) element += scratch[lane + other];
        q[row] = element;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    store_group_sum(row < n ? sum * p[row] : 0, scratch, pq);
}

// z += alpha p and r -= alpha q, with alpha = rho / p.q; and the next rho.
kernel void advance(global const double *p, global const double *q, global double *z,
                    global double *r, global const double *pq, global const double *rho,
                    global double *next_rho, int n, int pq_count) {
    local double scratch[GROUP];
    double alpha = finish_sum(rho, get_num_groups(0), scratch);
    alpha /= finish_sum(pq, pq_count, scratch);
    int i = get_global_id(0);
    double residual = 0;
    if (i < n) {
        z[i] += alpha * p[i];
        residual = r[i] -= alpha * q[i];
    }
    store_group_sum(residual * residual, scratch, next_rho);
}

// p = r + beta p, with beta = next rho / rho.
kernel void turn(global const double *r, global double *p, global const double *rho,
                 global const double *next_rho, int n) {
    local double scratch[GROUP];
    double beta = finish_sum(next_rho, get_num_groups(0), scratch);
    beta /= finish_sum(rho, get_num_groups(0), scratch);
    int i = get_global_id(0);
    if (i < n) p[i] = r[i] + beta * p[i];
}

// Given q = A z: x.z, z.z, and the square of |x - A z|.
kernel void measure(global const double *x, global const double *z, global const double *q,
                    global double *xz, global double *zz, global double *error2, int n) {
    local double scratch[GROUP];
    int i = get_global_id(0);
    double xi = 0, zi = 0, error = 0;
    if (i < n) xi = x[i], zi = z[i], error = xi - q[i];
    store_group_sum(xi * zi, scratch, xz);
    store_group_sum(zi * zi, scratch, zz);
    store_group_sum(error * error, scratch, error2);
}

kernel void scale(global const double *z, global double *x, double factor, int n) {
    int i = get_global_id(0);
    if (i < n) x[i] = factor * z[i];
}
