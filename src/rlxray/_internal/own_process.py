"""What a command, or a sweep's worker, sets up in its own process. A library call never does."""

import gc
import os
from collections.abc import Iterable

import numpy as np

from rlxray._internal.user_code import keep_neighbours_importable


def set_up_process(words: Iterable[str], plays: bool = True) -> None:
    """`words` are its arguments, some of which may name code. `plays` says that it runs agents."""
    keep_neighbours_importable(words)
    # Importing torch makes a million lasting objects, which the collector would walk many times.
    gc.set_threshold(100_000)
    # Threads that spin while they wait make torch many times slower once a core is busy.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    if plays:
        import ale_py

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        # After freeing a block this large, glibc keeps freed pages, and batches reuse them.
        np.empty(31 << 20, np.uint8)


def import_torch() -> None:
    """Ahead of the user's code. What is frozen here is not walked again at exit, which is slow."""
    import torch  # noqa: F401

    gc.freeze()
