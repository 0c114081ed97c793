"""Local activations as arrays over pairs of a cell and a mask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray.agents.devices import uploaded
from rlxray.attribution.backends.local.activations import IDENTITY, Blend, Patches, Rectifier
from rlxray.attribution.backends.local.gpu.pairs import Pairs, linked, reached
from rlxray.attribution.backends.local.gpu.torch_kernels import Axes
from rlxray.attribution.backends.local.windows import ONE_CELL, Taps, Window
from rlxray.attribution.backends.local.workspace import Workspace

LIVE_TENSORS = 4
"""A guess at how many tensors of the largest one's size a network holds at once."""
BothPairs = tuple[Pairs, ...]
"""Down and across."""


class GpuWorkspace(Workspace):
    """Torch's own allocator reuses memory here."""

    def __init__(self, channels_last: bool, device: torch.device, kernels: Any) -> None:
        super().__init__(channels_last)
        self._device, self.kernels = device, kernels

    def empty(self, *shape: int) -> Tensor:
        tensor = torch.empty(shape, dtype=torch.float32, device=self._device)
        self.expect(LIVE_TENSORS * tensor.nbytes)
        return tensor

    def pointwise(
        self,
        function: Callable[..., Tensor],
        into: Callable[..., Tensor] | None,
        operands: Sequence[Any],
        shape: Sequence[int],
    ) -> Tensor:
        return function(*operands).contiguous()


@dataclass(frozen=True, eq=False)
class GpuBlend(Blend):
    workspace: GpuWorkspace

    @staticmethod
    def pack(weight: Tensor) -> Tensor:
        return weight.flatten(0, 2).T

    def convolve(self, clean: Tensor, window: Window, weights: Tensor) -> "GpuPatches":
        """The perturbed frames are never formed."""
        profiles = self.masks.rows, self.masks.columns
        pixels = tuple(Pairs(axis.spans, clean.device) for axis in profiles)
        out, links = _blank(self, pixels, clean, window)
        # Padding reads index −1, so a zero goes there.
        change = F.pad(self.change, (0, 0, 0, 1, 0, 1)).movedim(0, 2)
        rows, columns = (
            _tap_cells(taps, inputs, outputs, clean.device)
            for taps, inputs, outputs in zip(
                window, self.clean.shape[1:], clean.shape[1:], strict=False
            )
        )
        windows = change[rows[:, None, :, None], columns[None, :, None]]
        windows = windows.movedim(4, 2).flatten(3).contiguous()
        down, across = (
            axis.weights[link.masks[:, None], link.source_cells]
            for axis, link in zip(profiles, links, strict=True)
        )
        inputs = (-1, window[0].size, window[1].size, self.clean.shape[3])
        masks = tuple(
            taps.expand(inputs).flatten(1).contiguous()
            for taps in (down[:, :, None, None], across[:, None, :, None])
        )
        self.workspace.kernels.spread(out.source, clean, windows, masks, weights, links)
        return out


@dataclass(frozen=True, eq=False)
class GpuPatches(Patches):
    """The values are rectifier(source). The kernels work those out as they go."""

    workspace: GpuWorkspace
    pairs: BothPairs
    source: Tensor
    rectifier: Rectifier = IDENTITY

    @cached_property
    def values(self) -> Tensor:
        return self.rectifier(self.source)

    @staticmethod
    def pack(weight: Tensor) -> Tensor:
        """Tensor cores want the inputs last."""
        return weight.transpose(2, 3)

    def convolve(self, clean: Tensor, window: Window, weights: Tensor) -> "GpuPatches":
        out, links = _blank(self, self.pairs, clean, window)
        self.workspace.kernels.convolve(
            out.source, clean, self.source, self.clean, self.rectifier, weights, links
        )
        return out

    def maximum(self, clean: Tensor, window: Window, pairs: BothPairs = ()) -> "GpuPatches":
        out, links = _blank(self, self.pairs, clean, window, pairs)
        self.workspace.kernels.maximum(out.source, self.source, self.clean, self.rectifier, links)
        return out

    def rectified(self, clean: Tensor, rectifier: Rectifier) -> "GpuPatches":
        return replace(self, clean=clean, source=self.values, rectifier=rectifier)

    def holding(self, clean: Tensor, values: Tensor) -> "GpuPatches":
        return replace(self, clean=clean, source=values, rectifier=IDENTITY)

    def aligned(self, others: Sequence["GpuPatches"]) -> list["GpuPatches"]:
        union = tuple(
            reduce(or_, (each.pairs[a] for each in others), self.pairs[a]) for a in (0, 1)
        )
        return [
            each if each.pairs == union else each.maximum(each.clean, ONE_CELL, union)
            for each in (self, *others)
        ]

    def dense(self) -> Tensor:
        down, across = map(linked, self.pairs, ONE_CELL, self.pairs)
        # The masks that are left out write to a spare last row.
        batch = self.workspace.empty(self.masks.batch + 1, *self.clean.shape[1:])
        torch.index_select(self.clean, 0, self.masks.sources, out=batch[:-1])
        slots = self.masks.slots.movedim(0, 2)[down.masks[:, None], across.masks]
        batch[slots, down.cells[:, None, None], across.cells[:, None]] = self.values
        return batch[:-1]


def _blank(
    state: GpuBlend | GpuPatches,
    inputs: BothPairs,
    clean: Tensor,
    window: Window,
    outputs: BothPairs = (),
) -> tuple[GpuPatches, Axes]:
    """A layer's output, yet to be filled, and how to fill it."""
    outputs = outputs or tuple(map(reached, inputs, window, clean.shape[1:3]))
    down, across = map(linked, inputs, window, outputs)
    values = state.workspace.empty(len(down.cells), len(across.cells), len(clean), clean.shape[3])
    return GpuPatches(state.masks, state.workspace, clean, outputs, values), (down, across)


@lru_cache(maxsize=256)
def _tap_cells(taps: Taps, inputs: int, outputs: int, device: torch.device) -> Tensor:
    return uploaded(taps.sources(inputs, outputs), device)
