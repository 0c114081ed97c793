"""The parts of an observation that can hold a NaN, packed as bytes: the cheapest copy there is."""

from collections.abc import Sequence
from math import prod
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray._internal.trees import Array, Tree, named_leaves, split
from rlxray.envs.spaces import space_parts

MOST_NUMBERS = 1 << 15
"""Of a larger part, only an even sample is looked at."""


class FloatParts:
    def __init__(self, space: gym.Space[Any]) -> None:
        self._parts = {
            name: part
            for name, part in space_parts(space).items()
            if isinstance(part, gym.spaces.Box) and part.low.dtype.kind == "f"
        }
        self._strides = {
            name: part.low.size // MOST_NUMBERS | 1 for name, part in self._parts.items()
        }
        self.whole = self._strides == {"": 1}
        """The observation is one array, so if it has `dtype`, its own bytes will do."""
        self.dtype = np.result_type(np.float32, *(part.low.dtype for part in self._parts.values()))
        self._shapes = {
            name: part.shape
            if self._strides[name] == 1
            else (-(-part.low.size // self._strides[name]),)
            for name, part in self._parts.items()
        }
        self.width = sum(map(prod, self._shapes.values()))

    def pack(self, observations: Tree) -> bytes:
        if not self._parts:
            return b""
        leaves = named_leaves(observations)
        rows = [
            leaves[name].reshape(-1, part.low.size)[:, :: self._strides[name]]
            for name, part in self._parts.items()
        ]
        return np.hstack(rows, dtype=self.dtype, casting="unsafe").tobytes()

    def unpack(self, steps: Sequence[bytes], envs: int) -> dict[str, Array]:
        """Each part as (steps, environments, ...)."""
        rows = np.frombuffer(b"".join(steps), self.dtype).reshape(len(steps), envs, self.width)
        return split(rows, self._shapes)

    def is_sampled(self, name: str) -> bool:
        return self._strides[name] > 1
