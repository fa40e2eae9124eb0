"""Generated inputs for every file that synth reads, and random kernels. See docs/limits.md."""
