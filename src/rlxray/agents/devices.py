"""Where a network runs, and getting numbers there."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.errors import blaming

CPU = torch.device("cpu")


def usable_device(device: str | torch.device | None) -> torch.device:
    with blaming(f"Cannot use the device {str(device)!r}", "Try --device cpu."):
        return torch.empty(0, device=device).device


def uploaded(array: Any, device: torch.device) -> Tensor:
    """A copy on `device`, in the array's own type: pixels travel four times faster as bytes."""
    if device.type != "cuda":
        return torch.from_numpy(np.array(array, order="C")).to(device)
    # From pinned memory the copy is queued, so the host need not wait for the card.
    pinned = torch.from_numpy(np.require(array, requirements=["C", "W"])).pin_memory()
    return pinned.to(device, non_blocking=True)


def batch_numbers(device: torch.device) -> int:
    """The input numbers of a good batch. On a CPU its activations then stay in the cache."""
    return 1 << 20 if device.type == "cpu" else 1 << 25


def float64_device(device: torch.device) -> torch.device:
    """Apple's GPUs lack the type, so the CPU stands in for them."""
    return CPU if device.type == "mps" else device


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float64 if float64_device(device) == device else torch.float32


@contextmanager
def full_precision() -> Iterator[None]:
    """cuDNN rounds to TF32 by default, as do many programs' matrix products. That is too coarse."""
    backends: Any = torch.backends
    kinds = backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul
    before = [kind.fp32_precision for kind in kinds]
    try:
        for kind in kinds:
            kind.fp32_precision = "ieee"
        yield
    finally:
        for kind, precision in zip(kinds, before, strict=True):
            kind.fp32_precision = precision
