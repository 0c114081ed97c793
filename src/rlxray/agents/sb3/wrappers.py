"""What SB3 does around a vector of environments, for a single one."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.stacked_observations import StackedObservations

from rlxray.agents.normalising import Statistics
from rlxray.agents.sb3.views import parts_of_space
from rlxray.envs.making import Env


class FrameStack(gym.Wrapper[Any, Any, Any, Any]):
    """VecFrameStack for one environment, in the environment's units."""

    def __init__(
        self, env: Env, count: int, statistics: Mapping[str, Statistics], order: str | None
    ) -> None:
        super().__init__(env)
        self._axes, self._blank = {}, {}
        stacked: dict[str, Any] = {}
        for key, space in parts_of_space(env.observation_space).items():
            axis = self._axes[key] = StackedObservations.compute_stacking(count, space, order)[3]
            low, high = (np.concatenate([bound] * count, axis) for bound in (space.low, space.high))
            stacked[key] = spaces.Box(low, high, dtype=space.dtype)
            # An empty slot is zero. If frames are normalised first, that is the mean in our units.
            inside = key in statistics and statistics[key].mean.shape == space.shape
            blank = statistics[key].mean if inside else np.zeros(space.shape, space.dtype)
            self._blank[key] = [blank] * count
        self.observation_space = stacked[""] if "" in stacked else spaces.Dict(stacked)
        self._frames = self._blank

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._frames = self._blank
        return self._push(observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self._push(observation), *rest

    def _push(self, observation: Any) -> Any:
        self._frames = {
            key: [*frames[1:], np.array(observation[key] if key else observation)]
            for key, frames in self._frames.items()
        }
        joined = {key: np.concatenate(f, self._axes[key]) for key, f in self._frames.items()}
        return joined.get("", joined)
