"""A space as a row of numbers, so that the checks treat every kind of space alike."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.image_layout import image_layout
from rlxray._internal.trees import Array, Tree, from_leaves, named_leaves
from rlxray.envs.spaces import space_parts, unpacked

MOST_NUMBERS = 1024
"""A larger part is kept as an image is."""


class Misfit(Exception):
    """A value does not have the shape or the parts of its space."""


@dataclass(frozen=True)
class Part:
    """One array of an observation or an action."""

    path: str
    name: str
    """As the user would write it, such as `observation["camera"]`."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    discrete: bool
    image: bool
    """Its only columns are its least and its greatest value."""
    columns: slice


class Columns:
    def __init__(self, space: gym.Space[Any], what: str, known_names: Sequence[str] = ()) -> None:
        self._like = from_leaves(unpacked(space), dict.fromkeys(space_parts(space), 0))
        self.parts: list[Part] = []
        self.names: list[str] = []
        bounds = []
        for path, leaf in space_parts(space).items():
            name = what + "".join(
                f"[{key}]" if key.isdigit() else f'["{key}"]' for key in path.split("/") if key
            )
            low, high = _bounds(leaf, name)
            shape, first = leaf.shape or (), len(self.names)
            image = what == "observation" and bool(image_layout(shape) or low.size > MOST_NUMBERS)
            if image:
                low, high = np.full(2, low.min()), np.full(2, high.max())
                self.names += [f"the least value of {name}", f"the greatest value of {name}"]
            else:
                self.names += [f"{name}{list(index) or ''}" for index in np.ndindex(shape)]
            discrete, columns = not isinstance(leaf, gym.spaces.Box), slice(first, len(self.names))
            self.parts.append(
                Part(path, name, shape, np.dtype(leaf.dtype), discrete, image, columns)
            )
            bounds.append([low.ravel(), high.ravel()])
        self.low, self.high = np.hstack(bounds).astype(float)
        self.discrete, self.image = (
            np.concatenate(
                [np.full(len(self.names[p.columns]), getattr(p, kind)) for p in self.parts]
            )
            for kind in ("discrete", "image")
        )
        if len(known_names) == len(self.names):
            self.names = list(known_names)

    def arrays(self, value: Tree) -> list[Array]:
        """Those of each part, not copied."""
        leaves = (
            {"": value} if len(self.parts) == 1 and not self.parts[0].path else named_leaves(value)
        )
        found = []
        for part in self.parts:
            if part.path not in leaves:
                raise Misfit(f"there is no {part.name}, which the space has")
            array = np.asarray(leaves[part.path])
            if array.dtype.kind not in "biuf":
                raise Misfit(f"{part.name} is a {type(leaves[part.path]).__name__}, not numbers")
            if array.shape != part.shape and not array.size == prod(part.shape) == 1:
                raise Misfit(f"{part.name} has the shape {array.shape}, and its space {part.shape}")
            found.append(array)
        return found

    def row(self, arrays: Sequence[Array]) -> Array:
        return np.concatenate(
            [
                (array.min(), array.max()) if part.image else array.ravel()
                for part, array in zip(self.parts, arrays, strict=True)
            ],
            dtype=float,
        )

    def value(self, row: Array) -> Tree:
        """The action that a row stands for."""
        leaves = {}
        for part in self.parts:
            array = row[part.columns].astype(part.dtype).reshape(part.shape)
            leaves[part.path] = array.item() if part.discrete and not part.shape else array
        return leaves[""] if "" in leaves else from_leaves(self._like, leaves)


def digest(arrays: Sequence[Array]) -> int:
    total = 0
    for array in arrays:
        total = zlib.crc32(array.tobytes(), total)
    return total


def _bounds(space: gym.Space[Any], name: str) -> tuple[Array, Array]:
    match space:
        case gym.spaces.Box():
            return space.low, space.high
        case gym.spaces.Discrete():
            return np.array(space.start), np.array(space.start + space.n - 1)
        case gym.spaces.MultiDiscrete():
            return space.start, space.start + space.nvec - 1
        case gym.spaces.MultiBinary():
            return np.zeros(space.shape), np.ones(space.shape)
    raise InputError(
        f"The space of the {name} is a {type(space).__name__}. An audit takes Box, Discrete, "
        "MultiDiscrete and MultiBinary spaces, and Dicts and Tuples of them."
    )
