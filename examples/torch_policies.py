"""Networks in the style of CleanRL's scripts, each described to rlxray in a few lines.

    rlxray explain examples/torch_policies.py:ppo

The weights here are untrained. Load yours into the network before wrapping it.
"""

import torch
from torch import nn

import rlxray


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, outputs))


class PpoNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor, self.critic = mlp(4, 2), mlp(4, 1)

    def get_action_and_value(self, x):
        return torch.distributions.Categorical(logits=self.actor(x)).sample(), self.critic(x)


class C51Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("atoms", torch.linspace(-100, 100, 51))
        self.network = mlp(4, 2 * 51)

    def get_action(self, x):
        masses = self.network(x).view(len(x), 2, 51).softmax(2)
        return (masses * self.atoms).sum(2).argmax(1)


class SacActor(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = mlp(3, 2)

    def forward(self, x):
        return self.body(x).chunk(2, dim=1)

    def get_action(self, x):
        return 2 * self(x)[0].tanh()


class GaussianPolicy(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean, self.log_std = mlp(3, 1), nn.Parameter(torch.zeros(1))

    def forward(self, x):
        return torch.distributions.Normal(self.mean(x), self.log_std.exp())


def ppo():
    def forward(net, x):
        return net.actor(x), net.critic(x)

    return rlxray.wrap(PpoNetwork(), ("logits", "value"), forward=forward, make_env="CartPole-v1")


def dqn():
    return rlxray.wrap(mlp(4, 2), "q", make_env="CartPole-v1")


def c51():
    def forward(net, x):
        return net.network(x).view(len(x), -1, len(net.atoms)).softmax(2) @ net.atoms

    return rlxray.wrap(C51Network(), "q", forward=forward, make_env="CartPole-v1")


def sac():
    return rlxray.wrap(SacActor(), ("mean", "log_std"), squash=True, make_env="Pendulum-v1")


def distribution():
    return rlxray.wrap(GaussianPolicy(), "distribution", make_env="Pendulum-v1")
