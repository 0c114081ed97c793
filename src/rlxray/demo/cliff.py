"""An environment with two mistakes, for the demo's audit."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlxray._internal.trees import Array


class CliffRover(gym.Env[Array, Any]):
    """It drives from a cliff to a flag. Time costs, a fall does not, and wear never resets."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Discrete(3)
    wear = 0.0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, Any]:
        super().reset(seed=seed)
        self.position, self.steps = self.np_random.uniform(-0.7, -0.5), 0
        return self._observation(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self.position += 0.05 * (1 - self.wear) * (action - 1)
        self.wear, self.steps = min(0.2, self.wear + 1e-5), self.steps + 1
        fell, arrived = self.position < -0.9, self.position > 0.9
        info = {"is_success": arrived, "fell": fell}
        return self._observation(), -1.0 + 5 * arrived, fell or arrived, self.steps >= 80, info

    def _observation(self) -> Array:
        return np.array([self.position, self.wear], np.float32)
