"""Which mixes of a state and the reference to try, and how their outputs give Shapley values.

The mixes are numbered, and fall into one equal block for each reference row.
"""

from math import comb
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from rlxray.agents.devices import float64_device, uploaded
from rlxray.attribution.coalition_design import MOST_COALITIONS, design_for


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
    """Each reference row gets one `Design`, or several, with the features shuffled anew.

    Every row gets as many mixes, so the values still add up exactly.
    """

    def __init__(
        self, groups: int, donors: int, device: torch.device, least: int, seed: int
    ) -> None:
        rng, pairs = np.random.default_rng(seed), -(-least // (2 * donors))
        repeats = -(-pairs // max(1, MOST_COALITIONS // groups))
        design = design_for(groups, -(-pairs // repeats) * (groups - 1) + 1, rng)
        places = rng.permuted(np.tile(np.arange(groups), (donors * repeats, 1)), axis=1)
        self._kept = uploaded(np.r_[design.coalitions, ~design.coalitions], device)
        self._weights = uploaded(design.weights, float64_device(device))
        self._places = uploaded(places, device)
        self.count = len(places) * len(self._kept)

    def kept(self, mixes: Tensor) -> Tensor:
        places = self._places.index_select(0, mixes // len(self._kept))
        return self._kept.index_select(0, mixes % len(self._kept)).gather(1, places)

    def values(self, outputs: Tensor) -> Tensor:
        places = self._places.to(outputs.device).expand(len(outputs), -1, -1)
        inside, outside = outputs.unflatten(1, (places.shape[1], 2, -1)).unbind(2)
        values = ((inside - outside) @ self._weights).gather(2, places).mean(1)
        # A feature that changes nothing along any order gets exactly zero, and not the fit's noise.
        count = places.shape[2]
        forth = inside[..., :count].diff(append=outside[..., :1])
        back = outside[..., :count].diff(append=inside[..., :1])
        used = ((forth != 0) | (back != 0)).gather(2, places).any(1)
        noise = (values * ~used).sum(1, keepdim=True) / used.sum(1, keepdim=True).clamp_min(1)
        return torch.cat([(values + noise) * used, outside[..., :1].mean(1)], 1)
