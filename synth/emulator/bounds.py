"""Checks a warp's addresses when they leave the range that the instruction last used."""

from synth.emulator.state import (
    EXTENT_BYTES,
    FAULTED,
    LANES,
    Fault,
    Space,
    context_at,
    extent_at,
)
from synth.jit import Record, inlined, internal
from synth.ptx.meanings.addresses import LOCAL_WINDOW, PARAM_WINDOW, SHARED_WINDOW, WINDOW_BYTES

STRAY_BYTES = 1 << 20
"""A GPU maps memory in large pages, so a load this near an allocation goes unnoticed there.
Real programs rely on that for halo cells whose values they then discard."""


@inlined
def _nearest(context: Record, op: Record, address: int) -> tuple[int, int]:
    """The start and end of the memory that the access is in, or else is nearest to."""
    generic = op.space == Space.GENERIC
    if op.space == Space.SHARED or (generic and 0 <= address - SHARED_WINDOW < WINDOW_BYTES):
        return SHARED_WINDOW, SHARED_WINDOW + context.shared_bytes
    if op.space == Space.LOCAL or (generic and 0 <= address - LOCAL_WINDOW < WINDOW_BYTES):
        return LOCAL_WINDOW, LOCAL_WINDOW + context.local_bytes
    if 0 <= address - PARAM_WINDOW < WINDOW_BYTES or not context.extent_count:
        return PARAM_WINDOW, PARAM_WINDOW + context.param_bytes
    wanted = min(address, op.limit - 1)
    low, high = 0, context.extent_count - 1
    while low < high:
        middle = (low + high + 1) // 2
        if extent_at(context.extents + middle * EXTENT_BYTES).start <= wanted:
            low = middle
        else:
            high = middle - 1
    below = extent_at(context.extents + low * EXTENT_BYTES)
    if wanted >= below.end and low + 1 < context.extent_count:
        above = extent_at(context.extents + (low + 1) * EXTENT_BYTES)
        if above.start - wanted < wanted - below.end:
            return above.start, above.end
    return below.start, below.end


@internal
def check_addresses(warp: Record, op: Record, executed: int) -> None:
    """Sets `warp.in_bounds`, or faults the warp."""
    context = context_at(warp.context)
    warp.in_bounds = 0
    start = end = 0
    for lane in range(LANES):
        if not executed >> lane & 1:
            continue
        address = warp.addresses[warp.access_count, lane]
        if not start <= address <= end - op.size:
            start, end = _nearest(context, op, address)
        inside = start <= address <= end - op.size
        tolerated = not op.writes_memory and start - STRAY_BYTES <= address < end + STRAY_BYTES
        if address & op.alignment - 1 or not (inside or tolerated):
            warp.state, warp.fault_lane = FAULTED, lane
            warp.fault = Fault.MISALIGNED.value if inside else Fault.OUT_OF_BOUNDS.value
            return
        if inside:
            warp.in_bounds |= 1 << lane
            op.low, op.span = start, end - op.size + 1 - start
        elif not op.stray:
            op.stray = address
