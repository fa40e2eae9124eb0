"""Machine descriptions, and what fits on them."""

from synth.gpus.loading import load_gpu, preset_names
from synth.gpus.machine import Gpu
from synth.gpus.occupancy import blocks_per_sm, l1_bytes

__all__ = ["Gpu", "blocks_per_sm", "l1_bytes", "load_gpu", "preset_names"]
