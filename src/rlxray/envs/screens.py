"""The input of rlxray's own image networks: the last few rendered screens, grey and small."""

from typing import Any

import cv2
import gymnasium as gym
import numpy as np

from rlxray.envs.making import Env
from rlxray.errors import InputError
from rlxray.trees import Array


def grey_screen(env: Env, size: int) -> Array:
    if env.render_mode != "rgb_array":
        raise InputError(
            "This network sees rendered screens, but the environment draws none. "
            'Make it with render_mode="rgb_array".'
        )
    grey = cv2.cvtColor(np.ascontiguousarray(env.render()), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (size, size), interpolation=cv2.INTER_AREA)


class GreyScreens(gym.Wrapper[Any, Any, Any, Any]):
    """Repeats each action `repeat` times, and observes the last `stack` screens, oldest first."""

    def __init__(self, env: Env, size: int, stack: int, repeat: int) -> None:
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 255, (stack, size, size), np.uint8)
        self._screens = np.zeros((stack, size, size), np.uint8)
        self._size, self._repeat = size, repeat

    def reset(self, **options: Any) -> tuple[Array, dict[str, Any]]:
        _, info = self.env.reset(**options)
        self._screens = np.stack([grey_screen(self.env, self._size)] * len(self._screens))
        return self._screens, info

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._repeat):
            _, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        newest = grey_screen(self.env, self._size)
        self._screens = np.concatenate([self._screens[1:], newest[None]])
        return self._screens, total, terminated, truncated, info
