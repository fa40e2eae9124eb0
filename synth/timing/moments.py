"""A moment is a cycle with, in its low bits, the reason for waiting until then.

So the latest of several moments carries its own cause, and attributing a stall costs nothing.
"""

from synth.jit import inlined

STALL_CAUSES = ("idle", "branch", "barrier", "dependency", "unit_busy", "memory_busy", "memory")
IDLE, BRANCH, BARRIER, DEPENDENCY, UNIT_BUSY, MEMORY_BUSY, MEMORY = range(len(STALL_CAUSES))

_CAUSE_BITS = 3

# A load adds this to its register's moment for each sector that is still on its way.
UNKNOWN = 1 << 52
NEVER = UNKNOWN >> _CAUSE_BITS


@inlined
def moment(cycle: int, cause: int) -> int:
    return cycle << _CAUSE_BITS | cause


@inlined
def cycle_of(when: int) -> int:
    return when >> _CAUSE_BITS


@inlined
def cause_of(when: int) -> int:
    return when & ((1 << _CAUSE_BITS) - 1)
