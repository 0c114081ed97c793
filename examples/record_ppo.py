"""A continuous PPO in CleanRL's style. The lines marked `# rlxray` are all that recording takes.

python examples/record_ppo.py
rlxray report runs/my-ppo -o run.html
rlxray explain runs/my-ppo --agent examples/record_ppo.py:Agent
"""

from dataclasses import dataclass

import gymnasium as gym
import torch
from torch import nn

import rlxray  # rlxray


@dataclass
class Args:
    folder: str = "runs/my-ppo"
    seed: int = 0
    total_steps: int = 150_000
    num_envs: int = 8
    num_steps: int = 200
    learning_rate: float = 1e-3
    gamma: float = 0.9
    gae_lambda: float = 0.95


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor, self.critic = (
            nn.Sequential(
                nn.Linear(3, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 1)
            )
            for _ in range(2)
        )
        self.log_std = nn.Parameter(torch.zeros(1))

    def forward(self, states):
        return torch.distributions.Normal(self.actor(states), self.log_std.exp()), self.critic(
            states
        )[:, 0]


def train(args):
    torch.manual_seed(args.seed)
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("Pendulum-v1", args.num_envs))
    envs = gym.wrappers.vector.TransformReward(envs, lambda reward: reward / 10)
    agent = Agent()
    optimiser = torch.optim.Adam(agent.parameters(), args.learning_rate)
    recorder = rlxray.Recorder(
        args.folder, agent, ("distribution", "value"), settings=args
    )  # rlxray
    envs = recorder.watch(envs)  # rlxray

    state = torch.tensor(envs.reset(seed=args.seed)[0])
    was_over = torch.zeros(args.num_envs, dtype=torch.bool)
    for _ in range(args.total_steps // (args.num_envs * args.num_steps)):
        steps = []
        with torch.no_grad():
            for _ in range(args.num_steps):
                policy, value = agent(state)
                action = policy.sample()
                reached, reward, _, truncated, _ = map(_tensor, envs.step(action.numpy()))
                steps.append(
                    (state, action, policy.log_prob(action)[:, 0], value, reward.float(), was_over)
                )
                state, was_over = reached, truncated
            states, actions, log_probs, values, rewards, resets = map(
                torch.stack, zip(*steps, strict=True)
            )
            following, advantage, advantages = agent(state)[1], 0, torch.zeros_like(values)
            for t in reversed(range(args.num_steps)):
                error = rewards[t] + args.gamma * following - values[t]
                advantage = advantages[t] = (
                    error + args.gamma * args.gae_lambda * advantage
                ) * ~resets[t]
                following = values[t]

        # Gymnasium spends a step on each reset. Such steps are not experience.
        states, actions, log_probs, values, advantages = (
            column[~resets] for column in (states, actions, log_probs, values, advantages)
        )
        returns, gains = values + advantages, (advantages - advantages.mean()) / advantages.std()
        for _ in range(10):
            for rows in torch.randperm(len(states)).chunk(8):
                policy, value = agent(states[rows])
                log_ratio = policy.log_prob(actions[rows])[:, 0] - log_probs[rows]
                ratio = log_ratio.exp()
                gain = torch.min(ratio * gains[rows], ratio.clamp(0.8, 1.2) * gains[rows]).mean()
                value_loss = (value - returns[rows]).square().mean()
                optimiser.zero_grad()
                (0.5 * value_loss - gain).backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimiser.step()
        scalars = {
            "value_loss": value_loss,
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "explained_variance": 1 - advantages.var() / returns.var(),
        }
        recorder.log(scalars, batch=states)  # rlxray
    recorder.close()  # rlxray
    return agent


def _tensor(part):
    return part if isinstance(part, dict) else torch.tensor(part)


if __name__ == "__main__":
    train(Args())
