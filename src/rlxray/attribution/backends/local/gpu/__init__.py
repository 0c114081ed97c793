"""Patches on a GPU, where all frames of a chunk go through the same matrix products."""
