// Sorts or scans integers with Thrust, and checks the result.
//
//   thrust_sort_scan [COUNT] [sort|scan]
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <numeric>

int main(int argc, char **argv) {
    thrust::host_vector<unsigned> expected(argc > 1 ? atoi(argv[1]) : 1 << 20);
    unsigned seed = 1;
    for (unsigned &each : expected) each = seed = seed * 1664525 + 1013904223;
    thrust::device_vector<unsigned> values = expected;
    if (argc > 2 && !strcmp(argv[2], "scan")) {
        thrust::inclusive_scan(values.begin(), values.end(), values.begin());
        std::partial_sum(expected.begin(), expected.end(), expected.begin());
    } else {
        thrust::sort(values.begin(), values.end());
        std::sort(expected.begin(), expected.end());
    }
    bool right = thrust::host_vector<unsigned>(values) == expected;
    puts(right ? "PASSED" : "FAILED");
    return !right;
}
