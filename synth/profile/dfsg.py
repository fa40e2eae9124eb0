"""The divergence flow statistics graph, as a networkx graph."""

lazy import networkx as nx

from synth.profile.schema import Histogram, KernelProfile, Stratum
from synth.ptx.flow import EXIT


def dfsg(kernel: KernelProfile, stratum: Stratum) -> nx.DiGraph[int]:
    """Nodes are the basic blocks that ran, by first pc, and EXIT.

    Nodes and edges have `warps` and `threads`. A node also has its `instructions`, the `branch`
    that ends it (a Guard, or None) and the `loop` that it heads (Trips, or None).
    """
    guards = {each.pc: each for each in stratum.guards}
    loops = {each.header: each for each in stratum.loops}
    graph: nx.DiGraph[int] = nx.DiGraph()
    for node in stratum.nodes:
        body = kernel.code.body[node.pc : node.pc + node.instructions]
        branches = body[-1].opcode in ("bra", "ret", "exit")
        graph.add_node(
            node.pc,
            instructions=body,
            warps=node.warps,
            threads=node.threads,
            branch=guards.get(node.pc + len(body) - 1) if branches else None,
            loop=loops.get(node.pc),
        )
    graph.add_node(EXIT)
    for edge in stratum.edges:
        graph.add_edge(edge.source, edge.target, warps=edge.warps, threads=edge.threads)
    return graph


def mean(histogram: Histogram) -> float:
    count = sum(count for count, _ in histogram)
    return sum(total for _, total in histogram) / count if count else 0.0


def typical(histogram: Histogram) -> float:
    """The mean, with each value weighted by itself: the length of the loop that a trip is in."""
    total = sum(total for _, total in histogram)
    return sum(total * total / count for count, total in histogram) / total if total else 0.0


def extremes(histogram: Histogram) -> tuple[float, float]:
    """The means of the lowest and the highest bucket."""
    return mean(histogram[:1]), mean(histogram[-1:])
