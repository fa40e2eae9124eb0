// Each thread walks a list of its own. The long lists are all in a few warps, which no statistic
// of the links can tell.
#include <vector>

struct Node {
    Node *next;
    long long value;
};

__global__ void walk(Node **heads, long long *sums) {
    int list = blockIdx.x * blockDim.x + threadIdx.x;
    long long sum = 0;
    for (Node *node = heads[list]; node; node = node->next) sum += node->value;
    sums[list] = sum;
}

int main() {
    const int lists = 512, most = 16384;
    Node *pool, **heads;
    long long *sums;
    cudaMalloc(&pool, most * sizeof(Node));
    cudaMalloc(&heads, lists * sizeof(Node *));
    cudaMalloc(&sums, lists * sizeof(long long));
    std::vector<Node> nodes;
    std::vector<Node *> firsts(lists, nullptr);
    for (int list = 0; list < lists; list++)
        for (int left = list / 32 == 5 ? 300 : 3; left; left--) {
            nodes.push_back({firsts[list], left});
            firsts[list] = pool + nodes.size() - 1;
        }
    cudaMemcpy(pool, nodes.data(), nodes.size() * sizeof(Node), cudaMemcpyHostToDevice);
    cudaMemcpy(heads, firsts.data(), lists * sizeof(Node *), cudaMemcpyHostToDevice);
    for (int pass = 0; pass < 12; pass++) walk<<<lists / 64, 64>>>(heads, sums);
}
