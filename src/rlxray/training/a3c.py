"""The LSTM actor-critic of Mnih et al. (2016), with its workers stepped as one batch."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.trees import Array, Tree
from rlxray.agents.agent import Agent
from rlxray.agents.memory import next_memory
from rlxray.agents.outputs import Outputs, interpret
from rlxray.training.advantages import advantages, explained_variance
from rlxray.training.settings import A3cSettings
from rlxray.training.trainer import Trainer
from rlxray.training.updates import Loss
from rlxray.training.vector_env import StepResult


@dataclass(frozen=True)
class _Transition:
    frames: Array
    actions: Array
    step: StepResult


def train_a3c(trainer: Trainer, settings: A3cSettings) -> None:
    agent, envs = trainer.agent, trainer.envs
    memory = agent.fresh_memory(settings.n_envs)
    outputs = agent(trainer.as_input(envs.frames), memory)

    while trainer.should_continue():
        first_memory, transitions = memory, []
        for _ in range(settings.rollout):
            noise = trainer.rng.gumbel(size=outputs.actor.shape)
            actions = (outputs.actor.numpy(force=True) + noise).argmax(1)
            transitions.append(_Transition(envs.frames, actions, trainer.play(actions)))
            memory = _carried(agent, memory, outputs, transitions[-1])
            outputs = agent(trainer.as_input(envs.frames), memory)
        assert outputs.value is not None
        frames = np.concatenate([transition.frames for transition in transitions])
        loss = partial(_loss, trainer, settings, frames, transitions, first_memory, outputs.value)
        if trainer.learning:
            trainer.learn(loss, frames)


def _loss(
    trainer: Trainer,
    settings: A3cSettings,
    frames: Array,
    transitions: list[_Transition],
    memory: Tree,
    last_value: Tensor,
) -> Loss:
    network, count = trainer.network, settings.n_envs
    # The encoder has no memory, so it takes the whole rollout at once.
    seen, answers = network.encode(trainer.as_input(frames))[0].split(count), []
    for features, transition in zip(seen, transitions, strict=True):
        returned = network.decide(features, memory)
        answers.append(interpret(network.outputs[: len(returned)], returned, count, None, None))
        memory = _carried(trainer.agent, memory, answers[-1], transition)
    logits, values = (
        torch.stack([getattr(a, name) for a in answers]) for name in ("actor", "value")
    )
    rewards, terminal, over, idle = (
        trainer.as_tensor(np.stack([getattr(transition.step, name) for transition in transitions]))
        for name in ("rewards", "terminal", "over", "idle")
    )
    with torch.no_grad():
        next_values = torch.cat([values[1:], last_value[None]]) * ~terminal
        advantage = advantages(
            rewards, values, next_values, terminal | over, settings.gamma, settings.gae_lambda
        )
        returns = values + advantage

    weights, taken = (
        ~idle / idle.numel(),
        trainer.as_tensor(np.stack([m.actions for m in transitions])),
    )
    log_policy = logits.log_softmax(2)
    policy_loss = -(weights * advantage * log_policy.gather(2, taken[..., None])[..., 0]).sum()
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


def _carried(agent: Agent, memory: Tree, outputs: Outputs, transition: _Transition) -> Tree:
    """The memory for the next frame. A environment that was just reset starts afresh."""
    step = transition.step
    return next_memory(agent, memory, outputs, transition.actions, step.rewards, step.idle)
