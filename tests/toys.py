"""Small environments and networks whose right answers are known."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from scipy.ndimage import gaussian_filter
from torch import nn
from torch.overrides import TorchFunctionMode

import rlxray

QUICK_RAINBOW = {
    "stack": 1,
    "n_envs": 8,
    "batch_size": 16,
    "learning_starts": 64,
    "exploration_steps": 200,
    "target_every": 100,
    "buffer_size": 2000,
    "total_steps": 600,
}


class Noise(gym.Env):
    """Random observations from any space. The reward is 1 a step, for `length` steps."""

    def __init__(self, observation_space, action_space, length=6):
        self.observation_space, self.action_space, self.length = (
            observation_space,
            action_space,
            length,
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1 << 30)))
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        return self.observation_space.sample(), 1.0, self.steps >= self.length, False, {}


class Masked(Noise):
    """Allows two of four actions at a time, and fails on any other."""

    def __init__(self):
        super().__init__(spaces.Box(-1, 1, (3,)), spaces.Discrete(4))

    def action_masks(self):
        return np.arange(4) % 2 == self.steps % 2

    def step(self, action):
        assert self.action_masks()[action]
        return super().step(action)


class Spot(gym.Env):
    """A 160 × 200 screen with one bright spot. The agent sees `crop` of it at 80 × 80."""

    render_mode = "rgb_array"
    observation_space = spaces.Box(0, 255, (1, 80, 80), np.uint8)
    action_space = spaces.Discrete(2)

    def __init__(self, crop):
        self.crop = crop or (0, 160, 0, 200)

    def place(self, step):
        """The spot's centre on the screen: over pixel (20 + 10 · step, 50) of the observation."""
        top, bottom, left, right = self.crop
        y, x = 20.5 + 10 * step, 50.5
        return top + y * (bottom - top) / 80, left + x * (right - left) / 80

    def render(self):
        y, x = np.mgrid[:160, :200] + 0.5
        row, column = self.place(self.steps)
        grey = 255 * np.exp(-((y - row) ** 2 + (x - column) ** 2) / 6)
        return np.repeat(grey[..., None], 3, axis=2).astype(np.uint8)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.view(), {}

    def step(self, action):
        self.steps += 1
        return self.view(), float(self.steps == 2), self.steps == 4, False, {}

    def view(self):
        import cv2

        top, bottom, left, right = self.crop
        seen = self.render()[top:bottom, left:right, 0]
        return cv2.resize(seen, (80, 80), interpolation=cv2.INTER_AREA)[None]


class Brightest(nn.Module):
    def forward(self, frames):
        energy = (frames / 255).square().sum((1, 2, 3))
        return torch.stack([energy, -energy], dim=1), energy


def spot_agent(crop=None, **options):
    return rlxray.wrap(Brightest(), make_env=lambda: Spot(crop), crop=crop, **options)


class Balancer(nn.Module):
    """A CartPole rule that keeps the pole up: push the way that it is falling."""

    def __init__(self, weights=(0.1, 0.5, 10.0, 2.0)):
        super().__init__()
        self.weights = nn.Parameter(torch.tensor(weights))

    def forward(self, state):
        lean = state @ self.weights
        return torch.stack([-lean, lean], dim=1), -lean.abs()


def balancer(**options):
    return rlxray.wrap(Balancer(), **{"make_env": "CartPole-v1", **options})


def plain_saliency(answer, frame, stride=5, sigma=5.0):
    """The definition, a mask at a time in float64. `answer` maps (C, H, W) to (logits, value)."""
    frame = frame.astype(float)
    blurred = np.stack([gaussian_filter(channel, 3) for channel in frame])
    y, x = np.mgrid[: frame.shape[1], : frame.shape[2]]
    clean, maps = answer(frame), []
    for i in range(0, frame.shape[1], stride):
        for j in range(0, frame.shape[2], stride):
            mask = np.exp(-((y - i) ** 2 + (x - j) ** 2) / (2 * sigma**2))
            mask[(abs(y - i) > 4 * sigma) | (abs(x - j) > 4 * sigma)] = 0
            moved = answer(frame + mask * (blurred - frame))
            maps.append(
                [float(((a - b) ** 2).sum()) / 2 for a, b in zip(moved, clean, strict=True)]
            )
    return np.array(maps).T.reshape(2, -(-frame.shape[1] // stride), -1)


def assert_maps_match(found, expected):
    peaks = expected.max(axis=(-2, -1), keepdims=True)
    assert (np.abs(found - expected) <= 1e-3 * peaks + 1e-10).all()


def linear(weights, outputs="logits", **options):
    """An agent whose outputs are `weights` times the state."""
    weights = torch.tensor(np.array(weights, np.float32))
    layer = nn.Linear(weights.shape[1], len(weights), bias=False)
    layer.weight.data = weights
    return rlxray.wrap(layer, outputs, **options)


class Catcher(nn.Module):
    """Plays Catch by rule: it moves the paddle's centre toward the ball's."""

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(2, 3)
        self.head.weight.data = torch.tensor([[0.0, 0], [-1, 1], [1, -1]])
        self.head.bias.data = torch.tensor([3.0, 0, 0])

    def forward(self, frames):
        white = (frames[..., 0] - 200).relu()
        columns = torch.stack([white[:, :81].sum(1), white[:, 81:].sum(1)], dim=1) + 1e-3
        return self.head(columns @ torch.arange(84.0) / columns.sum(2))


def catcher(**options):
    return rlxray.wrap(Catcher(), "logits", **{"make_env": "rlxray/Catch-v0", **options})


class Sides(gym.Env):
    """A square shows on the left or the right. After `delay` blank steps, naming its side pays."""

    observation_space = spaces.Box(0, 255, (42, 42, 1), np.uint8)
    action_space = spaces.Discrete(2, start=5)

    def __init__(self, delay=0):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.steps = int(self.np_random.integers(2)), 0
        view = np.zeros((42, 42, 1), np.uint8)
        view[18:24, 6 + 24 * self.side : 12 + 24 * self.side] = 255
        return view, {}

    def step(self, action):
        self.steps += 1
        over = self.steps > self.delay
        blank = np.zeros((42, 42, 1), np.uint8)
        return blank, float(over and action == 5 + self.side), over, False, {}


WAITS = {"numpy", "cpu", "item", "tolist", "nonzero", "__bool__", "__float__", "__int__"}


class Reads(TorchFunctionMode):
    """Counts the calls that would make the host wait for a GPU."""

    count = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.count += getattr(func, "__name__", "") in WAITS
        return func(*args, **(kwargs or {}))
