"""A DQN in CleanRL's style. The lines marked `# rlxray` are all that recording takes.

python examples/record_dqn.py
rlxray report runs/my-dqn -o run.html
rlxray explain runs/my-dqn --agent examples/record_dqn.py:q_network
"""

import copy
import random
from collections import deque
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import rlxray  # rlxray


@dataclass
class Args:
    folder: str = "runs/my-dqn"
    seed: int = 0
    total_steps: int = 60_000
    learning_starts: int = 1000
    learning_rate: float = 1e-3
    gamma: float = 0.98
    batch_size: int = 128
    train_every: int = 4
    target_every: int = 250


def q_network():
    return nn.Sequential(
        nn.Linear(4, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 2)
    )


def train(args):
    random.seed(args.seed)
    torch.manual_seed(args.seed)
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"))
    network = q_network()
    target, memory = copy.deepcopy(network), deque(maxlen=20_000)
    optimiser = torch.optim.Adam(network.parameters(), args.learning_rate)
    recorder = rlxray.Recorder(args.folder, network, outputs="q", settings=args)  # rlxray
    env = recorder.watch(env)  # rlxray

    state, _ = env.reset(seed=args.seed)
    for step in range(args.total_steps):
        epsilon = max(0.05, 1 - step / (0.3 * args.total_steps))
        if random.random() < epsilon:
            action = random.randrange(2)
        else:
            action = int(network(torch.tensor(state)).argmax())
        reached, reward, terminated, truncated, _ = env.step(action)
        memory.append((state, action, np.float32(reward), reached, terminated))
        state = env.reset()[0] if terminated or truncated else reached

        if step >= args.learning_starts and step % args.train_every == 0:
            columns = zip(*random.sample(memory, args.batch_size), strict=True)
            states, actions, rewards, nexts, ends = (torch.tensor(np.array(c)) for c in columns)
            with torch.no_grad():
                goal = rewards + args.gamma * target(nexts).amax(1) * ~ends
            loss = nn.functional.mse_loss(network(states).gather(1, actions[:, None])[:, 0], goal)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            recorder.log(td_loss=loss, epsilon=epsilon, batch=states)  # rlxray
        if step % args.target_every == 0:
            target.load_state_dict(network.state_dict())
    recorder.close()  # rlxray
    return network


if __name__ == "__main__":
    train(Args())
