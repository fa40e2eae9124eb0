// Edit distance of two DNA strings. The cells of one anti-diagonal of the table are independent,
// so each diagonal is a launch: thousands of short ones, whose grids grow and then shrink.
#include <algorithm>

#include "workload.h"

constexpr int THREADS = 128;

// The three diagonals are indexed by row. Cell (row, column) lies on diagonal row + column.
__global__ void fill_diagonal(const char *a, const char *b, const int *before_last,
                              const int *last, int *current, int diagonal, int first_row,
                              int last_row) {
    int row = first_row + blockIdx.x * blockDim.x + threadIdx.x;
    if (row > last_row) return;

    int column = diagonal - row;
    if (row == 0 || column == 0) {
        current[row] = diagonal;
        return;
    }
    int substitution = before_last[row - 1] + (a[row - 1] != b[column - 1]);
    current[row] = min(substitution, min(last[row - 1], last[row]) + 1);
}

int distance_on_host(const std::vector<char> &a, const std::vector<char> &b) {
    int n = a.size();
    std::vector<int> above(n + 1), current(n + 1);
    for (int column = 0; column <= n; column++) above[column] = column;
    for (int row = 1; row <= n; row++) {
        current[0] = row;
        for (int column = 1; column <= n; column++) {
            int substitution = above[column - 1] + (a[row - 1] != b[column - 1]);
            int gap = std::min(above[column], current[column - 1]) + 1;
            current[column] = std::min(substitution, gap);
        }
        above.swap(current);
    }
    return above[n];
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the length of the strings", 768, 1, 1 << 17);
    Random random(11);
    std::vector<char> a(n), b(n);
    for (char &base : a) base = "ACGT"[random.below(4)];
    for (char &base : b) base = "ACGT"[random.below(4)];

    DeviceArray<char> d_a(a), d_b(b);
    DeviceArray<int> d_before_last(n + 1), d_last(n + 1), d_current(n + 1);
    for (int diagonal = 0; diagonal <= 2 * n; diagonal++) {
        d_before_last.swap(d_last);
        d_last.swap(d_current);
        int first_row = std::max(0, diagonal - n), last_row = std::min(diagonal, n);
        fill_diagonal<<<ceil_div(last_row - first_row + 1, THREADS), THREADS>>>(
            d_a.data(), d_b.data(), d_before_last.data(), d_last.data(), d_current.data(),
            diagonal, first_row, last_row);
    }
    finish_launches();
    return verdict(d_current.to_host()[n] == distance_on_host(a, b));
}
