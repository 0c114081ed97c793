"""The LSTM actor-critic of Mnih et al. (2016), with its workers stepped as one batch."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from rlxray.agents.agent import Agent
from rlxray.agents.arena import memory_after
from rlxray.agents.outputs import Outputs, interpret
from rlxray.training.advantages import advantages, explained_variance
from rlxray.training.games import Step
from rlxray.training.settings import A3cSettings
from rlxray.training.updates import Lesson
from rlxray.training.workbench import Workbench
from rlxray.trees import Array, Tree, map_leaves


@dataclass(frozen=True)
class _Move:
    frames: Array
    actions: Array
    step: Step


def train_a3c(bench: Workbench, settings: A3cSettings) -> None:
    agent, games = bench.agent, bench.games
    memory = agent.fresh_memory(settings.n_envs)
    outputs = agent(bench.as_input(games.frames), memory)

    while bench.goes_on():
        first_memory, moves = memory, []
        for _ in range(settings.rollout):
            noise = bench.rng.gumbel(size=outputs.actor.shape)
            actions = (outputs.actor.numpy(force=True) + noise).argmax(1)
            moves.append(_Move(games.frames, actions, bench.play(actions)))
            memory = _carried(agent, memory, outputs, moves[-1])
            outputs = agent(bench.as_input(games.frames), memory)
        assert outputs.value is not None
        frames = np.concatenate([move.frames for move in moves])
        lesson = partial(_lesson, bench, settings, frames, moves, first_memory, outputs.value)
        if bench.learning:
            bench.learn(lesson, frames)


def _lesson(
    bench: Workbench,
    settings: A3cSettings,
    frames: Array,
    moves: list[_Move],
    memory: Tree,
    last_value: Tensor,
) -> Lesson:
    network, count = bench.network, settings.n_envs
    # The encoder has no memory, so it takes the whole rollout at once.
    seen, answers = network.encode(bench.as_input(frames))[0].split(count), []
    for features, move in zip(seen, moves, strict=True):
        returned = network.decide(features, memory)
        answers.append(interpret(network.outputs[: len(returned)], returned, count, None, None))
        memory = _carried(bench.agent, memory, answers[-1], move)
    logits, values = (
        torch.stack([getattr(a, name) for a in answers]) for name in ("actor", "value")
    )
    rewards, terminal, over, idle = (
        bench.as_tensor(np.stack([getattr(move.step, name) for move in moves]))
        for name in ("rewards", "terminal", "over", "idle")
    )
    with torch.no_grad():
        next_values = torch.cat([values[1:], last_value[None]]) * ~terminal
        gains = advantages(
            rewards, values, next_values, terminal | over, settings.gamma, settings.gae_lambda
        )
        returns = values + gains

    weights, taken = ~idle / idle.numel(), bench.as_tensor(np.stack([m.actions for m in moves]))
    log_policy = logits.log_softmax(2)
    policy_loss = -(weights * gains * log_policy.gather(2, taken[..., None])[..., 0]).sum()
    value_loss = (weights * (values - returns).square()).sum()
    entropy = -(weights * (log_policy.exp() * log_policy).sum(2)).sum()
    figures = {
        "losses/policy_loss": policy_loss,
        "losses/value_loss": value_loss,
        "losses/entropy": entropy,
        "losses/explained_variance": explained_variance(values.detach(), returns),
    }
    loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy
    return Lesson(loss, figures)


def _carried(agent: Agent, memory: Tree, outputs: Outputs, move: _Move) -> Tree:
    """The memory for the next frame. A game that was just reset starts afresh."""
    memory = memory_after(agent, memory, outputs, move.actions, move.step.rewards)
    if not move.step.idle.any():
        return memory
    idle = torch.from_numpy(move.step.idle).to(agent.device)
    return map_leaves(
        lambda now, first: torch.where(idle.view(-1, *[1] * first.ndim), first.to(now), now),
        memory,
        agent.memory,
    )
