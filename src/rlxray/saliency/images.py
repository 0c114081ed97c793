"""Saliency on an image: choose the path, size the chunks, and fill the grid."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from torch import Tensor

from rlxray.layouts import ImageLayout
from rlxray.saliency.local.patches import Workspace
from rlxray.saliency.local.tracing import traced_batch
from rlxray.saliency.masks import Masks, blur_change, mask_profiles
from rlxray.saliency.scoring import Scorer
from rlxray.trees import Array

LOCAL_BYTES = 24 << 20
"""Activations for one thread in one chunk of the fast path."""
LOCAL_ROWS = 2400
BATCHED_INPUT_BYTES = {"cpu": 4 << 20, "cuda": 128 << 20}


@dataclass(frozen=True)
class _Plan:
    frames: int
    grid_rows: int
    workspace: Workspace | None = None
    """None on the batched path."""


def image_scores(
    scorer: Scorer,
    layout: ImageLayout,
    stride: int,
    sigma: float,
    fast: bool,
    advance: Callable[[int], None],
) -> tuple[Array, str]:
    """(2, frames, grid rows, grid columns) for actor and critic, and the name of the path taken."""
    grid = _Grid(scorer, layout, stride, sigma)
    if fast and (plan := grid.local_plan()):
        try:
            return grid.fill(plan, advance), "local"
        except Exception:
            # A network may take a branch on a later frame that needs a plain tensor. If the fault
            # is its own, the batched path raises it again.
            pass
    return grid.fill(grid.batched_plan(), advance), "batched"


class _Grid:
    def __init__(self, scorer: Scorer, layout: ImageLayout, stride: int, sigma: float) -> None:
        self.scorer, self.layout = scorer, layout
        self.rows = mask_profiles(layout.height, stride, sigma)
        self.columns = mask_profiles(layout.width, stride, sigma)

    def fill(self, plan: _Plan, advance: Callable[[int], None]) -> Array:
        total = len(self.scorer.frames)
        scores = np.zeros((2, total, len(self.rows), len(self.columns)), np.float32)
        for start in range(0, total, plan.frames):
            frames = self._frames(start, plan.frames)
            clean, change = (self.scorer.agent.as_input(x) for x in (frames, blur_change(frames)))
            for top in range(0, len(self.rows), plan.grid_rows):
                masks = Masks.touching(change, self.rows[top : top + plan.grid_rows], self.columns)
                frame, row, column = masks.places
                if len(frame):
                    chunk = self._score(start, clean, change, masks, plan.workspace)
                    scores[:, start + frame, top + row, column] = chunk
            advance(start + len(frames))
        return scores

    def batched_plan(self) -> _Plan:
        budget = BATCHED_INPUT_BYTES.get(self.scorer.agent.device.type, BATCHED_INPUT_BYTES["cpu"])
        grid_rows = max(1, budget // (4 * prod(self.layout.shape) * len(self.columns)))
        return _Plan(max(1, grid_rows // len(self.rows)), grid_rows)

    def local_plan(self) -> _Plan | None:
        """Try both paths on a row of masks over noise. None unless they agree and it saves work."""
        clean = self.scorer.agent.as_input(self._frames(0, 1))
        if clean.device.type != "cpu" or clean.dtype != torch.float32:
            return None
        if min(self.layout.before, self.layout.after) > 1:
            return None
        noise = torch.rand(clean.shape, generator=torch.Generator().manual_seed(0))
        change = (noise * (clean.abs().max() or 1) - clean) / 2
        middle = len(self.rows) // 2
        masks = Masks.touching(change, self.rows[middle : middle + 1], self.columns)
        workspace = Workspace()
        try:
            local = self._score(0, clean, change, masks, workspace)
            plain = self._score(0, clean, change, masks, None)
        except Exception:
            # Such as a network that hands its input to NumPy, which a traced tensor cannot serve.
            return None
        distance, expected = np.sqrt(local), np.sqrt(plain)
        agree = np.abs(distance - expected) <= 2e-3 * expected.max(1, keepdims=True) + 1e-5
        if not (agree.all() and workspace.layers):
            return None
        grid_rows = max(1, LOCAL_BYTES // workspace.peak_bytes)
        # Threads split a chunk by frame, so every thread gets the same number of frames.
        threads = torch.get_num_threads()
        most = LOCAL_ROWS // (len(self.rows) * len(self.columns) * threads)
        return _Plan(threads * max(1, min(grid_rows // len(self.rows), most)), grid_rows, workspace)

    def _frames(self, start: int, count: int) -> Array:
        return self.scorer.frames[start : start + count].reshape(-1, *self.layout.shape)

    def _score(
        self, start: int, clean: Tensor, change: Tensor, masks: Masks, workspace: Workspace | None
    ) -> Array:
        shape = (masks.batch, *self.scorer.frames.shape[1:])
        if workspace is None:
            inputs = masks.apply(clean, change).view(shape)
        else:
            inputs = traced_batch(clean, change, masks, shape, workspace)
        return self.scorer(start, len(clean), masks.places[0], inputs)
