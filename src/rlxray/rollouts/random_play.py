"""Random play, which tells how much of a return an agent has earned."""

from typing import Any

import torch
from gymnasium import spaces
from torch import nn

from rlxray._internal.trees import batch_size
from rlxray.agents.agent import Agent
from rlxray.agents.memory import takes_action_mask
from rlxray.rollouts.evaluate import evaluate

EPISODES, MOST_STEPS = 10, 4000


def random_return(agent: Agent, seed: int, max_steps: int) -> float:
    return evaluate(random_agent(agent), EPISODES, seed, max_steps=min(max_steps, MOST_STEPS)).mean


def random_agent(agent: Agent) -> Agent:
    """Uniform over the allowed actions, in the agent's environment."""
    space = agent.spaces[1]
    assert space is not None
    width = spaces.flatdim(space)
    masked = takes_action_mask(agent.memory)

    def indifferent(module: nn.Module, observations: Any, *memory: Any) -> torch.Tensor:
        return torch.zeros(batch_size(observations), width)

    return Agent(
        nn.Identity(),
        ("mean" if isinstance(space, spaces.Box) else "logits",),
        "random",
        memory={"action_mask": agent.memory["action_mask"]} if masked else None,
        forward=indifferent,
        make_env=agent.make_env,
        play="epsilon-greedy",
        epsilon=1.0,
    )
