"""The parts of a space, and the spaces that a policy's own shapes imply."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray._internal.trees import Tree, map_leaves, named_leaves


def space_parts(space: gym.Space[Any]) -> dict[str, gym.Space[Any]]:
    """Under the names that `trees.named_leaves` gives."""
    return named_leaves(unpacked(space))


def unpacked(space: gym.Space[Any]) -> Tree:
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        return map_leaves(unpacked, space.spaces)
    return space


def spaces_of_policy(
    shapes: Mapping[str, Sequence[int]], continuous: bool, sizes: Sequence[int]
) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """For a file that has no bounds. `sizes` are of the action, or of each of its choices."""
    parts = {name: gym.spaces.Box(-np.inf, np.inf, tuple(shape)) for name, shape in shapes.items()}
    observations = parts[""] if "" in parts else gym.spaces.Dict(list(parts.items()))
    if continuous:
        return observations, gym.spaces.Box(-np.inf, np.inf, tuple(sizes))
    if len(sizes) > 1:
        return observations, gym.spaces.MultiDiscrete(list(sizes))
    return observations, gym.spaces.Discrete(sizes[0])
