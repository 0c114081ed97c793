"""Patches on a CPU, where Numba skips flat ground and what the frame before had too."""
