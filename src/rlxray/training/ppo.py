"""PPO for vector observations and discrete actions, in CleanRL's style. It records itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from rlxray._internal.files import PathLike
from rlxray._internal.progress import Progress, silent
from rlxray.envs.make import MakeEnv
from rlxray.networks.mlp import MlpActorCritic
from rlxray.recording.recorder import Recorder
from rlxray.training.advantages import advantages, explained_variance


@dataclass(frozen=True)
class PpoSettings:
    total_steps: int = 80_000
    seed: int = 0
    n_envs: int = 8
    n_steps: int = 128
    epochs: int = 8
    batch_size: int = 256
    learning_rate: float = 1e-3
    gamma: float = 0.98
    gae_lambda: float = 0.9
    clip_range: float = 0.2
    entropy_weight: float = 0.005
    value_weight: float = 0.5
    max_grad_norm: float = 0.5
    reward_scale: float = 0.1


def train_ppo(
    make_env: MakeEnv,
    folder: PathLike,
    settings: PpoSettings,
    progress: Progress = silent,
    labels: Mapping[str, Any] | None = None,
) -> MlpActorCritic:
    """`labels` are recorded among the settings."""
    envs: Any = gym.vector.SyncVectorEnv(
        [make_env] * settings.n_envs, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP
    )
    rollouts = max(1, settings.total_steps // (settings.n_envs * settings.n_steps))
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(settings.seed)
        network = MlpActorCritic(
            envs.single_observation_space.shape[0], int(envs.single_action_space.n)
        )
        optimiser = torch.optim.Adam(
            network.parameters(), settings.learning_rate, eps=1e-5, fused=True
        )
        recorded = {"algorithm": "PPO", **vars(settings), **(labels or {})}
        with Recorder(folder, network, settings=recorded) as recorder:
            envs = recorder.watch(envs)
            state = torch.tensor(envs.reset(seed=settings.seed * settings.n_envs)[0])
            for rollout in range(rollouts):
                optimiser.param_groups[0]["lr"] = settings.learning_rate * (1 - rollout / rollouts)
                batch, state = _collect(envs, network, state, settings)
                recorder.log(_improve(network, optimiser, batch, settings), batch=batch["states"])
                progress(f"Training {Path(folder).name}", rollout + 1, rollouts)
    envs.close()
    return network


@torch.no_grad()
def _collect(
    envs: Any, network: MlpActorCritic, state: Tensor, settings: PpoSettings
) -> tuple[dict[str, Tensor], Tensor]:
    steps = []
    for _ in range(settings.n_steps):
        log_policy = network.actor(state).log_softmax(1)
        action = log_policy.exp().multinomial(1)
        after, reward, terminated, truncated, info = envs.step(action[:, 0].numpy())
        reached, ended = after.copy(), terminated | truncated
        for env in np.flatnonzero(ended):
            reached[env] = info["final_obs"][env]
        outcome = map(torch.tensor, (reached, reward.astype(np.float32), terminated, ended))
        steps.append((state, action, log_policy.gather(1, action), *outcome))
        state = torch.tensor(after)

    states, actions, log_probs, reached, rewards, terminated, ended = map(
        torch.stack, zip(*steps, strict=True)
    )
    values = network.critic(states)[..., 0]
    next_values = network.critic(reached)[..., 0] * ~terminated
    advantage = advantages(
        settings.reward_scale * rewards,
        values,
        next_values,
        ended,
        settings.gamma,
        settings.gae_lambda,
    )
    batch = {
        "states": states,
        "actions": actions,
        "log_probs": log_probs,
        "values": values,
        "advantages": advantage,
    }
    return {name: column.flatten(0, 1) for name, column in batch.items()}, state


def _improve(
    network: MlpActorCritic,
    optimiser: torch.optim.Optimizer,
    batch: dict[str, Tensor],
    settings: PpoSettings,
) -> dict[str, Tensor]:
    returns = batch["values"] + batch["advantages"]
    advantage = (batch["advantages"] - batch["advantages"].mean()) / (
        batch["advantages"].std() + 1e-8
    )
    low, high = 1 - settings.clip_range, 1 + settings.clip_range
    for _ in range(settings.epochs):
        for rows in torch.randperm(len(returns)).split(settings.batch_size):
            logits, values = network(batch["states"][rows])
            log_policy = logits.log_softmax(1)
            log_ratio = (log_policy.gather(1, batch["actions"][rows]) - batch["log_probs"][rows])[
                :, 0
            ]
            ratio = log_ratio.exp()
            policy_loss = -torch.min(
                ratio * advantage[rows], ratio.clamp(low, high) * advantage[rows]
            ).mean()
            value_loss = (values[:, 0] - returns[rows]).square().mean() / 2
            entropy = -(log_policy.exp() * log_policy).sum(1).mean()
            loss = (
                policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy
            )
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), settings.max_grad_norm)
            optimiser.step()
    return {
        "losses/policy_loss": policy_loss,
        "losses/value_loss": value_loss,
        "losses/entropy": entropy,
        "losses/approx_kl": (ratio - 1 - log_ratio).mean(),
        "losses/explained_variance": explained_variance(batch["values"], returns),
    }
