// Lookups in a hash table with chained buckets. Each thread follows real pointers through nodes
// that are scattered over the pool, so every load waits for the one before it.
#include "workload.h"

constexpr int THREADS = 128;
constexpr int MEAN_CHAIN = 16;
constexpr int ABSENT = -1;

struct Node {
    const Node *next;
    unsigned key;
    int value;
};

__host__ __device__ inline unsigned bucket_of(unsigned key, unsigned buckets) {
    key = (key ^ key >> 16) * 0x9e3779b1u;
    return (key ^ key >> 15) % buckets;
}

__global__ void look_up(const Node *const *heads, unsigned buckets, const unsigned *keys,
                        int *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;

    unsigned key = keys[i];
    const Node *node = heads[bucket_of(key, buckets)];
    while (node != nullptr && node->key != key) node = node->next;
    values[i] = node != nullptr ? node->value : ABSENT;
}

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, "the number of entries and of lookups", 400000, 1, 1 << 28);
    int buckets = ceil_div(n, MEAN_CHAIN);
    Random random(9);

    // The host links the nodes by the addresses that they will have on the device.
    DeviceArray<Node> d_nodes(n);
    std::vector<Node> nodes(n);
    std::vector<const Node *> heads(buckets);
    for (int i = 0; i < n; i++) {
        const Node *&head = heads[bucket_of(i, buckets)];
        nodes[i] = Node{head, static_cast<unsigned>(i), random.below(1000000)};
        head = d_nodes.data() + i;
    }
    require(cudaMemcpy(d_nodes.data(), nodes.data(), n * sizeof(Node), cudaMemcpyHostToDevice));

    // One lookup in five is of a key that the table lacks.
    std::vector<unsigned> keys(n);
    for (unsigned &key : keys) key = random.below(n + n / 4);

    DeviceArray<const Node *> d_heads(heads);
    DeviceArray<unsigned> d_keys(keys);
    DeviceArray<int> d_values(n);
    look_up<<<ceil_div(n, THREADS), THREADS>>>(d_heads.data(), buckets, d_keys.data(),
                                               d_values.data(), n);
    finish_launches();
    std::vector<int> values = d_values.to_host();

    bool correct = true;
    for (int i = 0; i < n; i++)
        correct &= values[i] == (keys[i] < nodes.size() ? nodes[keys[i]].value : ABSENT);
    return verdict(correct);
}
