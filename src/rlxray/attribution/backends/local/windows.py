"""Which input cells a convolution or a pooling layer reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlxray._internal.trees import Array


@dataclass(frozen=True)
class Taps:
    """Along one axis, tap k of output o reads input o · stride + k · dilation − padding."""

    size: int = 1
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    def sources(self, inputs: int, outputs: int) -> Array:
        """(outputs, taps): the input cell under each tap, or −1 in padding."""
        cells = np.arange(outputs)[:, None] * self.stride + np.arange(self.size) * self.dilation
        cells -= self.padding
        return np.where((cells >= 0) & (cells < inputs), cells, -1)


Window = tuple[Taps, Taps]
ONE_CELL = (Taps(), Taps())


def window_of(*settings: Sequence[int]) -> Window:
    """From torch's kernel size, stride, padding and dilation, each of one or two numbers."""
    return Taps(*(pair[0] for pair in settings)), Taps(*(pair[-1] for pair in settings))
