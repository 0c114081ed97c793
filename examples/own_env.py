"""An environment with a mistake that an audit finds: its battery survives `reset`.

rlxray audit examples/own_env.py:Drone
"""

import gymnasium as gym
import numpy as np


class Drone(gym.Env):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (3,))
    action_space = gym.spaces.Box(-1, 1, (2,))

    def __init__(self):
        self.battery = 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.offset, self.steps = self.np_random.uniform(-1, 1, 2), 0
        return self.observe(), {}

    def step(self, action):
        before, effort = np.linalg.norm(self.offset), float(action @ action)
        self.battery = max(0.0, self.battery - 0.005 * effort)
        self.offset, self.steps = self.offset + 0.1 * self.battery * action, self.steps + 1
        distance = np.linalg.norm(self.offset)
        terms = {"reward_progress": before - distance, "reward_energy": -0.005 * effort}
        arrived = bool(distance < 0.1)
        info = terms | {"is_success": arrived}
        return self.observe(), sum(terms.values()), arrived, self.steps >= 50, info

    def observe(self):
        return np.array([*self.offset, self.battery], np.float32)
