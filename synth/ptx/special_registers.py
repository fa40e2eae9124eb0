"""The read-only registers that kernels may use."""

_AXES = [f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]
_LANE_MASKS = [f"%lanemask_{relation}" for relation in ("eq", "le", "lt", "ge", "gt")]
_OTHERS = ["%laneid", "%warpid", "%nwarpid", "%smid", "%nsmid", "%dynamic_smem_size"]

GRID_STATE = "__grid_sync_state"
GRID_STATE_HALVES = {"%envreg1": 1, "%envreg2": 0}
"""A driver puts here the address of the counter that `this_grid().sync()` uses."""

RESERVED_SHARED = "__reserved_shared"
RESERVED_SHARED_START = "%reserved_smem_offset_1"
"""Where cooperative groups keep the state of tiles that are wider than a warp."""

CLOCKS = {"%clock": 32, "%clock64": 64, "%globaltimer": 64}
SPECIAL_BITS = dict.fromkeys((*_AXES, *_LANE_MASKS, *_OTHERS), 32) | CLOCKS
