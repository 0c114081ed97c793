"""The LSTM actor-critic of Mnih et al. (2016), with its workers stepped as one batch."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rlxray._internal.trees import Tree, stack, take
from rlxray.agents.agent import Agent
from rlxray.agents.memory import next_memory
from rlxray.agents.outputs import Outputs, interpret
from rlxray.training.advantages import advantages, explained_variance
from rlxray.training.cuda_graphs import Graphed
from rlxray.training.inputs import as_input
from rlxray.training.settings import A3cSettings
from rlxray.training.trainer import Trainer
from rlxray.training.updates import Loss
from rlxray.training.vector_env import StepResult


def train_a3c(trainer: Trainer, settings: A3cSettings) -> None:
    # A graph cannot fetch the first memory from the host.
    agent = replace(trainer.agent, memory=trainer.agent.as_memory(trainer.agent.memory))
    act, loss = Graphed(partial(_act, agent), trainer.device), partial(_loss, agent, settings)
    frames, memory = trainer.frames(), agent.fresh_memory(settings.n_envs)
    logits, value, returned = act(frames, memory)

    while trainer.should_continue():
        first_memory, seen, played = memory, [], []
        for _ in range(settings.rollout):
            actions = (logits.numpy(force=True) + trainer.rng.gumbel(size=logits.shape)).argmax(1)
            step = trainer.play(actions)
            seen.append(frames)
            played.append((actions, step))
            outputs = Outputs("logits", logits, value, memory=returned)
            frames, memory = trainer.frames(), _carried(agent, memory, outputs, actions, step)
            logits, value, returned = act(frames, memory)
        if trainer.learning:
            trainer.learn(loss, torch.cat(seen), *stack(played), first_memory, value)


def _act(agent: Agent, frames: Tensor, memory: Tree) -> tuple[Tensor, Tensor | None, Tree]:
    outputs = agent(as_input(frames), memory)
    return outputs.actor, outputs.value, outputs.memory


def _loss(
    agent: Agent,
    settings: A3cSettings,
    frames: Tensor,
    actions: Tensor,
    steps: StepResult,
    memory: Tree,
    last_value: Tensor,
) -> Loss:
    """`actions` and `steps` are (rollout, environments), and `frames` has a row for each."""
    network: Any = agent.module
    # The encoder has no memory, so it takes the whole rollout at once.
    count, answers = settings.n_envs, []
    for t, features in enumerate(network.encode(as_input(frames))[0].split(count)):
        returned = network.decide(features, memory)
        answers.append(interpret(network.outputs[: len(returned)], returned, count, None, None))
        memory = _carried(agent, memory, answers[-1], actions[t], take(steps, t))
    logits, values = (
        torch.stack([getattr(a, name) for a in answers]) for name in ("actor", "value")
    )
    rewards, terminal, over, idle = steps
    with torch.no_grad():
        next_values = torch.cat([values[1:], last_value[None]]) * ~terminal
        advantage = advantages(
            rewards, values, next_values, terminal | over, settings.gamma, settings.gae_lambda
        )
        returns = values + advantage

    weights, log_policy = ~idle / idle.numel(), logits.log_softmax(2)
    policy_loss = -(weights * advantage * log_policy.gather(2, actions[..., None])[..., 0]).sum()
    value_loss = (weights * (values - returns).square()).sum()
    entropy = -(weights * (log_policy.exp() * log_policy).sum(2)).sum()
    metrics = {
        "losses/policy_loss": policy_loss,
        "losses/value_loss": value_loss,
        "losses/entropy": entropy,
        "losses/explained_variance": explained_variance(values.detach(), returns),
    }
    loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy
    return Loss(loss, metrics)


def _carried(agent: Agent, memory: Tree, outputs: Outputs, actions: Any, step: StepResult) -> Tree:
    """The memory for the next frame. An environment that was just reset starts afresh."""
    return next_memory(agent, memory, outputs, actions, step.rewards, step.idle)
