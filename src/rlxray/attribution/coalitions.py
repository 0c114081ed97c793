"""Which mixes of a state and the reference to try, and how their outputs give Shapley values.

The mixes are numbered, and fall into one equal block for each reference row.
"""

from math import comb
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from rlxray.agents.devices import float64_device, uploaded


class Coalitions(Protocol):
    count: int

    def kept(self, mixes: Tensor) -> Tensor:
        """(mixes, groups): true where a group comes from the explained state."""

    def values(self, outputs: Tensor) -> Tensor:
        """From (frames, count) to (frames, groups + 1): each value, and then the baseline."""


class EverySubset:
    def __init__(self, groups: int, donors: int, device: torch.device) -> None:
        kept = (np.arange(2**groups)[:, None] >> np.arange(groups) & 1).astype(bool)
        # Just these k others come before a feature in this share of all orders.
        share = np.array([1 / (groups * comb(groups - 1, k)) for k in range(groups)] + [0])
        sizes = kept.sum(1, keepdims=True)
        weights = np.c_[np.where(kept, share[sizes - 1], -share[sizes]), sizes == 0]
        self._kept, self._weights = (
            uploaded(kept, device),
            uploaded(weights, float64_device(device)),
        )
        self.count = donors * len(kept)

    def kept(self, mixes: Tensor) -> Tensor:
        return self._kept.index_select(0, mixes % len(self._kept))

    def values(self, outputs: Tensor) -> Tensor:
        return outputs.unflatten(1, (-1, len(self._kept))).mean(1) @ self._weights


class SampledOrders:
    """Each order has one reference row, and is run both ways.

    Every row gets as many orders, so the values still add up exactly.
    """

    def __init__(
        self, groups: int, donors: int, device: torch.device, least: int, seed: int
    ) -> None:
        pairs = donors * -(-least // (2 * donors))
        places = np.random.default_rng(seed).permuted(
            np.tile(np.arange(groups), (pairs, 1)), axis=1
        )
        places = np.stack([places, groups - 1 - places], 1).reshape(-1, groups)
        self._places, self._steps = uploaded(places, device), groups + 1
        self.count = len(places) * self._steps

    def kept(self, mixes: Tensor) -> Tensor:
        return self._places.index_select(0, mixes // self._steps) < (mixes % self._steps)[:, None]

    def values(self, outputs: Tensor) -> Tensor:
        paths = outputs.unflatten(1, (-1, self._steps))
        gains = paths.diff().gather(2, self._places.to(paths.device).expand(len(paths), -1, -1))
        return torch.cat([gains, paths[:, :, :1]], 2).mean(1)
