"""Wrappers that make play match what a trainer did."""

from typing import Any

import gymnasium as gym
from gymnasium import spaces

from rlxray.envs.describing import emulator_frames
from rlxray.envs.making import Env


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
