"""Catch: a task where it is known which pixels matter."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from rlxray._internal.trees import Array

SIZE, STEPS, SPEED = 84, 13, 6
BALL, PADDLE_WIDTH, PADDLE_HEIGHT = 4, 12, 3
PADDLE_TOP = SIZE - PADDLE_HEIGHT
DISTRACTORS, CROSS, CROSS_GREY = 3, 5, 160
_CROSS = np.logical_or.outer(np.arange(CROSS) == CROSS // 2, np.arange(CROSS) == CROSS // 2)


class Catch(gym.Env[Array, int]):
    """A white ball falls for 13 steps. The score is 1 if its centre lands on the paddle, else 0.

    Grey crosses bounce about and affect nothing. Every start lies at any pixel, so that no grid
    of cells is favoured.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 8}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(0, 255, (SIZE, SIZE, 1), np.uint8)
        self.action_space: Any = gym.spaces.Discrete(3)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        draw = self.np_random.integers
        self.ball_left, self.ball_top = int(draw(SIZE - BALL + 1)), int(draw(3))
        self.paddle_left = int(draw(SIZE - PADDLE_WIDTH + 1))
        self._cross_starts = draw(PADDLE_TOP - CROSS, size=(DISTRACTORS, 2)).tolist()
        speeds = draw(2, SPEED + 1, (DISTRACTORS, 2)) * (2 * draw(2, size=(DISTRACTORS, 2)) - 1)
        self._cross_speeds = speeds.tolist()
        self._steps = 0
        return self._observe(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        moved = self.paddle_left + SPEED * (0, -1, 1)[int(action)]
        self.paddle_left = min(max(moved, 0), SIZE - PADDLE_WIDTH)
        self.ball_top += SPEED
        self._steps += 1
        landed = self._steps >= STEPS
        caught = landed and 0 <= self.ball_left + BALL // 2 - self.paddle_left < PADDLE_WIDTH
        return self._observe(), float(caught), landed, False, {}

    def render(self) -> Any:
        return np.repeat(self._screen, 3, axis=2) if self.render_mode else None

    def object_masks(self) -> dict[str, Array]:
        """For `ball`, `paddle` and `distractors`: true at each pixel that shows it now."""
        ball, paddle = np.zeros((2, SIZE, SIZE), bool)
        ball[self._ball], paddle[self._paddle] = True, True
        return {"ball": ball, "paddle": paddle, "distractors": self._screen[..., 0] == CROSS_GREY}

    @property
    def _ball(self) -> tuple[slice, slice]:
        return np.s_[self.ball_top : self.ball_top + BALL, self.ball_left : self.ball_left + BALL]

    @property
    def _paddle(self) -> tuple[slice, slice]:
        return np.s_[PADDLE_TOP:, self.paddle_left : self.paddle_left + PADDLE_WIDTH]

    def _observe(self) -> Array:
        screen = np.zeros((SIZE, SIZE), np.uint8)
        for (top, left), (down, right) in zip(self._cross_starts, self._cross_speeds, strict=True):
            top = _bounced(top + down * self._steps, PADDLE_TOP - CROSS)
            left = _bounced(left + right * self._steps, SIZE - CROSS)
            screen[top : top + CROSS, left : left + CROSS][_CROSS] = CROSS_GREY
        screen[self._ball] = screen[self._paddle] = 255
        self._screen = screen[..., None]
        return self._screen.copy()


def _bounced(position: int, far: int) -> int:
    return far - abs(position % (2 * far) - far)
