"""The LSTM actor-critic of Mnih et al. (2016), with its workers stepped as one batch."""

import numpy as np
import torch
from torch import Tensor

from rlxray.agents.arena import memory_after
from rlxray.training.advantages import advantages, explained_variance
from rlxray.training.games import Step
from rlxray.training.settings import A3cSettings
from rlxray.training.workbench import Workbench
from rlxray.trees import Tree, map_leaves


def train_a3c(bench: Workbench, settings: A3cSettings) -> None:
    agent, games = bench.agent, bench.games
    memory = fresh = agent.fresh_memory(settings.n_envs)

    while bench.goes_on():
        # Play keeps its graph, so each frame goes through the network only once.
        played: list[tuple[Tensor, Tensor, Tensor]] = []
        steps: list[Step] = []
        memory = map_leaves(Tensor.detach, memory)
        for _ in range(settings.rollout):
            bench.recorder.log(batch=games.frames)
            outputs = agent(bench.as_input(games.frames), memory)
            assert outputs.value is not None
            noise = bench.rng.gumbel(size=outputs.actor.shape)
            actions = (outputs.actor.numpy(force=True) + noise).argmax(1)
            step = bench.play(actions)
            steps.append(step)
            played.append((outputs.actor, outputs.value, torch.from_numpy(actions)))
            memory = memory_after(agent, memory, outputs, actions, step.rewards)
            if step.idle.any():
                memory = _restarted(memory, fresh, torch.from_numpy(step.idle).to(bench.device))

        logits, values, taken = (torch.stack(c).to(bench.device) for c in zip(*played, strict=True))
        rewards, terminal, over, idle = (
            torch.from_numpy(np.stack([getattr(step, name) for step in steps])).to(bench.device)
            for name in ("rewards", "terminal", "over", "idle")
        )
        with torch.no_grad():
            last_value = agent(bench.as_input(games.frames), memory).value
            assert last_value is not None
            next_values = torch.cat([values[1:], last_value[None]]) * ~terminal
            gains = advantages(
                rewards, values, next_values, terminal | over, settings.gamma, settings.gae_lambda
            )
            returns = values + gains

        weights = ~idle / idle.numel()
        log_policy = logits.log_softmax(2)
        policy_loss = -(weights * gains * log_policy.gather(2, taken[..., None])[..., 0]).sum()
        value_loss = (weights * (values - returns).square()).sum()
        entropy = -(weights * (log_policy.exp() * log_policy).sum(2)).sum()
        bench.improve(
            policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy
        )
        bench.log(
            {
                "losses/policy_loss": policy_loss,
                "losses/value_loss": value_loss,
                "losses/entropy": entropy,
                "losses/explained_variance": explained_variance(values[~idle], returns[~idle]),
            }
        )


def _restarted(memory: Tree, fresh: Tree, games: Tensor) -> Tree:
    return map_leaves(
        lambda now, first: torch.where(games.view(-1, *[1] * (now.ndim - 1)), first, now),
        memory,
        fresh,
    )
