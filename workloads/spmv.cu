// Repeated products of a sparse matrix in CSR form with a vector, one thread a row. Row lengths
// follow a power law, so a warp waits for its longest row.
#include <algorithm>

#include "workload.h"

constexpr int THREADS = 128;
constexpr int PRODUCTS = 4;
constexpr int LONGEST_ROW = 512;
constexpr int BAND = 2048;

struct SparseMatrix {
    std::vector<int> row_starts, columns;
    std::vector<float> values;
};

__global__ void spmv(const int *row_starts, const int *columns, const float *values,
                     const float *x, float *y, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;

    float sum = 0;
    for (int k = row_starts[row]; k < row_starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    y[row] = sum;
}

// Three entries in four lie in a band beside the diagonal, and the rest anywhere.
SparseMatrix make_matrix(int rows, Random &random) {
    SparseMatrix matrix;
    matrix.row_starts.push_back(0);
    for (int row = 0; row < rows; row++) {
        int length = 4 * LONGEST_ROW / (4 + random.below(LONGEST_ROW));
        for (int k = 0; k < length; k++) {
            int reach = random.below(4) == 0 ? rows : BAND;
            matrix.columns.push_back((row + random.below(reach)) % rows);
            matrix.values.push_back(random.unit());
        }
        std::sort(matrix.columns.end() - length, matrix.columns.end());
        matrix.row_starts.push_back(matrix.columns.size());
    }
    return matrix;
}

std::vector<float> multiply_on_host(const SparseMatrix &matrix, const std::vector<float> &x) {
    std::vector<float> y(x.size());
    for (size_t row = 0; row < y.size(); row++)
        for (int k = matrix.row_starts[row]; k < matrix.row_starts[row + 1]; k++)
            y[row] += matrix.values[k] * x[matrix.columns[k]];
    return y;
}

int main(int argc, char **argv) {
    int rows = size_argument(argc, argv, "the number of rows", 80000, 1, 1 << 26);
    Random random(6);
    SparseMatrix matrix = make_matrix(rows, random);
    std::vector<float> x = random.units(rows);

    DeviceArray<int> d_row_starts(matrix.row_starts), d_columns(matrix.columns);
    DeviceArray<float> d_values(matrix.values), d_x(x), d_y(rows);
    for (int product = 0; product < PRODUCTS; product++) {
        spmv<<<ceil_div(rows, THREADS), THREADS>>>(d_row_starts.data(), d_columns.data(),
                                                   d_values.data(), d_x.data(), d_y.data(), rows);
        d_x.swap(d_y);
    }
    finish_launches();
    std::vector<float> result = d_x.to_host();

    for (int product = 0; product < PRODUCTS; product++) x = multiply_on_host(matrix, x);
    bool correct = true;
    for (int row = 0; row < rows; row++) correct &= is_near(result[row], x[row], 1e-4);
    return verdict(correct);
}
