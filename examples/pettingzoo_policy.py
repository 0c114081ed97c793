"""Follow one agent of a PettingZoo environment, while a shared policy moves the others.

rlxray explain examples/pettingzoo_policy.py:make_agent
"""

import gymnasium as gym
import torch
from mpe2 import simple_spread_v4

import rlxray


class OneAgent(gym.Env):
    """A parallel environment as `name` sees it. `act` maps another's observation to its action."""

    def __init__(self, env, name, act):
        self.env, self.name, self.act = env, name, act
        self.observation_space = env.observation_space(name)
        self.action_space = env.action_space(name)
        self.render_mode = env.render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observations, infos = self.env.reset(seed=seed, options=options)
        return self.observations[self.name], infos[self.name]

    def step(self, action):
        actions = {name: self.act(self.observations[name]) for name in self.env.agents}
        results = self.env.step(actions | {self.name: action})
        self.observations = results[0]
        return tuple(by_agent[self.name] for by_agent in results)

    def render(self):
        return self.env.render() if self.render_mode else None

    def close(self):
        self.env.close()


def make_agent():
    # Your trained network goes here. This one heads for the first landmark, and brakes.
    network = torch.nn.Linear(18, 5, bias=False)
    network.weight.data.zero_()
    for action, (axis, sign) in enumerate([(0, -1), (0, 1), (1, -1), (1, 1)], start=1):
        network.weight.data[action, [axis, 4 + axis]] = sign * torch.tensor([-0.3, 1.0])

    @torch.no_grad()
    def act(observation):
        return int(network(torch.from_numpy(observation)).argmax())

    def make_env():
        return OneAgent(simple_spread_v4.parallel_env(render_mode="rgb_array"), "agent_0", act)

    return rlxray.wrap(network, "q", make_env=make_env)
