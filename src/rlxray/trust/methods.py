"""Every map that the panel judges, in one form."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_gradient_magnitude
from torch import Tensor

from rlxray.agents.agent import Agent
from rlxray.agents.choosing import as_array
from rlxray.agents.steps import is_categorical
from rlxray.errors import InputError, NotApplicable, blaming
from rlxray.layouts import ImageLayout, image_layout, image_parts
from rlxray.saliency.attention import attention_maps
from rlxray.saliency.grids import Grid
from rlxray.saliency.maps import AttentionMaps, SaliencyMaps
from rlxray.saliency.perturbation import saliency_maps
from rlxray.trees import Array, Tree, named_leaves

OwnMap = Callable[[Agent, Any, Any], Any]
"""From an agent, observations and memory to (frames, rows, columns), or (frames, features)."""


@dataclass(frozen=True)
class Methods:
    """A vector counts as an image of one row, with a cell for each feature."""

    part: str
    layout: ImageLayout
    is_image: bool
    stride: int
    sigma: float
    own: Mapping[str, OwnMap]

    @classmethod
    def for_parts(
        cls, agent: Agent, frames: Tree, stride: int, sigma: float, own: Mapping[str, OwnMap]
    ) -> list["Methods"]:
        """Images first, and then vectors from the widest. The user's maps are of the first."""
        widths = {
            name: part[0].size
            for name, part in named_leaves(frames).items()
            if not is_categorical(agent, name, part) and not image_layout(part.shape[1:])
        }
        found = [
            cls(name, layout, True, stride, sigma, {})
            for name, (_, layout) in image_parts(frames).items()
        ] + [
            cls(name, ImageLayout(1, 1, widths[name], 1), False, 1, sigma, {})
            for name in sorted(widths, key=lambda name: -widths[name])
            if widths[name] > 1
        ]
        if not found:
            raise NotApplicable("The trust panel needs an image, or a vector of two numbers.")
        return [replace(found[0], own=own), *found[1:]]

    def grids(
        self,
        agent: Agent,
        frames: Tree,
        memory: Tree,
        maps: SaliencyMaps,
        attention: AttentionMaps | None,
    ) -> dict[str, Grid]:
        grids = {
            kind: Grid.strided(s if self.is_image else s[:, None], self.layout.size, self.stride)
            for kind, s in maps.of_part(self.part).items()
        }
        if attention and attention.part == self.part:
            grids["attention"] = attention.grid()
            if attention.weighted is not None:
                grids["weighted"] = attention.grid(weighted=True)
        for name, method in self.own.items():
            with blaming(
                f"The map {name!r} failed",
                "It takes (agent, observations, memory), and returns an array.",
            ):
                made = method(agent, frames, memory)
                values = np.asarray(
                    as_array(made) if isinstance(made, Tensor) else made, np.float32
                )
            grids[name] = self._own_grid(name, values, len(maps))
        if self.is_image:
            grids["edges"] = Grid.even(self._edges(frames), self.layout.size).pooled(self.stride)
        return grids

    def _edges(self, frames: Tree) -> Array:
        grey = self.layout.newest(named_leaves(frames)[self.part]).mean(3, dtype=np.float32)
        return np.stack([gaussian_gradient_magnitude(frame, 1) for frame in grey])

    def _own_grid(self, name: str, values: Array, frames: int) -> Grid:
        values = values[:, None] if values.ndim == 2 and not self.is_image else values
        if not np.isfinite(values).all():
            raise InputError(f"The map {name!r} holds NaN or infinity.")
        if values.ndim != 3 or len(values) != frames:
            raise InputError(
                f"The map {name!r} has shape {values.shape}. For {frames} "
                f"observations it needs ({frames}, rows, columns), or ({frames}, features)."
            )
        strided = Grid.strided(np.abs(values), self.layout.size, self.stride)
        if values.shape[1:] == (strided.rows.cells, strided.columns.cells):
            return strided
        return Grid.even(strided.values, self.layout.size)


def grids_by_part(
    parts: list[Methods], agent: Agent, frames: Tree, memory: Tree
) -> dict[str, dict[str, Grid]]:
    stride, sigma, attention = parts[0].stride, parts[0].sigma, None
    maps = saliency_maps(agent, frames, memory, stride=stride, sigma=sigma, companions=True)
    with suppress(NotApplicable):
        attention = attention_maps(agent, frames, memory)
    return {each.part: each.grids(agent, frames, memory, maps, attention) for each in parts}
