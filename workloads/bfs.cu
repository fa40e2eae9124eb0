// Breadth-first search of a random directed graph, one launch a level. Threads claim vertices
// with compare-and-swap and append them to the next frontier, whose size sets the next grid.
#include "workload.h"

constexpr int THREADS = 256;
constexpr int UNSEEN = -1;

struct Graph {
    std::vector<int> edge_starts, targets;
};

__global__ void expand_frontier(const int *edge_starts, const int *targets, int *levels,
                                const int *frontier, int size, int *next, int *next_size,
                                int level) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= size) return;

    int vertex = frontier[i], end = edge_starts[vertex + 1];
    for (int edge = edge_starts[vertex]; edge < end; edge++) {
        int target = targets[edge];
        if (levels[target] == UNSEEN && atomicCAS(&levels[target], UNSEEN, level) == UNSEEN)
            next[atomicAdd(next_size, 1)] = target;
    }
}

// One vertex in 64 is a hub, with many more edges than the rest.
Graph make_graph(int vertices) {
    Random random(7);
    Graph graph;
    graph.edge_starts.push_back(0);
    for (int vertex = 0; vertex < vertices; vertex++) {
        int degree = 2 + random.below(random.below(64) == 0 ? 128 : 12);
        for (int k = 0; k < degree; k++) graph.targets.push_back(random.below(vertices));
        graph.edge_starts.push_back(graph.targets.size());
    }
    return graph;
}

void search_on_host(const Graph &graph, std::vector<int> &levels) {
    std::vector<int> queue = {0};
    for (size_t i = 0; i < queue.size(); i++) {
        int vertex = queue[i];
        for (int edge = graph.edge_starts[vertex]; edge < graph.edge_starts[vertex + 1]; edge++) {
            int target = graph.targets[edge];
            if (levels[target] != UNSEEN) continue;
            levels[target] = levels[vertex] + 1;
            queue.push_back(target);
        }
    }
}

int main(int argc, char **argv) {
    int vertices = size_argument(argc, argv, "the number of vertices", 300000, 1, 1 << 27);
    Graph graph = make_graph(vertices);
    std::vector<int> levels(vertices, UNSEEN);
    levels[0] = 0;

    DeviceArray<int> d_edge_starts(graph.edge_starts), d_targets(graph.targets), d_levels(levels);
    DeviceArray<int> d_frontier(vertices), d_next(vertices), d_next_size(1);
    d_frontier.clear();  // The first frontier is vertex 0.
    for (int level = 1, size = 1; size > 0; level++) {
        d_next_size.clear();
        expand_frontier<<<ceil_div(size, THREADS), THREADS>>>(
            d_edge_starts.data(), d_targets.data(), d_levels.data(), d_frontier.data(), size,
            d_next.data(), d_next_size.data(), level);
        finish_launches();
        size = d_next_size.to_host()[0];
        d_frontier.swap(d_next);
    }

    search_on_host(graph, levels);
    return verdict(d_levels.to_host() == levels);
}
