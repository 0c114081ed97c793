"""An untrained Nature CNN on an Atari game."""

import gymnasium as gym
import torch
from torch import nn

import rlxray

SEED = 2027


class NatureCnn(nn.Module):
    def __init__(self, actions):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(4, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten(), nn.Linear(3136, 512), nn.ReLU()),
        )
        self.actor, self.critic = nn.Linear(512, actions), nn.Linear(512, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.orthogonal_(layer.weight, 2**0.5)
                nn.init.zeros_(layer.bias)

    def forward(self, frames):
        features = self.body(frames / 255)
        return self.actor(features), self.critic(features)


def nature_agent(game):
    def make_env():
        env = gym.wrappers.AtariPreprocessing(gym.make(f"ALE/{game}-v5", frameskip=1))
        return gym.wrappers.FrameStackObservation(env, 4)

    wrap = rlxray.wrap  # Importing it registers the Atari games.
    torch.manual_seed(SEED)
    return wrap(NatureCnn(int(make_env().action_space.n)).eval(), make_env=make_env)
