"""Runs kernels on the host, a warp at a time, and leaves a trace of each bounded chunk."""
