"""The parts of an observation that can hold a NaN, packed as bytes: the cheapest copy there is."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray._internal.trees import Array, Tree, named_leaves
from rlxray.envs.spaces import space_parts


class FloatParts:
    def __init__(self, space: gym.Space[Any]) -> None:
        self._parts = {
            name: part
            for name, part in space_parts(space).items()
            if isinstance(part, gym.spaces.Box) and part.low.dtype.kind == "f"
        }
        self.whole = "" in self._parts
        """The observation is one array, so if it has `dtype`, its own bytes will do."""
        self.dtype = np.result_type(np.float32, *(part.low.dtype for part in self._parts.values()))
        self.width = sum(part.low.size for part in self._parts.values())

    def pack(self, observations: Tree) -> bytes:
        if not self._parts:
            return b""
        leaves = named_leaves(observations)
        rows = [leaves[name].reshape(-1, part.low.size) for name, part in self._parts.items()]
        return np.hstack(rows, dtype=self.dtype, casting="unsafe").tobytes()

    def unpack(self, steps: Sequence[bytes], envs: int) -> dict[str, Array]:
        """Each part as (steps, environments, ...)."""
        rows = np.frombuffer(b"".join(steps), self.dtype).reshape(len(steps), envs, self.width)
        found, first = {}, 0
        for name, part in self._parts.items():
            numbers = rows[..., first : first + part.low.size]
            found[name] = numbers.reshape(len(steps), envs, *part.shape)
            first += part.low.size
        return found
