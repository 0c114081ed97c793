"""`SaliencyBackend`: one way to compute the perturbation scores of an image."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.errors import NetworkError
from rlxray._internal.image_layout import ImageLayout
from rlxray._internal.trees import Array
from rlxray.attribution.masks import Masks, blur_change, mask_profiles
from rlxray.attribution.scorer import SCORES, PerturbationScorer

MakeBatch = Callable[[Tensor, Tensor, Masks], Tensor]
"""From clean frames, their change under a full blur and the masks, to the network's input."""


class WrongScores(NetworkError):
    """A backend disagrees with the plain formula on this network."""


class SaliencyJob:
    """Every mask on every frame of one image of the observation."""

    def __init__(
        self, scorer: PerturbationScorer, layout: ImageLayout, stride: int, sigma: float, fast: bool
    ) -> None:
        self.scorer, self.layout, self.fast = scorer, layout, fast
        self.rows = mask_profiles(layout.height, stride, sigma)
        self.columns = mask_profiles(layout.width, stride, sigma)

    def plain_batch(self, clean: Tensor, change: Tensor, masks: Masks) -> Tensor:
        return masks.apply(clean, change).view(masks.batch, *self.scorer.frames.shape[1:])

    def fill(
        self,
        make_batch: MakeBatch,
        frames_at_once: int,
        rows_at_once: int,
        advance: Callable[[int], None],
    ) -> Array:
        """All the scores, a few frames and rows of the grid at a time."""
        total = len(self.scorer.frames)
        scores = np.zeros((len(SCORES), total, len(self.rows), len(self.columns)), np.float32)
        for start in range(0, total, frames_at_once):
            frames = self._frames(start, frames_at_once)
            clean, change = (self.scorer.agent.as_input(x) for x in (frames, blur_change(frames)))
            for top in range(0, len(self.rows), rows_at_once):
                masks = Masks.touching(change, self.rows[top : top + rows_at_once], self.columns)
                frame, row, column = masks.places
                if len(frame):
                    chunk = self.scorer(start, len(clean), frame, make_batch(clean, change, masks))
                    scores[:, start + frame, top + row, column] = chunk
            advance(start + len(frames))
        return scores

    def verify(self, make_batch: MakeBatch) -> None:
        """Raises `WrongScores` unless it matches the plain formula on a row of masks over noise."""
        clean = self.scorer.agent.as_input(self._frames(0, 1))
        noise = torch.rand(clean.shape, generator=torch.Generator().manual_seed(0)).to(clean)
        change = (noise * (clean.abs().max() or 1) - clean) / 2
        masks = Masks.touching(change, self.rows[len(self.rows) // 2 :][:1], self.columns)
        found, expected = (
            np.sqrt(self.scorer(0, 1, masks.places[0], make(clean, change, masks))[:2])
            for make in (make_batch, self.plain_batch)
        )
        if not (np.abs(found - expected) <= 2e-3 * expected.max(1, keepdims=True) + 1e-5).all():
            raise WrongScores("Its scores differ from those of the plain formula.")

    def _frames(self, start: int, count: int) -> Array:
        return self.scorer.frames[start : start + count].reshape(-1, *self.layout.shape)


class SaliencyBackend(Protocol):
    """One is made for each job."""

    name: str

    def serves(self) -> bool:
        """Whether it can compute this job's network on its device."""

    def scores(self, advance: Callable[[int], None]) -> Array:
        """(4, frames, grid rows, grid columns) for `SCORES`. `advance` hears of the frames done."""
