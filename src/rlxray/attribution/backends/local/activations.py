"""A batch of activations, stored as the clean frames plus only the cells that a mask changes.

Tracing knows these forms alone. The `cpu` and `gpu` packages each store them in their own way.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray.attribution.backends.local.windows import ONE_CELL, Window
from rlxray.attribution.backends.local.workspace import Workspace
from rlxray.attribution.masks import Masks


class Rectifier(NamedTuple):
    """ReLU and its kin: below zero it is slope · x, or slope · (eˣ − 1) if `curved`."""

    slope: float
    curved: bool

    def __call__(self, values: Tensor, in_place: bool = False) -> Tensor:
        if self == IDENTITY:
            return values
        return (F.elu if self.curved else F.leaky_relu)(values, self.slope, in_place)


IDENTITY = Rectifier(1.0, False)


@dataclass(frozen=True, eq=False)
class Local(ABC):
    masks: Masks
    workspace: Workspace
    clean: Tensor
    """(frames, height, width, channels), contiguous."""

    @staticmethod
    @abstractmethod
    def pack(weight: Tensor) -> Tensor:
        """From (tap row, tap column, input, output) to the layout that `convolve` reads."""

    @abstractmethod
    def convolve(self, clean: Tensor, window: Window, weights: Tensor) -> "Patches":
        """Here and below, `clean` is the layer's output on the clean frames."""

    @abstractmethod
    def patches(self) -> "Patches": ...

    @abstractmethod
    def dense(self) -> Tensor:
        """(batch, height, width, channels)."""


@dataclass(frozen=True, eq=False)
class Blend(Local):
    """clean + mask ⊙ change: the input, until something that is not linear happens to it."""

    change: Tensor

    def patches(self) -> "Patches":
        identity = torch.eye(self.clean.shape[3], device=self.clean.device)[None, None]
        return self.convolve(self.clean, ONE_CELL, self.pack(identity).contiguous())

    def dense(self) -> Tensor:
        return self.masks.apply(self.clean[:, None], self.change[:, None])[:, 0]


@dataclass(frozen=True, eq=False)
class Patches(Local):
    """A row of channels for each cell and each mask that reaches it."""

    @property
    @abstractmethod
    def values(self) -> Tensor:
        """Those rows, with the channels last and perhaps padded."""

    @abstractmethod
    def holding(self, clean: Tensor, values: Tensor) -> Self:
        """Other values in the same rows."""

    @abstractmethod
    def rectified(self, clean: Tensor, rectifier: Rectifier) -> Self: ...

    @abstractmethod
    def maximum(self, clean: Tensor, window: Window) -> Self: ...

    @abstractmethod
    def aligned(self, others: Sequence[Self]) -> list[Self]:
        """These activations and the others, stored so that their rows correspond."""

    def patches(self) -> Self:
        return self
