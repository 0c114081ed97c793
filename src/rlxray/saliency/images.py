"""Saliency on an image: choose the path, size the chunks, and fill the grid."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from rlxray.layouts import ImageLayout
from rlxray.saliency.local.tracing import traced_batch
from rlxray.saliency.local.workspace import Workspace
from rlxray.saliency.maps import SCORES
from rlxray.saliency.masks import Masks, blur_change, mask_profiles
from rlxray.saliency.scoring import Scorer
from rlxray.trees import Array

LOCAL_BYTES = 32 << 20
"""Activations for one thread in one chunk of the fast path."""
LOCAL_ROWS = 4800
BATCHED_PIXELS = {"cpu": 500_000, "cuda": 8_000_000}
"""In one chunk of the batched path. On a CPU, its activations then stay in the cache."""


@dataclass(frozen=True)
class _Plan:
    channels_last: bool
    """Faster, but a network that flattens with `view` cannot take it."""
    workspace: Workspace | None
    """None on the batched path."""
    frames: int = 1
    grid_rows: int = 1


def image_scores(
    scorer: Scorer,
    layout: ImageLayout,
    stride: int,
    sigma: float,
    fast: bool,
    advance: Callable[[int], None],
) -> tuple[Array, str]:
    """(4, frames, grid rows, grid columns) for `SCORES`, and the name of the path taken."""
    grid = _Grid(scorer, layout, stride, sigma)
    for plan in grid.shortcuts(fast):
        # A network may branch, on a later frame, into something that the shortcut cannot serve.
        # If the fault is its own, the plain plan raises it again.
        with suppress(Exception):
            return grid.fill(plan, advance), "local" if plan.workspace else "batched"
    return grid.fill(grid.sized(_Plan(False, None)), advance), "batched"


class _Grid:
    def __init__(self, scorer: Scorer, layout: ImageLayout, stride: int, sigma: float) -> None:
        self.scorer, self.layout = scorer, layout
        self.rows = mask_profiles(layout.height, stride, sigma)
        self.columns = mask_profiles(layout.width, stride, sigma)

    def fill(self, plan: _Plan, advance: Callable[[int], None]) -> Array:
        total = len(self.scorer.frames)
        scores = np.zeros((len(SCORES), total, len(self.rows), len(self.columns)), np.float32)
        for start in range(0, total, plan.frames):
            frames = self._frames(start, plan.frames)
            clean, change = (self.scorer.agent.as_input(x) for x in (frames, blur_change(frames)))
            for top in range(0, len(self.rows), plan.grid_rows):
                masks = Masks.touching(change, self.rows[top : top + plan.grid_rows], self.columns)
                frame, row, column = masks.places
                if len(frame):
                    chunk = self._score(plan, start, clean, change, masks)
                    scores[:, start + frame, top + row, column] = chunk
            advance(start + len(frames))
        return scores

    def shortcuts(self, fast: bool) -> Iterator[_Plan]:
        """The plans, fastest first, that match the plain formula on a row of masks over noise."""
        clean = self.scorer.agent.as_input(self._frames(0, 1))
        noise = torch.rand(clean.shape, generator=torch.Generator().manual_seed(0)).to(clean)
        change = (noise * (clean.abs().max() or 1) - clean) / 2
        middle = len(self.rows) // 2
        trial = (0, clean, change, Masks.touching(change, self.rows[middle:][:1], self.columns))
        plans = [_Plan(True, None)]
        traceable = clean.is_cpu and clean.dtype == torch.float32
        if fast and traceable and 1 in (self.layout.before, self.layout.after):
            plans[:0] = [_Plan(last, Workspace(last)) for last in (True, False)]
        for plan in plans:
            try:
                found = np.sqrt(self._score(plan, *trial)[:2])
                expected = np.sqrt(self._score(_Plan(False, None), *trial)[:2])
            except Exception:
                # Such as a network that hands its input to NumPy, which a traced one cannot serve.
                continue
            agrees = np.abs(found - expected) <= 2e-3 * expected.max(1, keepdims=True) + 1e-5
            if agrees.all() and (plan.workspace is None or plan.workspace.layers):
                yield self.sized(plan)

    def sized(self, plan: _Plan) -> _Plan:
        if plan.workspace is None:
            budget = BATCHED_PIXELS.get(self.scorer.agent.device.type, BATCHED_PIXELS["cpu"])
            row_pixels = self.layout.height * self.layout.width * len(self.columns)
            grid_rows = max(1, budget // row_pixels)
            return replace(plan, frames=max(1, grid_rows // len(self.rows)), grid_rows=grid_rows)
        grid_rows = max(1, LOCAL_BYTES // plan.workspace.peak_bytes)
        # Threads split a chunk by frame, so every thread gets the same number of frames.
        threads = torch.get_num_threads()
        most = LOCAL_ROWS // (len(self.rows) * len(self.columns) * threads)
        each = max(1, min(grid_rows // len(self.rows), most))
        return replace(plan, frames=threads * each, grid_rows=grid_rows)

    def _frames(self, start: int, count: int) -> Array:
        return self.scorer.frames[start : start + count].reshape(-1, *self.layout.shape)

    def _score(self, plan: _Plan, start: int, clean: Tensor, change: Tensor, masks: Masks) -> Array:
        shape = (masks.batch, *self.scorer.frames.shape[1:])
        inputs: Tensor
        if plan.workspace:
            inputs = traced_batch(clean, change, masks, shape, plan.workspace)
        else:
            inputs = masks.apply(clean, change).view(shape)
            if plan.channels_last and shape[-1] == self.layout.width:
                inputs = inputs.to(memory_format=torch.channels_last)
        return self.scorer(start, len(clean), masks.places[0], inputs)
