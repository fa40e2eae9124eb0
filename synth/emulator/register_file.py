"""Gives each register its place in a warp's memory.

PTX names a new register for nearly every value, and most values die in the basic block that made
them. Those take turns with a few places, so that a long kernel's warps stay small.
"""

from collections import defaultdict
from collections.abc import Mapping

from synth.emulator.state import LANES
from synth.ptx.dataflow import Dataflow
from synth.ptx.flow import Flow
from synth.ptx.opcodes import Effect, definition, effect


def lay_out(
    first: list[str], widths: Mapping[str, int], flow: Flow, dataflow: Dataflow
) -> tuple[dict[str, int], int]:
    """Each register's offset, and the bytes of them all. `first` come first, in their order."""
    owners = _owners(flow, dataflow)
    offsets, end = {}, 0
    for name in dict.fromkeys([*first, *sorted(widths, key=lambda each: -widths[each])]):
        if owners.get(name, name) == name:
            offsets[name] = end
            end += widths[name] * LANES // 8
    return offsets | {name: offsets[owner] for name, owner in owners.items()}, -(-end // 64) * 64


def _owners(flow: Flow, dataflow: Dataflow) -> dict[str, str]:
    """For each temporary, the one whose place it uses."""
    kernel, last_uses = flow.kernel, _temporaries(flow, dataflow)
    owners: dict[str, str] = {}
    free: dict[tuple[int, bool], list[str]] = defaultdict(list)

    def pool(name: str) -> list[str]:
        # The watchdog looks at the places that steer, and must see no other values there.
        return free[kernel.registers[name], name in dataflow.steering]

    for pc, at in enumerate(kernel.body):
        for name in at.writes:
            if name in last_uses:
                owners[name] = pool(name).pop() if pool(name) else name
        for name in (*at.reads, *at.writes):
            if last_uses.get(name) == pc:
                pool(name).append(owners[name])
    return owners


def _temporaries(flow: Flow, dataflow: Dataflow) -> dict[str, int]:
    """The last use of each register that a lane sets once, and then reads within that block."""
    body, kept = flow.kernel.body, set(dataflow.deciding)
    last_uses: dict[str, int] = {}
    for pc, at in enumerate(body):
        for name in at.reads:
            if name in last_uses and flow.block_of[last_uses[name]] == flow.block_of[pc]:
                last_uses[name] = pc
            else:
                kept.add(name)
        # These reach the registers of lanes that do not execute them.
        if effect(at) is Effect.COLLECTIVE or definition(at).place:
            kept.update(at.reads)
        if at.guard or effect(at) is Effect.BARRIER or dataflow.polls(pc):
            kept.update(at.writes)
        for name in at.writes:
            if name in last_uses or name not in flow.kernel.registers:
                kept.add(name)
            last_uses[name] = pc
    return {name: pc for name, pc in last_uses.items() if name not in kept}
