"""A proxy's estimate of its original, from its folder alone."""

from pathlib import Path

from synth.frontend import Toolkit
from synth.gpus import Gpu
from synth.workflow.comparison import simulate_proxy
from synth.workflow.original import Original
from synth.workflow.results import Totals


def estimate_on(folder: Path, gpu: Gpu) -> Totals:
    """On the built-in simulator."""
    return simulate_proxy(folder / "proxy.cu", Original.load(folder), gpu, Toolkit.find(), None)[1]
