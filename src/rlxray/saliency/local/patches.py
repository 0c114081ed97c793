"""A batch of activations, stored as the clean frames plus only the cells that a mask changes."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numba
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray.saliency.local import kernels
from rlxray.saliency.local.tiles import LANES, WIDE
from rlxray.saliency.masks import Masks
from rlxray.trees import Array


class Workspace:
    """What outlives a chunk: buffers, since fresh pages cost more than the sums, and weights."""

    def __init__(self) -> None:
        self.layers = 0
        """How many ran on patches."""
        self.peak_bytes = 1
        self._bytes = 0
        self._free: list[Array] = []
        self._weights: dict[Hashable, tuple[Tensor, Array]] = {}
        self._older_weights: dict[Hashable, tuple[Tensor, Array]] = {}
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        # Starting Numba's pool can reset the thread count of an OpenMP shared with torch.
        torch.set_num_threads(threads)

    def next_chunk(self) -> None:
        """Forgets weights that the last chunk did not use: some networks compute theirs anew."""
        self._older_weights, self._weights = self._weights, {}

    def empty(self, *shape: int) -> Tensor:
        """Its memory returns to the pool when the last view of it is gone."""
        size = int(np.prod(shape))
        fits = [i for i, free in enumerate(self._free) if len(free) >= size + LANES]
        if fits:
            buffer = self._free.pop(min(fits, key=lambda i: len(self._free[i])))
        else:
            del self._free[:1]
            buffer = np.empty(size + size // 4 + LANES, np.float32)
        aligned = -buffer.ctypes.data % 64 // 4
        view = buffer[aligned : aligned + size].reshape(shape)
        self._bytes += view.nbytes
        self.expect(0)
        weakref.finalize(view, self._release, buffer, view.nbytes)
        return torch.from_numpy(view)

    def expect(self, extra_bytes: int) -> None:
        """Count memory that the rest of the network will take, for sizing chunks."""
        self.peak_bytes = max(self.peak_bytes, self._bytes + extra_bytes)

    def packed(self, weight: Tensor, use: Hashable, pack: Callable[[], Tensor]) -> Array:
        key = (weight.data_ptr(), weight.shape, weight.stride(), use)
        # The entry holds the weight, so that no other tensor can take its address.
        entry = self._weights.get(key) or self._older_weights.get(key)
        self._weights[key] = entry or (weight, pack().clone(memory_format=torch.contiguous_format).numpy())
        return self._weights[key][1]

    def _release(self, buffer: Array, size: int) -> None:
        self._bytes -= size
        self._free.append(buffer)


@dataclass(frozen=True)
class Taps:
    """Along one axis, tap k of output cell o reads input cell o · stride + k · dilation − padding."""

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


@dataclass(frozen=True, eq=False)
class Activations:
    masks: Masks
    workspace: Workspace
    clean: Tensor
    """(frames, height, width, channels), contiguous."""
    boxes: Array

    def _axes(self, window: Window, clean: Tensor) -> list[tuple[Array, Array]]:
        return [_tables(window[a], self.clean.shape[a + 1], clean.shape[a + 1]) for a in (0, 1)]

    def _blank(self, clean: Tensor, boxes: Array) -> "Patches":
        tall, wide = (np.maximum(boxes[..., side + 1] - boxes[..., side], 0) for side in (0, 2))
        sizes = tall * wide
        starts = sizes.cumsum().reshape(sizes.shape) - sizes
        values = self.workspace.empty(int(sizes.sum()), padded(clean.shape[3]))
        return Patches(self.masks, self.workspace, clean.contiguous(), boxes, starts, values)


@dataclass(frozen=True, eq=False)
class Blend(Activations):
    """clean + mask ⊙ change: the input, until something that is not linear happens to it."""

    change: Tensor

    @classmethod
    def of(cls, masks: Masks, workspace: Workspace, clean: Tensor, change: Tensor) -> "Blend":
        (top, bottom), (left, right) = _covering(masks.rows), _covering(masks.columns)
        boxes = np.stack(np.broadcast_arrays(top[:, None], bottom[:, None], left, right), axis=-1)
        covered = (bottom > top)[:, None] & (right > left)
        moved = (change.abs().amax(3).numpy() != 0) & covered
        boxes = np.where(moved[..., None], boxes, kernels.NO_BOX)
        return cls(masks, workspace, clean.contiguous(), boxes, change.contiguous())

    def convolve(self, clean: Tensor, window: Window, weights: Array) -> "Patches":
        (rows, _), (columns, _) = self._axes(window, clean)
        out = self._blank(clean, kernels.reach(self.boxes, rows, columns))
        row_taps = np.ones((len(rows), len(self.masks.rows), rows.shape[1] + 1), np.float32)
        row_taps[..., :-1] = self.masks.rows[:, rows].swapaxes(0, 1)
        column_taps = np.ascontiguousarray(self.masks.columns[:, columns].swapaxes(0, 1))
        change = self.change.contiguous().numpy()
        kernels.spread(out.cells, change, weights, (rows, row_taps), (columns, column_taps))
        return out

    @staticmethod
    def pack(weight: Tensor) -> Tensor:
        """From (tap row, tap column, input, output)."""
        return F.pad(weight, (0, padded(weight.shape[3]) - weight.shape[3]))

    def patches(self) -> "Patches":
        identity = self.pack(torch.eye(self.clean.shape[3])[None, None])
        return self.convolve(self.clean, ONE_CELL, identity.numpy())

    def dense(self) -> Tensor:
        return self.masks.apply(self.clean[:, None], self.change[:, None])[:, 0]


@dataclass(frozen=True, eq=False)
class Patches(Activations):
    """The layout is described in `kernels`."""

    starts: Array
    values: Tensor

    @property
    def cells(self) -> kernels.Cells:
        return self.clean.numpy(), self.boxes, self.starts, self.values.numpy()

    def convolve(self, clean: Tensor, window: Window, weights: Array) -> "Patches":
        (rows, row_targets), (columns, column_targets) = self._axes(window, clean)
        out = self._blank(clean, kernels.reach(self.boxes, rows, columns))
        kernels.convolve(out.cells, self.cells, weights, row_targets, column_targets)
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
        out = self._blank(clean, kernels.reach(self.boxes, rows, columns) if boxes is None else boxes)
        kernels.maximum(out.cells, self.cells, rows, columns)
        return out

    def holding(self, clean: Tensor, values: Tensor) -> "Patches":
        return replace(self, clean=clean.contiguous(), values=values)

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
    union = np.where([True, False, True, False], boxes.min(0), boxes.max(0))
    return [
        each if np.array_equal(each.boxes, union) else each.maximum(each.clean, ONE_CELL, union)
        for each in operands
    ]


def padded(channels: int) -> int:
    return -(-channels // LANES) * LANES


def _covering(profiles: Array) -> tuple[Array, Array]:
    """For each pixel along an axis: the first mask that covers it, and one past the last."""
    covers = profiles > 0
    first = covers.argmax(0)
    return first, first + covers.sum(0)
