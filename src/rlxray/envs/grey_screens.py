"""The input of rlxray's own image networks: the last few screens, grey and small."""

from typing import Any

import cv2
import gymnasium as gym
import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.image_layout import image_layout
from rlxray._internal.trees import Array
from rlxray.envs.frame_stack import FrameBuffer
from rlxray.envs.make import Env


def rendered(env: Env) -> Array:
    if env.render_mode != "rgb_array":
        raise InputError(
            "This network sees rendered screens, but the environment draws none. "
            'Make it with render_mode="rgb_array".'
        )
    return np.ascontiguousarray(env.render())


def grey_screen(screen: Array, size: int) -> Array:
    return _shrunk(cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY), size)


def _shrunk(grey: Array, size: int) -> Array:
    return cv2.resize(grey, (size, size), interpolation=cv2.INTER_AREA)


def observes_image(env: Env) -> bool:
    space = env.observation_space
    return isinstance(space, gym.spaces.Box) and image_layout(space.shape) is not None


class GreyScreens(gym.Wrapper[Any, Any, Any, Any]):
    """Repeats each action `repeat` times, and observes the last `stack` screens, oldest first."""

    def __init__(self, env: Env, size: int, stack: int, repeat: int) -> None:
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 255, (stack, size, size), np.uint8)
        self._screens = FrameBuffer(stack, axis=0)
        self._size, self._repeat = size, repeat

    def reset(self, **options: Any) -> tuple[Array, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        return self._screens.reset(self._screen(observation)[None]), info

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._repeat):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        screens = self._screens.push(self._screen(observation)[None])
        return screens, total, terminated, truncated, info

    def _screen(self, observation: Any) -> Array:
        return grey_screen(rendered(self.env), self._size)


class GreyObservations(GreyScreens):
    """The same of the environment's own images, with their bounds stretched to 0 and 255."""

    def __init__(self, env: Env, size: int, stack: int, repeat: int) -> None:
        super().__init__(env, size, stack, repeat)
        space: Any = env.observation_space
        layout = image_layout(space.shape) if observes_image(env) else None
        if layout is None or not space.is_bounded():
            raise InputError(f"This network needs images with bounds, not {space}.")
        self._layout, self._low = layout, float(space.low.min())
        self._gain = 255 / (float(space.high.max()) - self._low)

    def _screen(self, observation: Any) -> Array:
        frame = self._layout.newest(np.asarray(observation))[0]
        grey = frame[..., 0] if frame.shape[2] == 1 else frame.mean(2)
        if grey.dtype != np.uint8 or (self._low, self._gain) != (0, 1):
            grey = ((grey - self._low) * self._gain).round().clip(0, 255).astype(np.uint8)
        return _shrunk(grey, self._size)


def atari_screens(env: Env, size: int, stack: int, repeat: int) -> Env:
    """One game, seen as `AtariVectorEnv` shows it in training."""
    atari: Any = env.unwrapped
    options = {**atari.spec.kwargs, "frameskip": 1, "obs_type": "grayscale"}
    if options != atari.spec.kwargs:
        env.close()
        env = gym.make(atari.spec.id, **options, disable_env_checker=True)
    pooled = gym.wrappers.AtariPreprocessing(env, frame_skip=repeat, screen_size=size)
    return GreyObservations(pooled, size, stack, repeat=1)


PREPROCESSING = {
    "grey-screens": GreyScreens,
    "grey-observations": GreyObservations,
    "atari": atari_screens,
}
