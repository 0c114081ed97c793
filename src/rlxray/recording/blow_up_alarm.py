"""Noticing a blow-up of the weights as it happens, at next to no cost."""

import time
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

POLL_SECONDS = 0.25
"""Reading a number from a GPU waits for all its queued work, so that is done only this often."""


class BlowUpAlarm:
    """A NaN anywhere reaches the first layer's gradient, and a critic's blow-up shows in the last
    layer. So a look at one number of each tells."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._ends = [*weights[:1], *weights[-1:]] or [torch.zeros(1)] * 2
        self._limit, self._next_poll = 1e3, 0.0
        self.refresh()

    def refresh(self) -> None:
        """Moving a network, or changing its layout, leaves a view on the old memory."""
        self._first, self._last = map(_first_number, self._ends)
        self._polls = not all(weight.is_cpu for weight in self._ends)

    def rings(self) -> bool:
        """Whether a weight is NaN, or has grown a hundredfold since the last time."""
        if self._polls:
            if time.monotonic() < self._next_poll:
                return False
            self._next_poll = time.monotonic() + POLL_SECONDS
        size = abs(float(self._first[0])) + abs(float(self._last[0]))
        if size < self._limit:
            return False
        self._limit = 100 * size
        return True


def _first_number(weight: Tensor) -> Any:
    """A view and never a copy, whatever the layout. A memoryview is the quickest to read."""
    view = weight.detach().as_strided((1,), (1,))
    return (
        view.numpy().data if view.is_cpu and view.dtype in (torch.float32, torch.float64) else view
    )
