"""The timing wheel. A unit runs only on the cycles for which its alarm is set.

Each row is one cycle: a word that says which of the others are not zero, then a bit for each alarm.
"""

import numpy as np

from synth.jit import Record, inlined
from synth.timing.layout import word_at
from synth.timing.pointers import address_of, record_table

HORIZON = 256

# The order in which units run within a cycle.
ROLES = range(7)
REQUEST_PORT, DRAM_CHANNEL, L2_SLICE, REPLY_PORT, LOAD_STORE, SCHEDULER, DISPATCHER = ROLES

ALARM = np.dtype([("role", np.int64), ("unit", np.int64)])
alarm_at = record_table(ALARM)


@inlined
def row_of(machine: Record, cycle: int) -> int:
    return address_of(word_at(machine.wheel, (cycle & (HORIZON - 1)) * machine.wheel_words))


@inlined
def wake(machine: Record, alarm: int, cycle: int) -> None:
    """A cycle past the horizon wakes the unit early. It finds nothing to do, and asks again."""
    row = row_of(machine, min(cycle, machine.now + HORIZON - 1))
    word_at(row, 0).value |= 1 << (alarm >> 6)
    word_at(row, alarm >> 6).value |= 1 << (alarm & 63)
