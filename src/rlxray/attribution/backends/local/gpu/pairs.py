"""Which masks reach which cells, along one axis.

Masks and windows are both separable. So a layer's changed activations are a plain array: one entry
for each (cell, mask) pair down the image, each such pair across it, each frame and each channel.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.agents.devices import uploaded
from rlxray.attribution.backends.local.windows import Taps

Spans = tuple[tuple[int, int], ...]
"""For each cell: the first mask that reaches it, and one past the last."""


class Links(NamedTuple):
    """What each pair of a layer's output is computed from. All are on the device."""

    cells: Tensor
    masks: Tensor
    """(pairs,): each pair's cell and mask."""
    source_cells: Tensor
    """(pairs, taps): the input cell under each tap, or −1 in padding."""
    source_pairs: Tensor
    """(pairs, taps): the input's pair of that cell and this mask, or −1 if it stays clean."""
    changed_taps: Tensor
    """(pairs, 2): the first tap that has such a pair, and the number of taps up to the last."""


@dataclass(frozen=True)
class Pairs:
    spans: Spans
    device: torch.device

    def __or__(self, other: "Pairs") -> "Pairs":
        return Pairs(_hulls(np.stack([self.spans, other.spans], 1)), self.device)


@lru_cache(maxsize=1024)
def reached(inputs: Pairs, taps: Taps, cells: int) -> Pairs:
    """The pairs of a layer's output."""
    spans = np.array([*inputs.spans, (0, 0)])  # Padding reads the last, which is empty.
    return Pairs(_hulls(spans[taps.sources(len(inputs.spans), cells)]), inputs.device)


@lru_cache(maxsize=1024)
def linked(inputs: Pairs, taps: Taps, outputs: Pairs) -> Links:
    first, stop = np.array(outputs.spans).T
    cells = np.repeat(np.arange(len(first)), stop - first)
    masks = np.arange(len(cells)) + (stop - np.cumsum(stop - first))[cells]

    source_cells = taps.sources(len(inputs.spans), len(outputs.spans))[cells]
    first, stop = np.array([*inputs.spans, (0, 0)]).T
    changed = (first[source_cells] <= masks[:, None]) & (masks[:, None] < stop[source_cells])
    source_pairs = np.where(
        changed, masks[:, None] + (np.cumsum(stop - first) - stop)[source_cells], -1
    )
    first_tap = changed.argmax(1)
    tap_count = (taps.size - changed[:, ::-1].argmax(1) - first_tap) * changed.any(1)
    tables = cells, masks, source_cells, source_pairs, np.stack([first_tap, tap_count], 1)
    return Links(*(uploaded(table, inputs.device) for table in tables))


def _hulls(spans: Array) -> Spans:
    """For each row of (cells, any, 2) spans: the shortest span that holds them all."""
    first, stop = spans[..., 0], spans[..., 1]
    last = np.where(first < stop, stop, 0).max(1)
    least = np.where(first < stop, first, last[:, None]).min(1)
    return tuple(zip(least.tolist(), last.tolist(), strict=True))
