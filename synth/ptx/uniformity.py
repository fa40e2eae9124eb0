"""Whether the threads of a block go through a kernel's barriers together."""

lazy import networkx as nx

from synth.ptx.flow import EXIT, Flow
from synth.ptx.kernel import Kernel
from synth.ptx.opcodes import Effect, effect
from synth.ptx.special_registers import CLOCKS
from synth.ptx.syntax import Imm, Instruction

_BY_THREAD = ("%tid", "%lane", "%warpid", *CLOCKS)
_SAME_FOR_ALL = ("param", "const", "shared")
_RACING = frozenset({"volatile", "relaxed", "acquire"})


def meets_every_barrier(kernel: Kernel) -> bool:
    """True only if no thread can skip a barrier, or come to it once more, without all others."""
    flow, body = Flow(kernel), kernel.body
    barriers = {pc for pc, at in enumerate(body) if effect(at) in (Effect.BARRIER, Effect.TRAP)}
    if not all(_is_for_the_whole_block(body[pc]) for pc in barriers):
        return False
    varying: set[str] = set()
    parted: set[int] = set()
    branches = {pc for pc, at in enumerate(body) if effect(at) in (Effect.BRANCH, Effect.EXIT)}
    known = -1
    while known < (known := len(varying) + len(parted)):
        for pc, at in enumerate(body):
            if pc in parted or _varies(at) or not varying.isdisjoint(at.reads):
                varying.update(at.writes)
            if pc in branches and at.guard and at.guard.name in varying:
                branches.remove(pc)
                parted.update(_until_they_meet(flow, pc))
    return parted.isdisjoint(barriers)


def _is_for_the_whole_block(at: Instruction) -> bool:
    return "sync" in at.modifiers and not at.guard and at.sources == (Imm(0),)


def _varies(at: Instruction) -> bool:
    """Threads that read one word of shared memory find one value, unless they race for it."""
    if effect(at) is Effect.LOAD:
        is_settled = at.space in _SAME_FOR_ALL or "nc" in at.modifiers
        return at.opcode != "ld" or not is_settled or bool(_RACING & {*at.modifiers})
    by_thread = any(str(each).startswith(_BY_THREAD) for each in at.sources)
    return by_thread or effect(at) is not Effect.NONE or at.opcode == "activemask"


def _until_they_meet(flow: Flow, pc: int) -> list[int]:
    rest = nx.restricted_view(flow.graph, {flow.reconvergence(pc), EXIT}, ())
    sides = [each for each in flow.graph.successors(flow.block_of[pc]) if each in rest]
    blocks = (block for layer in nx.bfs_layers(rest, sides) for block in layer)
    return [each for block in blocks for each in flow.blocks[block]]
