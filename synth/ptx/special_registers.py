"""The read-only registers that kernels may use."""

_AXES = [f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]
_LANE_MASKS = [f"%lanemask_{relation}" for relation in ("eq", "le", "lt", "ge", "gt")]
_OTHERS = ["%laneid", "%warpid", "%nwarpid", "%smid", "%nsmid", "%dynamic_smem_size"]

CLOCKS = {"%clock": 32, "%clock64": 64, "%globaltimer": 64}
SPECIAL_BITS = dict.fromkeys((*_AXES, *_LANE_MASKS, *_OTHERS), 32) | CLOCKS
