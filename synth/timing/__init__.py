"""The cycle-level simulator."""

lazy from synth.timing.results import LaunchTiming
lazy from synth.timing.simulator import Simulator

__all__ = ["LaunchTiming", "Simulator"]
