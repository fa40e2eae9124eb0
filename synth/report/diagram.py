"""What a drawing of the DFSG says, and where: a column of blocks, with jumps in lanes beside it."""

from dataclasses import dataclass
from typing import Any

lazy import networkx as nx

from synth.profile.dfsg import dfsg, extremes, mean
from synth.profile.schema import Trips
from synth.ptx.flow import EXIT
from synth.report.control_flow import block_name
from synth.report.units import count, decimal, plural, ratio, share
from synth.workflow.tools import ShownKernel


@dataclass(frozen=True)
class Box:
    lines: tuple[str, ...]
    heat: float
    """Its warp instructions, as a fraction of the busiest block's."""
    diverges: bool = False
    loop: str = ""


@dataclass(frozen=True)
class Arrow:
    source: int
    target: int
    """Both are rows."""
    label: str
    width_points: float
    lane: int
    """Zero to the next row. Forward jumps count leftward from -1, and back edges rightward."""


@dataclass(frozen=True)
class Diagram:
    title: str
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]


def diagram(kernel: ShownKernel) -> Diagram:
    index = kernel.strata[0]
    stratum = kernel.profile.strata[index]
    graph = dfsg(kernel.profile, stratum)
    rows = {pc: row for row, pc in enumerate(_top_to_bottom(graph))}
    busiest = max((each.warps * each.instructions for each in stratum.nodes), default=0)
    boxes = (
        _box(pc, kernel.profile.source_lines[pc], graph.nodes[pc], busiest or 1) for pc in rows
    )
    traffic = {(rows[each.source], rows[each.target]): each.warps for each in stratum.edges}
    lanes, most = _lanes([*traffic]), max(traffic.values(), default=0) or 1
    arrows = (
        Arrow(*ends, count(warps), 0.7 + 4.3 * (warps / most) ** 0.5, lanes[ends])
        for ends, warps in traffic.items()
    )
    title = f"{kernel.name}, stratum {index}: {plural(stratum.launches, 'launch', 'launches')}"
    return Diagram(title, tuple(boxes), tuple(arrows))


def _top_to_bottom(graph: nx.DiGraph[int]) -> list[int]:
    """Program order, but with each cycle's blocks together and only its back edges going up.

    nvcc also emits backward jumps that are not loops.
    """
    parts = nx.condensation(graph)
    members = {part: sorted(parts.nodes[part]["members"]) for part in parts}
    order: list[int] = []
    for part in nx.lexicographical_topological_sort(
        parts, key=lambda part: (members[part] == [EXIT], members[part][0])
    ):
        blocks = members[part]
        if len(blocks) > 1:
            entered = (pc for pc in blocks if not set(graph.predecessors(pc)) <= set(blocks))
            header = next(entered, blocks[0])
            body = graph.subgraph(blocks).copy()
            body.remove_edges_from([*body.in_edges(header)])
            blocks = _top_to_bottom(body)
        order += blocks
    return order


def _lanes(edges: list[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """Short jumps take the inner lanes, so that nested ones do not cross."""
    lanes: dict[tuple[int, int], int] = {}
    taken: set[tuple[int, int]] = set()
    for source, target in sorted(edges, key=lambda ends: abs(ends[0] - ends[1])):
        if target == source + 1:
            lanes[source, target] = 0
            continue
        forward = target > source
        # In half rows: an edge leaves the lower half of a box, and enters the upper half.
        top, bottom = sorted((2 * source + 1, 2 * target))
        lane = step = -1 if forward else 1
        while any((lane, half) in taken for half in range(top, bottom + 1)):
            lane += step
        taken.update((lane, half) for half in range(top, bottom + 1))
        lanes[source, target] = lane
    return lanes


def _box(pc: int, source: str, node: dict[str, Any], busiest: int) -> Box:
    if pc == EXIT:
        return Box((block_name(pc),), 0)
    length, warps, branch = len(node["instructions"]), node["warps"], node["branch"]
    lines = [
        f"{block_name(pc)}  {source}",
        f"{length} instr. x {count(warps)} warps, {ratio(node['threads'], warps)} lanes",
    ]
    if branch:
        taken = share(branch.taken_threads, branch.threads)
        diverges = share(branch.divergent_warps, branch.warps)
        lines.append(f"taken {taken}, diverges {diverges}" + ", by data" * bool(branch.steered))
    return Box(
        tuple(lines),
        length * warps / busiest,
        bool(branch and branch.divergent_warps),
        _trips(node["loop"]) if node["loop"] else "",
    )


def _trips(loop: Trips) -> str:
    low, high = extremes(loop.by_thread)
    lines = [f"loop: {decimal(mean(loop.by_thread))} trips a thread"]
    if low != high:
        lines += [f"({decimal(low)} to {decimal(high)}), {decimal(mean(loop.by_warp))} a warp"]
    return "\n".join(lines + ["steered by data"] * bool(loop.steered))
