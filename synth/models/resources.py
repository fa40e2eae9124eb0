"""What a warp can wait for."""

from synth.timing.layout import UNIT_NAMES

# The units come first, so that the decoder's number for a unit is its resource's.
RESOURCES = (*UNIT_NAMES, "issue", "barrier", "shared", "l1", "miss_slots", "l2", "dram", "atomic")
ISSUE, BARRIER, SHARED, L1, MISS_SLOTS, L2, DRAM, ATOMIC = range(len(UNIT_NAMES), len(RESOURCES))
