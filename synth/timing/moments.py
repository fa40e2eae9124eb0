"""A moment is a cycle with, in its low bits, the reason for waiting until then.

So the latest of several moments carries its own cause, and attributing a stall costs nothing.
"""

from synth.jit import inlined

STALL_CAUSES = ("idle", "branch", "barrier", "dependency", "unit_busy", "memory_busy", "memory")
IDLE, BRANCH, BARRIER, DEPENDENCY, UNIT_BUSY, MEMORY_BUSY, MEMORY = range(len(STALL_CAUSES))

# A cause needs three. The scheduler puts a warp's priority in the same place, which needs more.
LOW_BITS = 16
LOW_MASK = (1 << LOW_BITS) - 1

# A load adds this to its register's moment for each sector that is still on its way.
UNKNOWN = 1 << 56
NEVER = UNKNOWN >> LOW_BITS

# Beyond the SMs, time is in ticks, so that a part can run on a clock of its own.
TICK_BITS = 10
TICKS_PER_CYCLE = 1 << TICK_BITS
NO_TICK = NEVER << TICK_BITS


@inlined
def moment(cycle: int, cause: int) -> int:
    return cycle << LOW_BITS | cause


@inlined
def cycle_of(when: int) -> int:
    return when >> LOW_BITS


@inlined
def cause_of(when: int) -> int:
    return when & 7
