"""Small tasks with planted mistakes, which the audit and the checks were tuned on.

At an episode's end, `quality` says how well the task was done, whatever the mistake.
"""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Task(gym.Env):
    """It holds the mistakes that any task can have. A task gives `begin`, `move` and `features`."""

    limit, quality = 100, 0.0

    def __init__(self, fault, features, actions):
        self.fault, self.action_space, self.buffer = fault, actions, np.zeros(features, np.float32)
        self.observation_space = spaces.Box(-np.inf, np.inf, (features,))
        if fault == "uint8-space":
            self.observation_space = spaces.Box(0, 255, (features,), np.uint8)
        if fault == "narrow-space":
            self.observation_space = spaces.Box(0, 0.2, (features,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.quality = 0, 0.0
        self.begin()
        return self.observe(), {}

    def step(self, action):
        self.time += 1
        terms, terminated, info = self.move(action)
        reward = sum(terms.values()) * (5000 if self.fault == "huge-reward" else 1)
        truncated = self.time >= self.limit and self.fault != "endless"
        if self.fault == "limit-terminates":
            terminated, truncated = terminated or truncated, False
        if self.fault == "nan-reward" and self.np_random.random() < 0.002:
            reward = np.nan
        if self.fault == "raises" and self.time == 17:
            raise IndexError("index 17 is out of bounds")
        return self.observe(), float(reward), bool(terminated), truncated, terms | info

    def observe(self):
        features = np.array(self.features(), np.float32)
        if self.fault == "reused-array":
            self.buffer[:] = features
            return self.buffer
        if self.fault == "huge-feature":
            features[0] *= 3000
        if self.fault == "noisy":
            features += self.np_random.normal(0, 0.02, len(features))
        return features / 255**2 if self.fault == "tiny-inputs" else features


class Drone(Task):
    """Fly to a goal without leaving the arena."""

    limit = 60

    def __init__(self, fault):
        self.reach = {"wide-actions": 100.0, "narrow-actions": 0.02}.get(fault, 1.0)
        super().__init__(fault, 7, spaces.Box(-self.reach, self.reach, (2,)))
        self.battery = 1.0

    def begin(self):
        self.position, self.goal = self.np_random.uniform(-0.6, 0.6, (2, 2))
        self.velocity = np.zeros(2)
        if self.fault != "battery-survives":
            self.battery = 1.0

    def move(self, action):
        thrust = np.clip(action / self.reach, -1, 1)
        energy = float(thrust @ thrust)
        if self.fault == "dead-rotor":
            thrust[1] = 0
        self.battery = max(0.0, self.battery - 0.004 * energy)
        before = np.linalg.norm(self.goal - self.position)
        self.velocity = 0.7 * self.velocity + 0.04 * thrust * (self.battery > 0)
        self.position = self.position + self.velocity
        distance = np.linalg.norm(self.goal - self.position)
        arrived, crashed = bool(distance < 0.1), bool(np.abs(self.position).max() > 1)
        self.quality = float(arrived)
        terms = {
            "progress": 2 * (before - distance),
            "energy": -(2 if self.fault == "costly-energy" else 0.005) * energy,
            "time": -1.0 if self.fault == "step-penalty" else -0.002,
            "ending": 2.0 * arrived - 1.0 * crashed,
        }
        if self.fault == "speed-bonus":
            terms["speed_bonus"] = 8 * float(np.linalg.norm(self.velocity))
        return terms, arrived or crashed, {"is_success": arrived, "crashed": crashed}

    def features(self):
        towards = np.zeros(2) if self.fault == "hidden-goal" else self.goal - self.position
        return [*self.position, *(8 * self.velocity), *towards, self.battery]


class Shop(Task):
    """Order stock, which arrives a day later, against a demand that follows the week."""

    limit = 56

    def __init__(self, fault):
        super().__init__(fault, 4, spaces.Discrete(5))
        self.stock = 4

    def begin(self):
        self.ordered, self.day = 0, int(self.np_random.integers(7))
        if self.fault != "stock-survives":
            self.stock = 4

    def move(self, action):
        action = 0 if self.fault == "ignored-order" and action == 2 else int(action)
        self.day = (self.day + 1) % 7
        self.stock, self.ordered = min(self.stock + self.ordered, 30), 2 * action
        sold = min(self.stock, self.np_random.poisson(6 if self.day > 4 else 2))
        self.stock -= sold
        self.quality += 0.3 * sold - 0.1 * self.ordered - 0.02 * self.stock
        terms = {
            "reward_sales": 0.3 * sold,
            "reward_orders": -(3 if self.fault == "costly-orders" else 0.1) * self.ordered,
            "reward_holding": -0.02 * self.stock,
        }
        return terms, False, {}

    def features(self):
        stock = 0 if self.fault == "hidden-stock" else self.stock / 10
        angle = 2 * np.pi * self.day / 7
        return [stock, self.ordered / 8, np.cos(angle), np.sin(angle)]


class Grid(Task):
    """Walk to a goal. The border is lava."""

    limit, moves = 40, ((0, 1), (0, -1), (1, 0), (-1, 0))

    def __init__(self, fault):
        super().__init__(fault, 4, spaces.Discrete(5))

    def begin(self):
        cells = self.np_random.choice(49, 2, replace=False)
        self.cell, self.goal = (np.array(divmod(cell, 7)) for cell in cells)

    def move(self, action):
        before = np.abs(self.goal - self.cell).sum()
        if action < (3 if self.fault == "missing-move" else 4):
            self.cell = self.cell + self.moves[action]
        distance = np.abs(self.goal - self.cell).sum()
        arrived, burnt = bool(distance == 0), bool(self.cell.min() < 0 or self.cell.max() > 6)
        self.quality = float(arrived)
        terms = {
            "shaping": 0.1 * (before - distance),
            "step_cost": -1.5 if self.fault == "step-penalty" else -0.01,
            "final": 1.0 * arrived - 1.0 * burnt,
        }
        reason = "goal" if arrived else "lava" if burnt else "none"
        return terms, arrived or burnt, {"is_success": arrived, "reason": reason}

    def features(self):
        towards = np.zeros(2) if self.fault == "hidden-goal" else self.goal - self.cell
        return [*(self.cell / 3 - 1), *(towards / 3)]


class Market(Task):
    """Hold a position in a price that returns to its mean."""

    def __init__(self, fault):
        self.most = 1000.0 if fault == "wide-actions" else 1.0
        super().__init__(fault, 2, spaces.Box(-self.most, self.most, (1,)))
        self.position = 0.0

    def begin(self):
        self.price = self.np_random.normal()
        if self.fault != "position-survives":
            self.position = 0.0

    def move(self, action):
        position = float(np.clip(action[0] / self.most, -1, 1))
        traded, self.position = abs(position - self.position), position
        change = -0.3 * self.price + 0.5 * self.np_random.normal()
        self.price += change
        self.quality += position * change - 0.02 * traded
        fee = (5 if self.fault == "costly-trades" else 0.02) * traded
        return {"pnl": position * change, "fees": -fee}, False, {}

    def features(self):
        return [self.price + 5000 * (self.fault == "raw-price"), self.position]


class PixelGrid(gym.ObservationWrapper):
    """The grid as a picture."""

    def __init__(self, fault):
        super().__init__(Grid(None))
        self.divisor = {"divided-twice": 255**2, "float-pixels": 1}.get(fault)
        self.observation_space = (
            spaces.Box(0, 255 / self.divisor, (36, 36, 3))
            if self.divisor
            else spaces.Box(0, 255, (36, 36, 3), np.uint8)
        )

    def observation(self, _):
        picture = np.zeros((9, 9, 3), np.uint8)
        picture[(*(self.unwrapped.cell + 1), 0)] = picture[(*(self.unwrapped.goal + 1), 1)] = 255
        picture = picture.repeat(4, 0).repeat(4, 1)
        return picture / np.float32(self.divisor) if self.divisor else picture


_SCALES = dict.fromkeys(("huge-feature", "tiny-inputs"), "bad-scale")
_TASKS = {"drone": Drone, "shop": Shop, "grid": Grid, "market": Market, "pixels": PixelGrid}
VARIANTS = {
    "drone": {
        "healthy": None,
        "noisy": None,
        "hidden-goal": "hidden-state",
        "step-penalty": "quitting-pays",
        "costly-energy": "dominant-term",
        "battery-survives": "reset-leak",
        "wide-actions": "action-scale",
        "narrow-actions": "action-scale",
        "dead-rotor": "dead-action",
        "uint8-space": "space-mismatch",
        "reused-array": "shared-observation",
        "nan-reward": "non-finite",
        "raises": "env-raises",
        "speed-bonus": "misleading-reward",
        **_SCALES,
    },
    "shop": {
        "healthy": None,
        "noisy": None,
        "hidden-stock": "hidden-state",
        "costly-orders": "dominant-term",
        "stock-survives": "reset-leak",
        "ignored-order": "dead-action",
        "narrow-space": "space-mismatch",
        "huge-reward": "bad-scale",
        "limit-terminates": "timeout-as-terminal",
        "endless": "never-ends",
        **_SCALES,
    },
    "grid": {
        "healthy": None,
        "noisy": None,
        "hidden-goal": "hidden-state",
        "step-penalty": "quitting-pays",
        "missing-move": "dead-action",
        "uint8-space": "space-mismatch",
        "huge-reward": "bad-scale",
        "limit-terminates": "timeout-as-terminal",
        **_SCALES,
    },
    "market": {
        "healthy": None,
        "noisy": None,
        "costly-trades": "dominant-term",
        "position-survives": "reset-leak",
        "wide-actions": "action-scale",
        "raw-price": "bad-scale",
        "reused-array": "shared-observation",
        "limit-terminates": "timeout-as-terminal",
        "endless": "never-ends",
    },
    "pixels": {"healthy": None, "divided-twice": "bad-scale", "float-pixels": "bad-scale"},
}


def make(task, variant="healthy"):
    return _TASKS[task](variant)
