// Host code that every workload shares: the size argument, seeded input, device arrays and the
// verdict. It keeps to C++11 and to the runtime calls that stock GPGPU-Sim has.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

// Returns the program's only argument, or `fallback` without one. Exits on a bad size.
inline int size_argument(int argc, char **argv, const char *meaning, int fallback, int least,
                         int most) {
    if (argc < 2) return fallback;
    char *end;
    long size = std::strtol(argv[1], &end, 10);
    if (argc > 2 || end == argv[1] || *end != '\0' || size < least || size > most) {
        std::fprintf(stderr, "usage: %s [SIZE]\nSIZE is %s, from %d to %d (default %d)\n", argv[0],
                     meaning, least, most, fallback);
        std::exit(1);
    }
    return static_cast<int>(size);
}

inline void require(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
    std::exit(1);
}

inline void finish_launches() {
    require(cudaGetLastError());
    require(cudaDeviceSynchronize());
}

inline int ceil_div(int count, int group) { return (count + group - 1) / group; }

// A linear congruential generator. Unlike rand() and the distributions of <random>, it gives the
// same values with every standard library.
class Random {
  public:
    explicit Random(uint64_t seed) : state_(seed) {}

    uint32_t bits() {
        state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
        return static_cast<uint32_t>(state_ >> 32);
    }

    int below(int limit) { return static_cast<int>((static_cast<uint64_t>(bits()) * limit) >> 32); }

    // Uniform in [0, 1).
    float unit() { return (bits() >> 8) / 16777216.0f; }

    std::vector<float> units(size_t count) {
        std::vector<float> values(count);
        for (float &value : values) value = unit();
        return values;
    }

  private:
    uint64_t state_;
};

template <typename T> class DeviceArray {
  public:
    explicit DeviceArray(size_t count) : count_(count) {
        require(cudaMalloc(reinterpret_cast<void **>(&data_), bytes()));
    }

    explicit DeviceArray(const std::vector<T> &values) : DeviceArray(values.size()) {
        require(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice));
    }

    DeviceArray(const DeviceArray &) = delete;
    DeviceArray &operator=(const DeviceArray &) = delete;
    ~DeviceArray() { cudaFree(data_); }

    T *data() const { return data_; }

    void clear() { require(cudaMemset(data_, 0, bytes())); }

    void swap(DeviceArray &other) {
        std::swap(count_, other.count_);
        std::swap(data_, other.data_);
    }

    std::vector<T> to_host() const {
        std::vector<T> values(count_);
        require(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost));
        return values;
    }

  private:
    size_t bytes() const { return count_ * sizeof(T); }

    size_t count_;
    T *data_;
};

// The outputs to check where checking all would be slow: both ends, and a seeded draw.
inline std::vector<int> sample_indices(int count, int samples) {
    Random random(99);
    std::vector<int> indices = {0, count - 1};
    while (static_cast<int>(indices.size()) < samples) indices.push_back(random.below(count));
    return indices;
}

// The tolerance is relative for large values and absolute for small ones. NaN is near nothing.
inline bool is_near(double actual, double expected, double tolerance) {
    return std::fabs(actual - expected) <= tolerance * (1 + std::fabs(expected));
}

// Prints the verdict and returns the exit status.
inline int verdict(bool correct) {
    std::puts(correct ? "PASSED" : "FAILED");
    return correct ? 0 : 1;
}
