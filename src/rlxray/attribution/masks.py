"""The perturbation of Greydanus et al. (2018): Φ = I + M ⊙ (A − I), with A the blurred frame."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from rlxray._internal.trees import Array

BLUR_SIGMA = 3.0
MASK_CUTOFF = 4
"""In standard deviations."""


def mask_profiles(length: int, stride: int, sigma: float) -> Array:
    """(masks, length). Masks are separable: M_ij = rows[i] ⊗ columns[j]."""
    distance = np.arange(length) - np.arange(0, length, stride)[:, None]
    bell = np.exp(-(distance**2) / (2 * sigma**2))
    return np.where(np.abs(distance) <= MASK_CUTOFF * sigma, bell, 0).astype(np.float32)


def blur_change(frames: Array) -> Tensor:
    """A − I in float64, for (frames, before, height, width, after). Exactly 0 where I is flat."""
    planes = torch.from_numpy(np.array(np.moveaxis(frames, 4, 2), np.float64, order="C"))
    height, width = planes.shape[-2:]
    change = _blur_matrix(height) @ planes @ _blur_matrix(width).T - planes
    return change.where(change.abs() > 1e-13 * planes.abs(), 0).movedim(2, 4)


@lru_cache(maxsize=16)
def _blur_matrix(length: int) -> Tensor:
    return torch.from_numpy(gaussian_filter1d(np.eye(length), BLUR_SIGMA, axis=0))


@dataclass(frozen=True, eq=False)
class Masks:
    """The masks to try on a few frames. A batch holds the clean frames, then one row for each."""

    rows: Array
    columns: Array
    active: Array
    """(frames, rows, columns): false where a mask lies on flat ground and so changes nothing."""

    @classmethod
    def touching(cls, change: Tensor, rows: Array, columns: Array) -> "Masks":
        moved = change.abs().amax((1, 4)).sign().float().cpu()
        reached = torch.from_numpy(rows) @ moved @ torch.from_numpy(columns).T
        return cls(rows, columns, reached.numpy() > 0)

    @cached_property
    def places(self) -> tuple[Array, ...]:
        """The frame, grid row and grid column of each perturbed row."""
        return np.nonzero(self.active)

    @property
    def batch(self) -> int:
        return len(self.active) + len(self.places[0])

    def apply(self, clean: Tensor, change: Tensor) -> Tensor:
        """The whole batch, from two (frames, before, height, width, after) tensors."""
        frame, row, column = self.places
        down = torch.from_numpy(self.rows[row]).to(clean)[:, None, :, None, None]
        across = torch.from_numpy(self.columns[column]).to(clean)[:, None, None, :, None]
        masks = down * across
        batch = clean.new_empty((self.batch, *clean.shape[1:]))
        batch[: len(clean)] = clean
        edges = np.searchsorted(frame, np.arange(len(clean) + 1))
        for index, (low, high) in enumerate(pairwise(edges)):
            rows = batch[len(clean) + low : len(clean) + high]
            torch.addcmul(clean[index], masks[low:high], change[index], out=rows)
        return batch
