// A grid of complex numbers, with x varying fastest. Its sides are 2^bits.

// A work-group transforms this many elements in local memory: one butterfly for each work-item.
#define TILE (2 * GROUP)

static inline double2 times(double2 a, double2 b) {
    return (double2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

kernel void randomize(global double2 *grid, int run) {
    int first = get_global_id(0) * run;
    ulong state = skip_ahead(SEED, 2 * first);
    for (int i = first; i < first + run; i++) {
        double real = uniform(&state);
        grid[i] = (double2)(real, uniform(&state));
    }
}

// Radix-2 Stockham transforms along one axis, whose lines have 2^length_bits elements that lie
// 2^stride_bits apart. roots[k] is exp(2 pi i k / TILE), and `direction` is the exponent's sign.
kernel void transform(global double2 *grid, global const double2 *roots, int length_bits,
                      int stride_bits, double direction) {
    local double2 tile[TILE];
    int lane = get_local_id(0), middle = 1 << (length_bits - 1), lines = GROUP / middle;
    // Neighbouring work-items take neighbouring elements: of one line along x, else of several.
    int slot = stride_bits ? lane % lines : lane / middle;
    int j = stride_bits ? lane / lines : lane % middle;
    int line = get_group_id(0) * lines + slot, inner = line & ((1 << stride_bits) - 1);
    global double2 *elements = grid + ((line - inner) << length_bits) + inner;
    local double2 *own = tile + (slot << length_bits);

    double2 a = elements[j << stride_bits], b = elements[(j + middle) << stride_bits];
    for (int stage = 0; stage < length_bits; stage++) {
        int span = 1 << stage, k = j & (span - 1);
        double2 root = roots[k * (GROUP >> stage)];
        b = times(b, (double2)(root.x, direction * root.y));
        own[2 * j - k] = a + b;
        own[2 * j - k + span] = a - b;
        barrier(CLK_LOCAL_MEM_FENCE);
        a = own[j];
        b = own[j + middle];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    elements[j << stride_bits] = a;
    elements[(j + middle) << stride_bits] = b;
}

// Each wave decays by exp(rate |k|^2), where k runs from -side / 2 along each axis.
kernel void evolve(global const double2 *spectrum, global double2 *grid, int4 bits, double rate) {
    int i = get_global_id(0);
    int3 side = (int3)(1) << bits.xyz, point = (int3)(i, i >> bits.x, i >> (bits.x + bits.y));
    int3 k = ((point + side / 2) & (side - 1)) - side / 2;
    grid[i] = spectrum[i] * exp(rate * (k.x * k.x + k.y * k.y + k.z * k.z));
}

// Work-item j - 1 takes the point (j, 3j, 5j).
kernel void sample(global const double2 *grid, global double *reals, global double *imaginaries,
                   int4 bits) {
    local double scratch[GROUP];
    int j = get_global_id(0) + 1;
    int3 point = j * (int3)(1, 3, 5) & (((int3)(1) << bits.xyz) - 1);
    double2 value = grid[point.x | point.y << bits.x | point.z << (bits.x + bits.y)];
    store_group_sum(value.x, scratch, reals);
    store_group_sum(value.y, scratch, imaginaries);
}
