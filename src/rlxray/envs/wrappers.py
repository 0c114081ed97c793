"""Discrete actions as SB3 sends them: from 0."""

from typing import Any

import gymnasium as gym
from gymnasium import spaces

from rlxray.envs.make import Env


def zero_based(space: gym.Space[Any]) -> gym.Space[Any]:
    """SB3 sends 0 to n − 1, whatever `start` the action space declares."""
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec, space.dtype)
    return spaces.Discrete(space.n) if isinstance(space, spaces.Discrete) else space


class ZeroBasedActions(gym.Wrapper[Any, Any, Any, Any]):
    """Declares the actions that SB3 sends, and passes them on unchanged."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.action_space = zero_based(env.action_space)
