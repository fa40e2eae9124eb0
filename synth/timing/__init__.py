"""The cycle-level simulator."""

from synth.timing.results import LaunchTiming
from synth.timing.simulator import Simulator

__all__ = ["LaunchTiming", "Simulator"]
