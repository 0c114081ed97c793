"""`SaliencyBackend`: one way to compute the perturbation scores of an image."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.batches import Batches
from rlxray._internal.errors import NetworkError
from rlxray._internal.image_layout import ImageLayout
from rlxray._internal.trees import Array, spread_evenly
from rlxray.agents.devices import float64_device, uploaded
from rlxray.agents.outputs import as_array
from rlxray.attribution.masks import Masks, Profiles, blur_change, mask_profiles
from rlxray.attribution.scorer import SCORES, PerturbationScorer, finite_scores

MakeBatch = Callable[[Tensor, Tensor, Masks], Tensor]
"""From clean frames, their change under a full mask and the masks, to the network's input."""
VERIFIED_MASKS = 9


class WrongScores(NetworkError):
    """A backend disagrees with the plain formula on this network."""


class SaliencyJob:
    """Every mask on every frame of one image of the observation."""

    def __init__(
        self,
        scorer: PerturbationScorer,
        layout: ImageLayout,
        stride: int,
        sigma: float,
        fast: bool,
        background: Array | None = None,
    ) -> None:
        """A mask fades the frame to `background`, or else to its blurred copy."""
        self.scorer, self.layout, self.fast = scorer, layout, fast
        self.device = scorer.agent.device
        self._background = None if background is None else self._uploaded(background)
        self.rows = mask_profiles(layout.height, stride, sigma)
        self.columns = Profiles.of(mask_profiles(layout.width, stride, sigma), self.device)
        self._row_profiles: dict[tuple[int, int], Profiles] = {}

    def plain_batch(self, clean: Tensor, change: Tensor, masks: Masks) -> Tensor:
        return masks.apply(clean, change).view(masks.batch, *self.scorer.frames.shape[1:])

    def fill(
        self,
        make_batch: MakeBatch,
        frames_at_once: int,
        rows_at_once: int,
        advance: Callable[[int], None],
    ) -> Array:
        """All the scores, a few frames and rows of the grid at a time. They are read back once."""
        total, row_batches = len(self.scorer.frames), Batches(rows_at_once)
        shape = len(SCORES), total, len(self.rows), len(self.columns)
        scores = torch.zeros(shape, dtype=torch.float32, device=self.device)

        def score_frames(span: slice) -> None:
            frames = self._frames(span)
            change = blur_change(frames) if self._background is None else self._background - frames
            clean, change = map(self.scorer.agent.as_input, (frames, change))

            def score_rows(rows: slice) -> None:
                masks = self._masks(change, rows)
                frame, row, column = masks.places
                if len(frame):
                    found = self.scorer(span, masks.sources, make_batch(clean, change, masks))
                    scores[:, span, rows][:, frame, row, column] = found

            list(row_batches.map(score_rows, len(self.rows)))

        for span, _ in Batches(frames_at_once).map(score_frames, total):
            advance(span.stop)
        return finite_scores(as_array(scores))

    def verify(self, make_batch: MakeBatch) -> None:
        """Raises `WrongScores` unless it matches the plain formula on a row of masks over noise."""
        first, middle = slice(0, 1), len(self.rows) // 2
        clean = self.scorer.agent.as_input(self._frames(first))
        noise = torch.rand(clean.shape, generator=torch.Generator().manual_seed(0)).to(clean)
        peak = clean.abs().max()
        change = (noise * peak.where(peak > 0, 1) - clean) / 2
        masks = self._masks(change, slice(middle, middle + 1))
        # The plain formula is slow on a large image, so it gets only some of the row.
        some = uploaded(spread_evenly(np.arange(masks.batch - 1), VERIFIED_MASKS), self.device)
        fewer = replace(masks, places=tuple(place[some] for place in masks.places))
        quick = self.scorer(first, masks.sources, make_batch(clean, change, masks))[:, some]
        plain = self.scorer(first, fewer.sources, self.plain_batch(clean, change, fewer))
        found, expected = (as_array(scores[:2].sqrt()) for scores in (quick, plain))
        finite_scores(expected[:, None])
        if not (np.abs(found - expected) <= 2e-3 * expected.max(1, keepdims=True) + 1e-5).all():
            raise WrongScores("Its scores differ from those of the plain formula.")

    def _frames(self, span: slice) -> Tensor:
        return self._uploaded(self.scorer.frames[span])

    def _uploaded(self, frames: Array) -> Tensor:
        return uploaded(frames.reshape(-1, *self.layout.shape), float64_device(self.device))

    def _masks(self, change: Tensor, rows: slice) -> Masks:
        if (key := (rows.start, rows.stop)) not in self._row_profiles:
            self._row_profiles[key] = Profiles.of(self.rows[rows], self.device)
        return Masks.touching(change, self._row_profiles[key], self.columns)


class SaliencyBackend(Protocol):
    """One is made for each job."""

    name: str

    def serves(self) -> bool:
        """Whether it can compute this job's network on its device."""

    def scores(self, advance: Callable[[int], None]) -> Array:
        """(4, frames, grid rows, grid columns) for `SCORES`. `advance` hears of the frames done."""
