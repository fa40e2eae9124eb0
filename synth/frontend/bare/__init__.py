"""Kernels with no host program: their launches, from Python or from a launch file."""
