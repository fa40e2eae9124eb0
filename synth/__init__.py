"""Shrink a CUDA program into a miniature proxy with the same IPC, with no GPU."""
