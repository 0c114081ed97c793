"""Telling images from vectors, and finding the rows and columns of an image."""

from dataclasses import dataclass
from math import prod

import numpy as np

from rlxray._internal.trees import Array, Tree, named_leaves

SMALLEST_PLANE = 16
"""A two-axis observation with a shorter side is a table of features, such as stacked vectors."""
SMALLEST_IMAGE = 5


@dataclass(frozen=True)
class ImageLayout:
    """An observation seen as (before, height, width, after): channels may lie on either side."""

    before: int
    height: int
    width: int
    after: int

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.before, self.height, self.width, self.after

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    def newest(self, part: Array) -> Array:
        """Channels last: all of three channels, or else the last, which is a stack's newest."""
        frames = part.reshape(-1, *self.shape)
        if self.after == 3:
            return frames[:, -1]
        if (self.before, self.after) == (3, 1):
            return np.moveaxis(frames[..., 0], 1, 3)
        return frames[:, -1, :, :, -1:]

    def pictures(self, part: Array) -> Array:
        """RGB frames."""
        shown = self.newest(part)
        low, high = float(shown.min()), float(shown.max())
        if shown.dtype != np.uint8 or high < 64:
            shown = ((shown - np.float32(low)) * (255 / (high - low or 1))).round().astype(np.uint8)
        return np.broadcast_to(shown, (*shown.shape[:3], 3))


def image_parts(frames: Tree) -> dict[str, tuple[Array, ImageLayout]]:
    """The images among a batch of observations, by name."""
    return {
        name: (part, layout)
        for name, part in named_leaves(frames).items()
        if (layout := image_layout(part.shape[1:]))
    }


def image_layout(shape: tuple[int, ...]) -> ImageLayout | None:
    """None for a vector. The image is the square pair of axes, or else the larger pair."""
    if len(shape) == 2 and min(shape) >= SMALLEST_PLANE:
        return ImageLayout(1, shape[0], shape[1], 1)
    if len(shape) < 3:
        return None
    first, middle, last = shape[-3:]
    channels_last = middle != last and (first == middle or last < first)
    if channels_last:
        layout = ImageLayout(prod(shape[:-3]), first, middle, last)
    else:
        layout = ImageLayout(prod(shape[:-2]), middle, last, 1)
    return layout if min(layout.height, layout.width) >= SMALLEST_IMAGE else None
