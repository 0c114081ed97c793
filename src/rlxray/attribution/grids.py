"""A map's cells, and where they lie on the image. Nothing here needs torch."""

from dataclasses import dataclass

import numpy as np

from rlxray._internal.trees import Array


@dataclass(frozen=True)
class Axis:
    first: float
    """The centre of the first cell, in pixels from the image's edge."""
    step: float
    cells: int
    pixels: int

    @classmethod
    def strided(cls, pixels: int, stride: int) -> "Axis":
        """Cell i is centred on pixel i · stride."""
        return cls(0.5, stride, -(-pixels // stride), pixels)

    @classmethod
    def even(cls, pixels: int, cells: int) -> "Axis":
        return cls(pixels / cells / 2, pixels / cells, cells, pixels)

    @property
    def centres(self) -> Array:
        return self.first + self.step * np.arange(self.cells)

    @property
    def spread(self) -> Array:
        """(cells, pixels): each cell's mass, shared evenly among the pixels under it."""
        low, pixel = self.centres[:, None] - self.step / 2, np.arange(self.pixels)
        overlap = (np.minimum(low + self.step, pixel + 1) - np.maximum(low, pixel)).clip(0)
        return (overlap / overlap.sum(1, keepdims=True)).astype(np.float32)

    @property
    def nearest(self) -> Array:
        """The cell of each pixel."""
        place = (np.arange(self.pixels) + 0.5 - self.first) / self.step
        return np.floor(place + 0.5).clip(0, self.cells - 1).astype(int)


@dataclass(frozen=True)
class Grid:
    values: Array
    """(frames, rows, columns)."""
    rows: Axis
    columns: Axis

    @classmethod
    def strided(cls, values: Array, size: tuple[int, int], stride: int) -> "Grid":
        return cls(values, Axis.strided(size[0], stride), Axis.strided(size[1], stride))

    @classmethod
    def even(cls, values: Array, size: tuple[int, int]) -> "Grid":
        return cls(values, Axis.even(size[0], values.shape[1]), Axis.even(size[1], values.shape[2]))

    def pixels(self) -> Array:
        """(frames, height, width), with the same total."""
        return self.rows.spread.T @ self.values @ self.columns.spread

    def pooled(self, stride: int) -> "Grid":
        """The same mass on the cells of a saliency map."""
        wanted = [Axis.strided(axis.pixels, stride) for axis in (self.rows, self.columns)]
        if wanted == [self.rows, self.columns]:
            return self
        down, across = (
            ours.spread @ np.eye(theirs.cells, dtype=np.float32)[theirs.nearest]
            for ours, theirs in zip((self.rows, self.columns), wanted, strict=True)
        )
        return Grid(down.T @ self.values @ across, *wanted)
