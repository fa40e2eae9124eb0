"""Times asynchronous copies on the scoreboard.

A warp's copies take turns with a ring of scoreboard entries, and a wait reads the entries of those
that must have ended. Which those are is known only as the warp runs. So the kernel's instructions
are followed by a version of the wait for each part of the ring, and by a version of each copy for
each entry, and the trace names the one that applies.
"""

from numba import int64

from synth.emulator.state import OP_BYTES, REMEMBERED_GROUPS, Copying, context_at, op_at
from synth.jit import Record, internal

RING = 32
"""The copies that a warp can have in flight."""

WAIT_VERSIONS = [(oldest, count) for oldest in range(RING) for count in range(RING + 1)]
_WAITS = len(WAIT_VERSIONS)


@internal
def version_to_issue(emulated: Record, pc: int) -> int:
    """Call once for each instruction that the warp runs, in order."""
    context = context_at(emulated.context)
    op, begun = op_at(context.ops + pc * OP_BYTES), int64(emulated.copies)
    if op.copying == Copying.NONE:
        return pc
    if op.copying == Copying.COPY:
        emulated.copies += 1
        return int(context.op_count + _WAITS + op.join * RING + begun % RING)
    if op.copying != Copying.WAIT:
        emulated.group_ends[emulated.groups % REMEMBERED_GROUPS] = begun
        emulated.groups += 1
    if op.copying == Copying.COMMIT:
        return pc
    excused = min(op.operands[0], REMEMBERED_GROUPS - 1) if op.copying == Copying.WAIT else 0
    group = emulated.groups - 1 - excused
    pending = begun - emulated.group_ends[group % REMEMBERED_GROUPS] if group >= 0 else RING
    return int(context.op_count + begun % RING * (RING + 1) + max(RING - pending, 0))
