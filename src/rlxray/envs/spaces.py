"""The parts of an observation space, under the names that `trees.named_leaves` gives."""

from typing import Any

import gymnasium as gym

from rlxray._internal.trees import Tree, map_leaves, named_leaves


def space_parts(space: gym.Space[Any]) -> dict[str, gym.Space[Any]]:
    return named_leaves(unpacked(space))


def unpacked(space: gym.Space[Any]) -> Tree:
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        return map_leaves(unpacked, space.spaces)
    return space
