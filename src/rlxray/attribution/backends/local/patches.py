"""A batch of activations, stored as the clean frames plus only the cells that a mask changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numba
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.attribution.backends.local import kernels
from rlxray.attribution.backends.local.kernels import Cells, FirstLayer
from rlxray.attribution.backends.local.simd import LANES, WIDE
from rlxray.attribution.backends.local.workspace import Workspace
from rlxray.attribution.masks import Masks


@dataclass(frozen=True)
class Taps:
    """Along one axis, tap k of output o reads input o · stride + k · dilation − padding."""

    size: int = 1
    stride: int = 1
    padding: int = 0
    dilation: int = 1


Window = tuple[Taps, Taps]
ONE_CELL = (Taps(), Taps())


@lru_cache(maxsize=256)
def _tables(taps: Taps, inputs: int, outputs: int) -> tuple[Array, Array]:
    """The `sources` and `targets` of the kernels."""
    sources = np.arange(outputs)[:, None] * taps.stride + np.arange(taps.size) * taps.dilation
    sources -= taps.padding
    sources[(sources < 0) | (sources >= inputs)] = -1
    targets = np.full((inputs, taps.size), -1)
    output, tap = np.nonzero(sources >= 0)
    targets[sources[output, tap], tap] = output
    return sources, targets


class Rectifier(NamedTuple):
    """ReLU and its kin: below zero it is slope · x, or slope · (eˣ − 1) if `curved`."""

    slope: float
    curved: bool


IDENTITY = Rectifier(1.0, False)
_NO_LAYER = FirstLayer(
    *[np.empty((0, 0, 0, 0), np.float32)] * 3,
    *[np.empty((0, 0), np.int64)] * 2,
    *[np.empty((0, 0, 0), np.float32)] * 2,
)


@dataclass(frozen=True, eq=False)
class _Activations:
    masks: Masks
    workspace: Workspace
    clean: Tensor
    """(frames, height, width, channels), contiguous."""
    boxes: Array

    def _axes(self, window: Window, clean: Tensor) -> list[tuple[Array, Array]]:
        return [_tables(window[a], self.clean.shape[a + 1], clean.shape[a + 1]) for a in (0, 1)]

    def _blank(self, clean: Tensor, boxes: Array) -> "Patches":
        starts, rows = kernels.number_rows(boxes)
        values = self.workspace.empty(rows, _padded(clean.shape[3]))
        return Patches(self.masks, self.workspace, clean, boxes, starts, values)


@dataclass(frozen=True, eq=False)
class Blend(_Activations):
    """clean + mask ⊙ change: the input, until something that is not linear happens to it."""

    change: Tensor

    @classmethod
    def of(cls, masks: Masks, workspace: Workspace, clean: Tensor, change: Tensor) -> "Blend":
        clean, change = clean.contiguous(), change.contiguous()
        spans = _covering(masks.rows), _covering(masks.columns)
        # Each thread starts on a fresh frame, which evens out their work.
        run = -(-len(clean) // numba.get_num_threads())
        boxes = kernels.pixel_boxes(clean.numpy(), change.numpy(), *spans, run)
        return cls(masks, workspace, clean, boxes, change)

    def convolve(self, clean: Tensor, window: Window, weights: Array) -> "Patches":
        (rows, _), (columns, _) = self._axes(window, clean)
        row_taps = np.ones((len(rows), len(self.masks.rows), rows.shape[1] + 1), np.float32)
        row_taps[..., :-1] = self.masks.rows[:, rows].swapaxes(0, 1)
        column_taps = np.ascontiguousarray(self.masks.columns[:, columns].swapaxes(0, 1))
        change = self.change.contiguous().numpy()
        layer = FirstLayer(clean.numpy(), change, weights, rows, columns, row_taps, column_taps)
        boxes = kernels.reach(self.boxes, rows, columns)
        return Patches(
            self.masks, self.workspace, clean, boxes, kernels.number_rows(boxes)[0], layer
        )

    @staticmethod
    def pack(weight: Tensor) -> Tensor:
        """From (tap row, tap column, input, output)."""
        return F.pad(weight, (0, _padded(weight.shape[3]) - weight.shape[3]))

    def patches(self) -> "Patches":
        identity = self.pack(torch.eye(self.clean.shape[3])[None, None])
        return self.convolve(self.clean, ONE_CELL, identity.numpy())

    def dense(self) -> Tensor:
        return self.masks.apply(self.clean[:, None], self.change[:, None])[:, 0]


@dataclass(frozen=True, eq=False)
class Patches(_Activations):
    """Laid out as `kernels.Cells`, with the values rectifier(source).

    A convolution works those out as it goes. Anything else has them stored first.
    """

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
        if self.rectifier != IDENTITY:
            (F.elu_ if self.rectifier.curved else F.leaky_relu_)(
                stored.values, self.rectifier.slope
            )
        return stored.values

    @property
    def cells(self) -> Cells:
        return Cells(self.clean.numpy(), self.boxes, self.starts, self.values.numpy())

    def convolve(self, clean: Tensor, window: Window, weights: Array) -> "Patches":
        (rows, row_targets), (columns, column_targets) = self._axes(window, clean)
        out = self._blank(clean, kernels.reach(self.boxes, rows, columns))
        if isinstance(self.source, Tensor):
            stored, layer = self.source.numpy(), _NO_LAYER
        else:
            stored, layer = np.empty((0, _padded(self.clean.shape[3])), np.float32), self.source
        cells = Cells(self.clean.numpy(), self.boxes, self.starts, stored)
        targets = row_targets, column_targets
        kernels.convolve(out.cells, cells, layer, tuple(self.rectifier), weights, targets)
        return out

    @staticmethod
    def pack(weight: Tensor) -> Tensor:
        """In blocks of outputs, so that a tile's weights lie together in the cache."""
        weight = Blend.pack(weight)
        block = WIDE if weight.shape[3] % WIDE == 0 else LANES
        return weight.unflatten(3, (-1, block)).transpose(2, 3)

    def patches(self) -> "Patches":
        return self

    def maximum(self, clean: Tensor, window: Window, boxes: Array | None = None) -> "Patches":
        (rows, _), (columns, _) = self._axes(window, clean)
        if boxes is None:
            boxes = kernels.reach(self.boxes, rows, columns)
        out = self._blank(clean, boxes)
        kernels.maximum(out.cells, self.cells, rows, columns)
        return out

    def rectified(self, clean: Tensor, rectifier: Rectifier) -> "Patches":
        source = self.source if self.rectifier == IDENTITY else self.values
        return replace(self, clean=clean, source=source, rectifier=rectifier)

    def holding(self, clean: Tensor, values: Tensor) -> "Patches":
        return replace(self, clean=clean, source=values, rectifier=IDENTITY)

    def dense(self) -> Tensor:
        frames, masks = len(self.clean), self.masks
        sources = np.concatenate([np.arange(frames), masks.places[0]])
        batch = self.workspace.empty(masks.batch, *self.clean.shape[1:])
        torch.index_select(self.clean, 0, torch.from_numpy(sources), out=batch)
        slots = np.full(masks.active.shape, -1)
        slots[masks.places] = np.arange(frames, masks.batch)
        kernels.scatter(batch.numpy(), self.cells, slots)
        return batch


def aligned(operands: Sequence[Patches]) -> list[Patches]:
    """The same activations in common boxes, so that their rows correspond."""
    if len(operands) == 1:
        return list(operands)
    boxes = np.stack([operand.boxes for operand in operands])
    union = np.where([True, False, True, False, False], boxes.min(0), boxes.max(0))
    return [
        each if np.array_equal(each.boxes, union) else each.maximum(each.clean, ONE_CELL, union)
        for each in operands
    ]


def _padded(channels: int) -> int:
    return -(-channels // LANES) * LANES


def _covering(profiles: Array) -> Array:
    """For each pixel along an axis: the first mask that covers it, and one past the last."""
    covers = profiles > 0
    first = covers.argmax(0)
    return np.stack([first, first + covers.sum(0)], axis=1)
