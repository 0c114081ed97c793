"""Keeping the system's allocator from slowing batched work."""

import numpy as np


def keep_freed_memory() -> None:
    """After freeing a block this large, glibc keeps freed pages, and batches reuse them."""
    np.empty(31 << 20, np.uint8)
