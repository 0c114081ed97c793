"""What SB3 does around a vector of environments, for a single one."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.stacked_observations import StackedObservations

from rlxray.agents.normalising import Statistics
from rlxray.agents.sb3.views import parts_of_space
from rlxray.envs.describing import emulator_frames
from rlxray.envs.making import Env


class FrameStack(gym.Wrapper[Any, Any, Any, Any]):
    """VecFrameStack for one environment, in the environment's units."""

    def __init__(self, env: Env, count: int, statistics: Mapping[str, Statistics]) -> None:
        super().__init__(env)
        self._axes, self._blank = {}, {}
        stacked: dict[str, Any] = {}
        for key, space in parts_of_space(env.observation_space).items():
            axis = self._axes[key] = StackedObservations.compute_stacking(count, space)[3]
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


class RewardMeter(gym.Wrapper[Any, Any, Any, Any]):
    """Counts the game's own points, below the wrappers that clip them or drop them in a reset."""

    points, over = 0.0, True

    def reset(self, **options: Any) -> Any:
        self.points, self.over = 0.0, False
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.points += float(result[1])
        self.over = result[2] or result[3]
        return result


class WholeGames(gym.Wrapper[Any, Any, Any, Any]):
    """Restarts after a lost life as training did, pressing FIRE, but scores whole games."""

    plays_all_lives = True

    def __init__(self, env: Env, meter: RewardMeter) -> None:
        super().__init__(env)
        self._meter, self._paid = meter, 0.0

    def reset(self, **options: Any) -> Any:
        # Otherwise a reset in mid-game would only move on to the next life.
        self.env.set_wrapper_attr("was_real_done", True)
        self._paid = 0.0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, _, terminated, truncated, info = self.env.step(action)
        points = self._meter.points
        if terminated and not self._meter.over:
            frame = emulator_frames(self)
            observation, _ = self.env.reset()
            # The game can end during the restart, which then begins a new one.
            terminated = emulator_frames(self) < frame
        reward, self._paid = points - self._paid, points
        return observation, reward, terminated, truncated, info
