"""Dominator trees, by Lengauer and Tarjan's method.

The iterative method of networkx is quadratic when many branches lead to one block, as the
tests of an unrolled loop do.
"""

lazy import networkx as nx


def immediate_dominators(graph: nx.DiGraph[int], root: int) -> dict[int, int]:
    """For each node that the root reaches, apart from the root."""
    parent = {child: node for node, child in nx.dfs_edges(graph, root)}
    order = [root, *parent]
    semi = {node: number for number, node in enumerate(order)}
    best = {node: node for node in order}
    ancestor: dict[int, int] = {}

    def lowest_on_path(node: int) -> int:
        path = [node]
        while path[-1] in ancestor and ancestor[path[-1]] in ancestor:
            path.append(ancestor[path[-1]])
        for each in reversed(path[:-1]):
            above = ancestor[each]
            best[each] = min(best[each], best[above], key=semi.__getitem__)
            ancestor[each] = ancestor[above]
        return best[node]

    waiting: dict[int, list[int]] = {}
    dominator: dict[int, int] = {}
    for node in reversed(order[1:]):
        for before in graph.predecessors(node):
            if before in semi:
                semi[node] = min(semi[node], semi[lowest_on_path(before)])
        waiting.setdefault(order[semi[node]], []).append(node)
        ancestor[node] = parent[node]
        for each in waiting.pop(parent[node], ()):
            lowest = lowest_on_path(each)
            dominator[each] = lowest if semi[lowest] < semi[each] else parent[node]
    for node in order[1:]:
        if dominator[node] != order[semi[node]]:
            dominator[node] = dominator[dominator[node]]
    return dominator
