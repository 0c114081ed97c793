"""A small task for thousands of copies at once, in the two forms that robot learning uses.

`Reach` is written as Isaac Lab's environments are, and `ForRslRl` as its wrapper for rsl_rl is.
"""

import gymnasium as gym
import numpy as np
import torch
from tensordict import TensorDict


class Reach(gym.Env):
    """Push a point to a goal. The critic also sees the wind, which the actor does not."""

    max_episode_length = 40

    def __init__(self, num_envs=64, device="cpu"):
        self.num_envs, self.device, self.cfg = num_envs, torch.device(device), {}
        sizes = {"policy": 6, "critic": 8}
        self.single_observation_space = gym.spaces.Dict(
            {name: gym.spaces.Box(-np.inf, np.inf, (size,)) for name, size in sizes.items()}
        )
        self.single_action_space = gym.spaces.Box(-np.inf, np.inf, (2,))
        self.observation_space = gym.vector.utils.batch_space(
            self.single_observation_space, num_envs
        )
        self.action_space = gym.vector.utils.batch_space(self.single_action_space, num_envs)
        self.generator = torch.Generator(device).manual_seed(0)
        self.episode_length_buf = torch.zeros(num_envs, dtype=torch.long, device=device)
        self.state, self.sums = self._drawn(), torch.zeros(2, num_envs, device=device)

    def reset(self, *, seed=None, options=None):
        return self.observe(), {}

    def observe(self):
        return {"policy": self.state[:, :6].clone(), "critic": self.state.clone()}

    def step(self, actions):
        position, velocity, goal, wind = self.state.split(2, 1)
        velocity = 0.8 * velocity + 0.2 * actions.clamp(-1, 1) + 0.02 * wind
        position = position + 0.2 * velocity
        terms = torch.stack([1 - (goal - position).norm(dim=1), -0.01 * actions.square().sum(1)])
        self.episode_length_buf = self.episode_length_buf + 1
        left = position.abs().amax(1) > 1.2
        timed_out = (self.episode_length_buf >= self.max_episode_length) & ~left
        done, self.sums = left | timed_out, self.sums + terms
        means = (self.sums * done).sum(1) / done.sum().clamp_min(1) / self.max_episode_length
        log = {
            "Episode_Reward/near_goal": means[0],
            "Episode_Reward/effort": means[1],
            "Episode_Termination/out_of_bounds": left.sum(),
            "Episode_Termination/time_out": timed_out.sum(),
        }
        moved = torch.cat([position, velocity, goal, wind], 1)
        self.state = torch.where(done[:, None], self._drawn(), moved)
        self.sums, self.episode_length_buf = self.sums * ~done, self.episode_length_buf * ~done
        return self.observe(), terms.sum(0), left, timed_out, {"log": log}

    def _drawn(self):
        return 2 * torch.rand(self.num_envs, 8, generator=self.generator, device=self.device) - 1


class ForRslRl(Reach):
    num_actions = 2

    def get_observations(self):
        return TensorDict(self.observe(), [self.num_envs])

    def step(self, actions):
        _, rewards, terminated, truncated, extras = super().step(actions)
        observations = self.get_observations()
        extras |= {"time_outs": truncated, "final_obs": observations}
        return observations, rewards, (terminated | truncated).long(), extras
