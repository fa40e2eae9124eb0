"""The last resort for a kernel that does not end on drawn data: each thread gets so many trips."""

import math

import networkx as nx

from synth.profile.schema import Stratum
from synth.proxy.rewrite.editor import Editor
from synth.ptx.flow import Flow
from synth.ptx.syntax import instruction


def _cycle_heads(flow: Flow) -> list[int]:
    """Blocks of which every cycle has one, even a cycle with two ways in."""
    order = {block: n for n, block in enumerate(nx.dfs_postorder_nodes(flow.graph, 0))}
    return sorted({to for at, to in flow.graph.edges if at in order and order[to] >= order[at]})


def has_other_cycles(flow: Flow) -> bool:
    """Whether some cycle is no natural loop, so that no trip count describes it."""
    return len(_cycle_heads(flow)) > len(flow.loops)


def limit_trips(editor: Editor, stratum: Stratum) -> None:
    heads = _cycle_heads(editor.flow)
    visits = sum(each.threads for each in stratum.nodes if each.pc in heads)
    allowed = min(math.ceil(2 * visits / stratum.nodes[0].threads) + 1, 2**31 - 1)
    left = editor.prologue.compute("mov.u32", allowed)
    for head in heads:
        code = editor.before[head]
        code.append(instruction("sub.s32", left, left, 1))
        code.append(instruction("ret", guard=code.compute("setp.lt.s32", left, 0, bits=1)))
