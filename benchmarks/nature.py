"""An untrained Nature CNN or IMPALA network on an Atari game."""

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


class Residual(nn.Sequential):
    def __init__(self, width):
        convolutions = [nn.Conv2d(width, width, 3, padding=1) for _ in range(2)]
        super().__init__(nn.ReLU(), convolutions[0], nn.ReLU(), convolutions[1])

    def forward(self, maps):
        return maps + super().forward(maps)


class Impala(nn.Module):
    """The deep network of Espeholt et al. (2018), without its LSTM."""

    def __init__(self, actions):
        super().__init__()
        self.body = nn.Sequential()
        for inputs, width in ((4, 16), (16, 32), (32, 32)):
            self.body.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.MaxPool2d(3, 2, 1)])
            self.body.extend([Residual(width), Residual(width)])
        self.body.extend([nn.ReLU(), nn.Flatten(), nn.Linear(32 * 11 * 11, 256), nn.ReLU()])
        self.actor, self.critic = nn.Linear(256, actions), nn.Linear(256, 1)

    forward = NatureCnn.forward


def nature_agent(game, network=NatureCnn):
    def make_env():
        env = gym.wrappers.AtariPreprocessing(gym.make(f"ALE/{game}-v5", frameskip=1))
        return gym.wrappers.FrameStackObservation(env, 4)

    wrap = rlxray.wrap  # Importing it registers the Atari games.
    torch.manual_seed(SEED)
    return wrap(network(int(make_env().action_space.n)).eval(), make_env=make_env)
