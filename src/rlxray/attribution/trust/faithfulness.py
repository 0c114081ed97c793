"""Faithfulness: hide cells in a map's order, and see how fast the output moves."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.batches import Batches
from rlxray._internal.image_layout import ImageLayout
from rlxray._internal.trees import Array
from rlxray.agents.devices import batch_numbers, uploaded
from rlxray.agents.outputs import as_array
from rlxray.attribution.grids import Grid
from rlxray.attribution.scorer import PerturbationScorer, finite_scores

POINTS, VECTOR_DONORS = 7, 8


class DeletionTest:
    """A hidden cell shows what it held in another frame.

    No map is made that way, so none is favoured. Nothing new appears, as it does under a blur.
    """

    def __init__(
        self, scorer: PerturbationScorer, layout: ImageLayout, stride: int, rng: np.random.Generator
    ) -> None:
        is_image = layout.height > 1
        self._scorer, self._stride, self._rng = scorer, stride if is_image else 1, rng
        self._device = device = scorer.agent.device
        self._clean = frames = scorer.agent.as_input(scorer.frames.reshape(-1, *layout.shape))
        # The frames come in a random order, so a neighbour is as good a donor as any.
        self._shifts = range(1, min(len(frames), 1 + (1 if is_image else VECTOR_DONORS)))
        self.cells = Grid.strided(np.empty(0), layout.size, self._stride)
        total = self.cells.rows.cells * self.cells.columns.cells
        # Doubling, since a good map does its work within the first few cells.
        most = total / (4 if is_image else 2)
        self.counts = np.unique(np.maximum(1, (most / 2.0 ** np.arange(POINTS)).round()))
        self.shares = self.counts / total
        # Drawn once, so that a map's result does not depend on which others are tested.
        self._tie_breaks = rng.random((len(frames), total))
        self._batches = Batches(batch_numbers(device) // (frames[0].numel() * (POINTS + 1)))
        everything = self._moved(np.zeros((len(frames), total)), np.ones(1)).mean((1, 2))
        self._scale = np.where(everything > 0, everything, 1)[:, None, None]

    def random_map(self) -> Grid:
        rows, columns = self.cells.rows, self.cells.columns
        return Grid(self._rng.random((len(self._clean), rows.cells, columns.cells)), rows, columns)

    def __call__(self, grid: Grid) -> Array:
        """(2, frames, points): ‖Δactor‖ and |ΔV|, over their means with everything hidden."""
        values = grid.pooled(self._stride).values
        flat = values.reshape(len(values), -1)
        ranks = np.lexsort((self._tie_breaks, -flat)).argsort(1)
        return self._moved(ranks, self.counts) / self._scale

    def _moved(self, ranks: Array, counts: Array) -> Array:
        """With the cells hidden whose ranks, of shape (frames, cells), lie below each count."""
        rows, columns = self.cells.rows, self.cells.columns
        cell_of_pixel = uploaded(
            rows.nearest[:, None] * columns.cells + columns.nearest, self._device
        )
        hidden_cells = uploaded(ranks[:, None] < counts[:, None], self._device)

        def score(donors: Tensor, span: slice) -> Tensor:
            clean = self._clean[span]
            where = hidden_cells[span][:, :, cell_of_pixel][:, :, None, :, :, None]
            hidden = torch.where(where, donors[span, None], clean[:, None]).flatten(0, 1)
            inputs = torch.cat([clean, hidden]).view(-1, *self._scorer.frames.shape[1:])
            frames = torch.arange(len(clean), device=self._device)
            sources = torch.cat([frames, frames.repeat_interleave(len(counts))])
            return self._scorer(span, sources, inputs)[:2]

        def with_donors(shift: int) -> Tensor:
            found = self._batches.map(partial(score, self._clean.roll(shift, 0)), len(ranks))
            return torch.hstack([scores for _, scores in found]).mul_(2).sqrt_()

        moved = torch.stack(list(map(with_donors, self._shifts))).mean(0)
        return finite_scores(as_array(moved).reshape(2, len(ranks), len(counts)))
