"""A stratum's DFSG as tables: blocks and edges, branches, loops, and what data steers."""

from collections import defaultdict
from collections.abc import Iterator

from rich.console import Group

from synth.profile.schema import Histogram, KernelProfile, Stratum, Uniformity
from synth.report.extent import Extent, WeightedRow
from synth.report.terminal import remark, section, table
from synth.report.units import count, decimal, ratio, share

_SCOPES: dict[Uniformity, str] = {
    "launch": "the same in a whole launch",
    "block": "varies by block",
    "warp": "varies by warp",
    "thread": "varies by thread",
}


def flow_sections(kernel: KernelProfile, stratum: Stratum, extent: Extent) -> Iterator[Group]:
    columns = ("Block", "Source", ">Length", ">Warps", ">Lanes", ">Share", "Edges (warps)")
    yield section(
        "DFSG: basic blocks and edges",
        extent.table(columns, _blocks(kernel, stratum)),
        remark("A block is named by its first pc. Its share is of the warp instructions."),
    )
    if rows := _branches(kernel, stratum):
        names = (">PC", "Source", "Instruction", ">Warps", ">Threads\ntaken", ">Warps\ndiverged")
        yield section(
            "DFSG: branches and guards", extent.table((*names, ">Lanes taken\nif diverged"), rows)
        )
    if rows := _loops(kernel, stratum):
        yield section(
            "DFSG: loop trips",
            extent.table(("Header", "Source", "Trips of", ">Mean", "Distribution"), rows),
        )
    rows = _steering(kernel, stratum)
    yield section(
        "Steered by loaded data",
        extent.table(("What", "Source", "How", "PCs"), rows)
        if rows
        else "Nothing: every branch and address follows from ids and parameters.",
    )


def listing_section(kernel: KernelProfile, stratum: Stratum) -> Group:
    nodes = {each.pc: each for each in stratum.nodes}
    ran = (pc for each in stratum.nodes for pc in range(each.pc, each.pc + each.instructions))
    rows = (
        (
            *((block_name(pc), count(nodes[pc].warps)) if pc in nodes else ("", "")),
            str(pc),
            kernel.source_lines[pc],
            str(kernel.code.body[pc]),
        )
        for pc in ran
    )
    return section("Listing", table(("Block", ">Warps", ">PC", "Source", "Instruction"), rows))


def block_name(pc: int) -> str:
    return "exit" if pc < 0 else f"B{pc}"


def _blocks(kernel: KernelProfile, stratum: Stratum) -> list[WeightedRow]:
    edges = defaultdict(list)
    for edge in stratum.edges:
        edges[edge.source].append(f"{block_name(edge.target)} ({count(edge.warps)})")
    return [
        (
            node.warps * node.instructions,
            (
                block_name(node.pc),
                kernel.source_lines[node.pc],
                str(node.instructions),
                count(node.warps),
                ratio(node.threads, node.warps),
                share(node.warps * node.instructions, stratum.warp_instructions),
                "\n".join(edges[node.pc]),
            ),
        )
        for node in stratum.nodes
    ]


def _branches(kernel: KernelProfile, stratum: Stratum) -> list[WeightedRow]:
    def instruction(pc: int) -> str:
        at = kernel.code.body[pc]
        return f"bra {block_name(kernel.code.target(pc))}" if at.opcode == "bra" else at.opcode

    return [
        (
            guard.warps + guard.divergent_warps,
            (
                str(guard.pc),
                kernel.source_lines[guard.pc],
                instruction(guard.pc),
                count(guard.warps),
                share(guard.taken_threads, guard.threads),
                share(guard.divergent_warps, guard.warps),
                ratio(guard.divergent_taken_threads, guard.divergent_warps),
            ),
        )
        for guard in stratum.guards
    ]


def _loops(kernel: KernelProfile, stratum: Stratum) -> list[WeightedRow]:
    rows: list[WeightedRow] = []
    for loop in stratum.loops:
        levels = {
            "a thread": loop.by_thread,
            "a warp": loop.by_warp,
            "a block's warps": loop.by_block,
        }
        place = block_name(loop.header), kernel.source_lines[loop.header]
        weight = sum(trips for _, trips in loop.by_warp)
        for level, histogram in levels.items():
            entries, trips = (sum(each[n] for each in histogram) for n in (0, 1))
            rows.append((weight, (*place, level, ratio(trips, entries), _distribution(histogram))))
            place = "", ""
    return rows


def _distribution(histogram: Histogram) -> str:
    """Each value is the mean of a bucket of near ones."""
    entries = sum(n for n, _ in histogram)
    values = [decimal(total / n) for n, total in histogram]
    if len(values) <= 3:
        shares = (share(n, entries) for n, _ in histogram)
        return ", ".join(f"{value} ({part})" for value, part in zip(values, shares, strict=True))

    def quantile(fraction: float) -> str:
        seen = 0
        return next(
            value
            for value, (n, _) in zip(values, histogram, strict=True)
            if (seen := seen + n) >= fraction * entries
        )

    return f"{values[0]} to {values[-1]}, median {quantile(0.5)}, p90 {quantile(0.9)}"


def _steering(kernel: KernelProfile, stratum: Stratum) -> list[WeightedRow]:
    steered = [
        *(("branch or guard", each.pc, each.steered, each.warps) for each in stratum.guards),
        *(("address", each.pc, each.steered, each.requests) for each in stratum.accesses),
        *(
            ("trip count", each.header, each.steered, sum(trips for _, trips in each.by_warp))
            for each in stratum.loops
        ),
    ]
    alike: dict[tuple[str, str, str], dict[int, int]] = defaultdict(dict)
    for what, pc, scope, warps in steered:
        if scope:
            alike[what, kernel.source_lines[pc], _SCOPES[scope]][pc] = warps
    return [(sum(pcs.values()), (*key, first_and_more([*pcs]))) for key, pcs in alike.items()]


def first_and_more(pcs: list[int]) -> str:
    return f"{pcs[0]} +{len(pcs) - 1}" if len(pcs) > 1 else str(pcs[0])
