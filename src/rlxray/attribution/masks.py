"""The perturbation of Greydanus et al. (2018): Φ = I + M ⊙ (A − I), with A the blurred frame."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.agents.devices import uploaded

BLUR_SIGMA = 3.0
MASK_CUTOFF = 4
"""In standard deviations."""


def mask_profiles(length: int, stride: int, sigma: float) -> Array:
    """(masks, length). Masks are separable: M_ij = rows[i] ⊗ columns[j]."""
    distance = np.arange(length) - np.arange(0, length, stride)[:, None]
    bell = np.exp(-(distance**2) / (2 * sigma**2))
    return np.where(np.abs(distance) <= MASK_CUTOFF * sigma, bell, 0).astype(np.float32)


def blur_change(frames: Tensor) -> Tensor:
    """A − I in float64, for (frames, before, height, width, after). Exactly 0 where I is flat."""
    planes = frames.movedim(4, 2).contiguous().double()
    down, across = (_blur_matrix(length, planes.device) for length in planes.shape[-2:])
    change = (down @ (planes @ across.T)).sub_(planes)
    return change.masked_fill_(change.abs() <= planes.abs().mul_(1e-13), 0).movedim(2, 4)


def background_of(frames: Array) -> Array:
    """The median of each pixel: what is there when nothing passes by."""
    return np.median(frames, axis=0).astype(float)


@lru_cache(maxsize=16)
def _blur_matrix(length: int, device: torch.device) -> Tensor:
    return uploaded(gaussian_filter1d(np.eye(length), BLUR_SIGMA, axis=0), device)


@dataclass(frozen=True, eq=False)
class Profiles:
    """Some of the masks, along one axis."""

    weights: Tensor
    """(masks, pixels), on the network's device."""
    spans: tuple[tuple[int, int], ...]
    """For each pixel: the first mask that covers it, and one past the last."""

    @classmethod
    def of(cls, profiles: Array, device: torch.device) -> "Profiles":
        covers = profiles > 0
        first = covers.argmax(0)
        spans = zip(first.tolist(), (first + covers.sum(0)).tolist(), strict=True)
        return cls(uploaded(profiles, device), tuple(spans))

    def __len__(self) -> int:
        return len(self.weights)


@dataclass(frozen=True, eq=False)
class Masks:
    """The masks to try on a few frames. A batch holds the clean frames, then one row for each."""

    rows: Profiles
    columns: Profiles
    frames: int
    places: tuple[Tensor, ...]
    """The frame, grid row and grid column of each perturbed row."""

    @classmethod
    def touching(cls, change: Tensor, rows: Profiles, columns: Profiles) -> "Masks":
        """Leaves out each mask that lies on flat ground, and so changes nothing."""
        moved = change.abs().amax((1, 4)).sign().float()
        reached = rows.weights @ moved @ columns.weights.T
        return cls(rows, columns, len(change), reached.nonzero(as_tuple=True))

    @property
    def batch(self) -> int:
        return self.frames + len(self.places[0])

    @cached_property
    def sources(self) -> Tensor:
        """The frame of each row of the batch."""
        return torch.cat([torch.arange(self.frames, device=self.places[0].device), self.places[0]])

    @cached_property
    def slots(self) -> Tensor:
        """(frames, rows, columns): each mask's row of the batch, or −1 if it is left out."""
        slots = self.sources.new_full((self.frames, len(self.rows), len(self.columns)), -1)
        return slots.index_put_(
            self.places, torch.arange(self.frames, self.batch, device=slots.device)
        )

    def apply(self, clean: Tensor, change: Tensor) -> Tensor:
        """The whole batch, from two (frames, before, height, width, after) tensors."""
        frame, row, column = self.places
        down = self.rows.weights[row].to(clean)[:, None, :, None, None]
        across = self.columns.weights[column].to(clean)[:, None, None, :, None]
        batch = clean.index_select(0, self.sources)
        # One frame's change is broadcast, which spares a copy of it for each row.
        changes = change if self.frames == 1 else change.index_select(0, frame)
        batch[self.frames :].addcmul_(down * across, changes)
        return batch
