"""Local activations as `kernels.Cells`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numba
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.attribution.backends.local.activations import IDENTITY, Blend, Local, Patches, Rectifier
from rlxray.attribution.backends.local.cpu import kernels
from rlxray.attribution.backends.local.cpu.kernels import Cells, FirstLayer
from rlxray.attribution.backends.local.cpu.simd import LANES, WIDE
from rlxray.attribution.backends.local.windows import ONE_CELL, Taps, Window

_NO_LAYER = FirstLayer(
    *[np.empty((0, 0, 0, 0), np.float32)] * 3,
    *[np.empty((0, 0), np.int64)] * 2,
    *[np.empty((0, 0, 0), np.float32)] * 2,
)


class CpuBlend(Blend):
    @staticmethod
    def pack(weight: Tensor) -> Tensor:
        return F.pad(weight, (0, _padded(weight.shape[3]) - weight.shape[3]))

    def convolve(self, clean: Tensor, window: Window, weights: Tensor) -> "CpuPatches":
        (rows, _), (columns, _) = _axes(self, window, clean)
        down, across = self.masks.rows, self.masks.columns
        row_taps = np.ones((len(rows), len(down), rows.shape[1] + 1), np.float32)
        row_taps[..., :-1] = down.weights.numpy()[:, rows].swapaxes(0, 1)
        column_taps = np.ascontiguousarray(across.weights.numpy()[:, columns].swapaxes(0, 1))
        change = self.change.contiguous().numpy()
        layer = FirstLayer(
            clean.numpy(), change, weights.numpy(), rows, columns, row_taps, column_taps
        )
        # Each thread starts on a fresh frame, which evens out their work.
        run = -(-len(clean) // numba.get_num_threads())
        spans = np.array(down.spans), np.array(across.spans)
        pixels = kernels.pixel_boxes(self.clean.numpy(), change, *spans, run)
        boxes = kernels.reach(pixels, rows, columns)
        starts = kernels.number_rows(boxes)[0]
        return CpuPatches(self.masks, self.workspace, clean, boxes, starts, layer)


@dataclass(frozen=True, eq=False)
class CpuPatches(Patches):
    """The values are rectifier(source).

    A convolution works those out as it goes. Anything else has them stored first.
    """

    boxes: Array
    starts: Array
    source: Tensor | FirstLayer
    rectifier: Rectifier = IDENTITY

    @cached_property
    def values(self) -> Tensor:
        if isinstance(self.source, Tensor) and self.rectifier == IDENTITY:
            return self.source
        stored = self._blank(self.clean, self.boxes)
        if isinstance(self.source, Tensor):
            stored.values.copy_(self.source)
        else:
            kernels.spread(stored.cells, self.source)
        return self.rectifier(stored.values, in_place=True)

    @property
    def cells(self) -> Cells:
        return Cells(self.clean.numpy(), self.boxes, self.starts, self.values.numpy())

    @staticmethod
    def pack(weight: Tensor) -> Tensor:
        """In blocks of outputs, so that a tile's weights lie together in the cache."""
        weight = CpuBlend.pack(weight)
        block = WIDE if weight.shape[3] % WIDE == 0 else LANES
        return weight.unflatten(3, (-1, block)).transpose(2, 3)

    def convolve(self, clean: Tensor, window: Window, weights: Tensor) -> "CpuPatches":
        (rows, row_targets), (columns, column_targets) = _axes(self, window, clean)
        out = self._blank(clean, kernels.reach(self.boxes, rows, columns))
        if isinstance(self.source, Tensor):
            stored, layer = self.source.numpy(), _NO_LAYER
        else:
            stored, layer = np.empty((0, _padded(self.clean.shape[3])), np.float32), self.source
        cells = Cells(self.clean.numpy(), self.boxes, self.starts, stored)
        targets = row_targets, column_targets
        kernels.convolve(out.cells, cells, layer, tuple(self.rectifier), weights.numpy(), targets)
        return out

    def maximum(self, clean: Tensor, window: Window, boxes: Array | None = None) -> "CpuPatches":
        (rows, _), (columns, _) = _axes(self, window, clean)
        if boxes is None:
            boxes = kernels.reach(self.boxes, rows, columns)
        out = self._blank(clean, boxes)
        kernels.maximum(out.cells, self.cells, rows, columns)
        return out

    def rectified(self, clean: Tensor, rectifier: Rectifier) -> "CpuPatches":
        source = self.source if self.rectifier == IDENTITY else self.values
        return replace(self, clean=clean, source=source, rectifier=rectifier)

    def holding(self, clean: Tensor, values: Tensor) -> "CpuPatches":
        return replace(self, clean=clean, source=values, rectifier=IDENTITY)

    def aligned(self, others: Sequence["CpuPatches"]) -> list["CpuPatches"]:
        union = self.boxes
        for other in others:
            union = kernels.union(union, other.boxes)
        return [
            each if np.array_equal(each.boxes, union) else each.maximum(each.clean, ONE_CELL, union)
            for each in (self, *others)
        ]

    def dense(self) -> Tensor:
        batch = self.workspace.empty(self.masks.batch, *self.clean.shape[1:])
        torch.index_select(self.clean, 0, self.masks.sources, out=batch)
        kernels.scatter(batch.numpy(), self.cells, self.masks.slots.numpy())
        return batch

    def _blank(self, clean: Tensor, boxes: Array) -> "CpuPatches":
        starts, rows = kernels.number_rows(boxes)
        values = self.workspace.empty(rows, _padded(clean.shape[3]))
        return CpuPatches(self.masks, self.workspace, clean, boxes, starts, values)


def _axes(state: Local, window: Window, clean: Tensor) -> list[tuple[Array, Array]]:
    return [_tables(window[a], state.clean.shape[a + 1], clean.shape[a + 1]) for a in (0, 1)]


@lru_cache(maxsize=256)
def _tables(taps: Taps, inputs: int, outputs: int) -> tuple[Array, Array]:
    """The `sources` and `targets` of the kernels."""
    sources, targets = taps.sources(inputs, outputs), np.full((inputs, taps.size), -1)
    output, tap = np.nonzero(sources >= 0)
    targets[sources[output, tap], tap] = output
    return sources, targets


def _padded(channels: int) -> int:
    return -(-channels // LANES) * LANES
