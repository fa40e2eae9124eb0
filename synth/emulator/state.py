"""The records that the generated handlers and the compiled driver share."""

from enum import IntEnum
from typing import Any

import numpy as np

from synth.jit import Array, record_pointer

LANES = 32
CHUNK_STEPS = 256
CHUNK_ACCESSES = 32
MAX_PATHS = 2 * LANES + 2
BARRIERS = 16
REMEMBERED_POLLS = 8
REMEMBERED_GROUPS = 16
OP_OPERANDS = 7
GROUP_LANES = 8

# What a warp is doing. ARRIVING and EXITING last from `advance` until `settle`.
DONE, READY, WAITING, FAULTED, ARRIVING, EXITING = range(6)

# The columns of a warp's steps.
PC, ACTIVE, EXECUTED = range(3)

# The columns of its requests: the executing lanes' addresses, and their pattern's serial number.
LOWEST, HIGHEST, SERIAL, REQUEST_COLUMNS = range(4)


class Stop(IntEnum):
    """Why the handlers gave control back to the driver."""

    PAUSED = 0
    POLLED = 1
    DIVERGED = 2
    EXITED = 3
    BARRIER = 4
    TRAPPED = 5
    UNCHECKED_ADDRESS = 6
    MISSING_LANES = 7
    BAD_COPY = 8


class Fault(IntEnum):
    TRAP = 0
    OUT_OF_BOUNDS = 1
    MISALIGNED = 2
    BAD_BARRIER = 3
    BAD_COPY = 4


class Space(IntEnum):
    GLOBAL = 0
    SHARED = 1
    LOCAL = 2
    GENERIC = 3


class Spread(IntEnum):
    """How the addresses lie within every group of GROUP_LANES lanes."""

    SCATTERED = 0
    ALIKE = 1
    CONSECUTIVE = 2


class Barrier(IntEnum):
    SYNC = 0
    ARRIVE = 1
    COUNT = 2
    ALL = 3
    ANY = 4


class Copying(IntEnum):
    """An instruction's part in asynchronous copies."""

    NONE = 0
    COPY = 1
    COMMIT = 2
    WAIT = 3
    WAIT_ALL = 4


def _record(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    return np.dtype(list(fields), align=True)


EXTENT = _record(("start", "i8"), ("end", "i8"))

# How an access's lanes last lay from the first. Vectors are packed, if addresses have 32 bits.
PATTERN = _record(
    ("offsets", "i8", (LANES,)),
    ("executing", "i8", (LANES,)),  # all ones or zero
    ("lanes", "u4"),
    ("spread", "u4"),
    ("lowest", "i8"),
    ("highest", "i8"),
    ("bits", "i8"),  # those that any offset has
    ("serial", "i8"),  # how often it has changed
)

OP = _record(
    ("handler", "i8"),
    ("pc", "i4"),
    ("guard", "i4"),  # where the guard is in the registers
    ("guard_flip", "u4"),
    ("join", "i4"),  # the pc at which a branch reconverges; a copy's number among the copies
    # Register offsets and immediates: destinations, then sources. If there are too many, the last
    # is the address of the rest.
    ("operands", "i8", (OP_OPERANDS,)),
    ("offset", "i8"),  # added to the address; for a branch, the bytes to its target
    ("low", "i8"),  # accesses at `low <= address < low + span` are known to be in bounds
    ("span", "i8"),
    ("limit", "i8"),  # the end of the allocation that the pointer came from
    ("stray", "i8"),  # an address that this load read out of bounds, or zero
    ("pattern", "i8"),  # the address of an access's PATTERN
    ("size", "u1"),  # the bytes that must be in bounds
    ("alignment", "u1"),
    ("copying", "u1"),
    ("space", "u1"),
    ("writes_memory", "u1"),
    ("barrier", "u1"),
)

CONTEXT = _record(
    ("ops", "i8"),
    ("extents", "i8"),
    ("extent_count", "i8"),
    ("param_bytes", "i8"),
    ("shared_bytes", "i8"),
    ("local_bytes", "i8"),
    ("grid", "i8", (3,)),
    ("threads", "i8"),
    ("warps", "i8"),
    ("sm_count", "i8"),
    ("presets", "i8"),  # for each warp of a block, the first registers' starting values
    ("preset_count", "i8"),
    ("block_id_offsets", "i8", (4,)),  # where %ctaid.x, y, z and %smid are, or -1
    ("op_count", "i8"),
    ("has_copies", "i8"),
    ("printer", "i8"),  # the function that `printf` calls
)

BLOCK = _record(
    ("index", "i8"),
    ("live_warps", "i8"),
    ("arrived", "i4", (BARRIERS,)),
    ("expected", "i4", (BARRIERS,)),  # zero for the whole block
    ("yes", "i4", (BARRIERS,)),
    ("no", "i4", (BARRIERS,)),
)

WARP = _record(
    ("state", "i4"),
    ("step_count", "i4"),
    ("access_count", "i4"),
    ("pc", "i4"),
    ("registers", "i8"),
    ("memory", "i8"),
    ("shared", "i8"),
    ("local", "i8"),
    ("local_bytes", "i8"),
    ("context", "i8"),
    ("block", "i8"),
    ("clock", "i8"),
    ("stray_fill", "i8"),
    ("live", "u4"),
    ("cleared", "u4"),  # the driver has dealt with the instruction that stopped
    ("in_bounds", "u4"),  # the lanes that want to access memory, and then those that may
    ("barrier_id", "u4"),
    ("barrier_threads", "u4"),
    ("barrier_votes", "u4"),
    ("barrier_pc", "i4"),
    ("barrier_lanes", "u4"),
    ("fault", "i4"),
    ("fault_lane", "i4"),
    ("spins", "i4"),
    ("scattered", "i4"),
    ("path", "i4"),
    ("path_count", "i4"),
    ("polls_apart", "i4"),  # polls since the lanes were last together, or last scattered
    ("copies", "i4"),  # for the simulator: those begun, their groups, and where each group ends
    ("groups", "i4"),
    ("group_ends", "i4", (REMEMBERED_GROUPS,)),
    ("polled", "i8", (REMEMBERED_POLLS,)),
    ("paths", "i8", (MAX_PATHS, 4)),
    ("steps", "u4", (CHUNK_STEPS, 3)),
    ("addresses", "i8", (CHUNK_ACCESSES, LANES)),
    ("requests", "i8", (CHUNK_ACCESSES, REQUEST_COLUMNS)),
)

REGISTER = _record(("lanes", "u4", (LANES,)))
BYTE = _record(("value", "u1"))

op_at = record_pointer(OP)
context_at = record_pointer(CONTEXT)
block_at = record_pointer(BLOCK)
extent_at = record_pointer(EXTENT)
register_at = record_pointer(REGISTER)
byte_at = record_pointer(BYTE)

OP_BYTES = OP.itemsize
EXTENT_BYTES = EXTENT.itemsize
REGISTER_BYTES = REGISTER.itemsize


def field_offset(record: np.dtype[Any], name: str) -> int:
    assert record.fields
    return int(record.fields[name][1])


def aligned_rows(count: int, size: int, slack: int = 0) -> Array:
    """Zeroed rows that each begin on a cache line, with `slack` bytes after the last."""
    size = -(-size // 64) * 64
    raw = np.zeros(count * size + 64 + slack, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + count * size].reshape(count, size)


def row_addresses(rows: Array) -> Array:
    return np.asarray(rows.ctypes.data + rows.strides[0] * np.arange(len(rows)))


WARP_HEADER_BYTES = field_offset(WARP, "paths")
"""The rest of a warp is always written before it is read."""
