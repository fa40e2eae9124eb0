"""What kernels on the other SMs do to the memory system."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Neighbours:
    """Delays are in SM cycles, and amounts of data are shares of L2's capacity."""

    l2_load: float = 0
    """The share of the slices' time that they take."""
    l2_delay: float = 0
    """Spent behind their replies, on the way back from a slice."""
    dram_delay: float = 0
    """Spent behind their requests, in DRAM's queues."""
    footprint: float = 0
    """All the lines that they use."""
    inflow: float = 0
    """The lines that they would bring in during one launch of this kernel, had they no end."""
    displaced: float = 0
    """What they have copied through L2 since this program's own copies."""


ALONE = Neighbours()
