"""Machine descriptions, and what fits on them."""

from synth.gpus.description import Description, Finding
from synth.gpus.loading import UnknownOptionWarning, load_description, load_gpu, preset_names
from synth.gpus.machine import Gpu
from synth.gpus.occupancy import blocks_per_sm, l1_bytes
from synth.gpus.values import parse_settings

__all__ = [
    "Description",
    "Finding",
    "Gpu",
    "UnknownOptionWarning",
    "blocks_per_sm",
    "l1_bytes",
    "load_description",
    "load_gpu",
    "parse_settings",
    "preset_names",
]
