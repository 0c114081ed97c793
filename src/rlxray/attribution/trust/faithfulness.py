"""Faithfulness: hide cells in a map's order, and see how fast the output moves."""

import numpy as np
import torch

from rlxray._internal.image_layout import ImageLayout
from rlxray._internal.trees import Array
from rlxray.attribution.grids import Grid
from rlxray.attribution.masks import blur_change
from rlxray.attribution.scorer import PerturbationScorer

CHUNK_NUMBERS = 1 << 20
POINTS = 7


class DeletionTest:
    """A cell of an image is blurred, and a feature is moved to its mean."""

    def __init__(
        self, scorer: PerturbationScorer, layout: ImageLayout, stride: int, rng: np.random.Generator
    ) -> None:
        is_image = layout.height > 1
        self._scorer, self._stride, self._rng = scorer, stride if is_image else 1, rng
        frames = scorer.frames.reshape(-1, *layout.shape)
        change = blur_change(frames) if is_image else frames.mean(0) - frames
        self._clean, self._change = map(scorer.agent.as_input, (frames, change))
        self.cells = Grid.strided(np.empty(0), layout.size, self._stride)
        total = self.cells.rows.cells * self.cells.columns.cells
        # Doubling, since a good map does its work within the first few cells.
        most = total / (4 if is_image else 2)
        self.counts = np.unique(np.maximum(1, (most / 2.0 ** np.arange(POINTS)).round()))
        self.shares = self.counts / total
        everything = self._moved(np.ones((len(frames), 1, *layout.size), bool)).mean((1, 2))
        self._scale = np.where(everything > 0, everything, 1)[:, None, None]

    def random_map(self) -> Grid:
        rows, columns = self.cells.rows, self.cells.columns
        return Grid(self._rng.random((len(self._clean), rows.cells, columns.cells)), rows, columns)

    def __call__(self, grid: Grid) -> Array:
        """(2, frames, points): ‖Δactor‖ and |ΔV|, over their means with everything hidden."""
        values = grid.pooled(self._stride).values
        flat = values.reshape(len(values), -1)
        ranks = np.lexsort((self._rng.random(flat.shape), -flat)).argsort(1).reshape(values.shape)
        by_pixel = ranks[:, self.cells.rows.nearest][..., self.cells.columns.nearest]
        return self._moved(by_pixel[:, None] < self.counts[:, None, None]) / self._scale

    def _moved(self, masks: Array) -> Array:
        frames, points = masks.shape[:2]
        step = max(1, CHUNK_NUMBERS // (self._clean[0].numel() * (points + 1)))
        scores = []
        for start in range(0, frames, step):
            span = slice(start, start + step)
            clean, change = self._clean[span], self._change[span]
            where = torch.from_numpy(masks[span]).to(clean)[:, :, None, :, :, None]
            hidden = torch.addcmul(clean[:, None], where, change[:, None]).flatten(0, 1)
            inputs = torch.cat([clean, hidden]).view(-1, *self._scorer.frames.shape[1:])
            sources = np.arange(len(clean)).repeat(points)
            scores.append(self._scorer(start, len(clean), sources, inputs)[:2])
        return np.sqrt(2 * np.hstack(scores)).reshape(2, frames, points)
