// All-pairs screened Coulomb energy of a mix of ions, split by the species of the other ion.
// It uses the special function unit, a real call, a table in constant memory, and an array that
// lands in local memory because data chooses its index.
#include "workload.h"

// Stock GPGPU-Sim aborts on a call that wasn't inlined. Build with -DINLINE_CALLS to run there.
#ifdef INLINE_CALLS
#define CALLED __forceinline__
#else
#define CALLED __noinline__
#endif

constexpr int THREADS = 64;
constexpr int SPECIES = 8;
constexpr float SOFTENING = 0.01f;
constexpr float SCREENING = 1.5f;

struct __align__(16) Ion {
    float x, y, z;
    int species;
};

__constant__ float charges[SPECIES];

__device__ CALLED float screened_potential(float squared_distance) {
    float inverse = rsqrtf(squared_distance);
    return inverse * __expf(-SCREENING * squared_distance * inverse);
}

__host__ __device__ inline float softened_square(const Ion &a, const Ion &b) {
    float dx = a.x - b.x, dy = a.y - b.y, dz = a.z - b.z;
    return dx * dx + dy * dy + dz * dz + SOFTENING;
}

__global__ void pair_energies(const Ion *ions, float *energies, int n) {
    __shared__ Ion tile[THREADS];
    int i = blockIdx.x * THREADS + threadIdx.x;
    Ion own = ions[min(i, n - 1)];
    float potentials[SPECIES] = {};

    for (int base = 0; base < n; base += THREADS) {
        int count = min(THREADS, n - base);
        if (threadIdx.x < count) tile[threadIdx.x] = ions[base + threadIdx.x];
        __syncthreads();
        for (int k = 0; k < count; k++) {
            if (base + k == i) continue;
            Ion other = tile[k];
            potentials[other.species] +=
                charges[other.species] * screened_potential(softened_square(own, other));
        }
        __syncthreads();
    }
    if (i >= n) return;
    for (int s = 0; s < SPECIES; s++) energies[s * n + i] = charges[own.species] * potentials[s];
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the number of ions", 1280, 2, 1 << 22);
    const float host_charges[SPECIES] = {1, -1, 2, -2, 3, -3, 0.5f, -0.5f};
    Random random(13);
    std::vector<Ion> ions(n);
    for (Ion &ion : ions)
        ion = Ion{random.unit(), random.unit(), random.unit(), random.below(SPECIES)};

    require(cudaMemcpyToSymbol(charges, host_charges, sizeof host_charges));
    DeviceArray<Ion> d_ions(ions);
    DeviceArray<float> d_energies(SPECIES * n);
    pair_energies<<<ceil_div(n, THREADS), THREADS>>>(d_ions.data(), d_energies.data(), n);
    finish_launches();
    std::vector<float> energies = d_energies.to_host();

    bool correct = true;
    for (int i : sample_indices(n, 64)) {
        double potentials[SPECIES] = {};
        for (int j = 0; j < n; j++) {
            if (j == i) continue;
            double distance = std::sqrt(softened_square(ions[i], ions[j]));
            potentials[ions[j].species] +=
                host_charges[ions[j].species] * std::exp(-SCREENING * distance) / distance;
        }
        for (int s = 0; s < SPECIES; s++)
            correct &=
                is_near(energies[s * n + i], host_charges[ions[i].species] * potentials[s], 1e-3);
    }
    return verdict(correct);
}
