"""Stacking the last few frames, oldest first: for one environment, a vector, or a buffer."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlxray._internal.trees import Array, lone_or_by_name
from rlxray.envs.make import Env
from rlxray.envs.spaces import space_parts


class FrameBuffer:
    """The last `depth` frames, joined along `axis`. Each call returns a new array."""

    def __init__(self, depth: int, axis: int, blank: Array | None = None) -> None:
        """`blank` fills an episode's first stack. Without it, the first frame is repeated."""
        self._depth, self._axis, self._blank = depth, axis, blank

    def reset(self, frame: Array) -> Array:
        padding = frame if self._blank is None else self._blank
        self._stack = np.concatenate([padding] * (self._depth - 1) + [frame], self._axis)
        return self._stack

    def push(self, frame: Array, restarted: Array | None = None) -> Array:
        """In a batch, the rows that are `restarted` begin again by repeating their frame."""
        kept = np.split(self._stack, [frame.shape[self._axis]], self._axis)[1]
        self._stack = np.concatenate([kept, frame], self._axis)
        if restarted is not None and restarted.any():
            self._stack[restarted] = np.concatenate([frame[restarted]] * self._depth, self._axis)
        return self._stack


class FrameStack(gym.Wrapper[Any, Any, Any, Any]):
    """Stacks each part of the observation along its axis in `axes`. A lone array is under ""."""

    def __init__(
        self, env: Env, depth: int, axes: Mapping[str, int], blanks: Mapping[str, Array]
    ) -> None:
        super().__init__(env)
        self._buffers = {key: FrameBuffer(depth, axes[key], blanks.get(key)) for key in axes}
        parts: dict[str, Any] = space_parts(env.observation_space)
        for key, part in parts.items():
            low, high = (np.concatenate([b] * depth, axes[key]) for b in (part.low, part.high))
            parts[key] = spaces.Box(low, high, dtype=part.dtype)
        self.observation_space = parts[""] if "" in parts else spaces.Dict(parts)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        return self._stacked(FrameBuffer.reset, observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self._stacked(FrameBuffer.push, observation), *rest

    def _stacked(self, add: Callable[[FrameBuffer, Array], Array], observation: Any) -> Any:
        return lone_or_by_name(
            {
                key: add(buffer, np.asarray(observation[key] if key else observation))
                for key, buffer in self._buffers.items()
            }
        )


def stack_offsets(ages: Array, depth: int) -> Array:
    """(rows, depth): how many steps back each frame of a stack lies, `ages` into an episode."""
    return np.minimum(np.arange(depth)[::-1], ages[:, None])
