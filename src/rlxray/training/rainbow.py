"""Rainbow (Hessel et al., 2018): double DQN with n-step, prioritised replay and a dueling head."""

import copy
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray.networks.pixels import VALUE_LIMIT, PixelNetwork, support
from rlxray.training import robust
from rlxray.training.replay_buffer import Batch, ReplayBuffer
from rlxray.training.settings import RainbowSettings
from rlxray.training.trainer import Trainer
from rlxray.training.updates import Loss


def train_rainbow(trainer: Trainer, settings: RainbowSettings) -> None:
    online, envs, rng = trainer.network, trainer.envs, trainer.rng
    target = copy.deepcopy(online).requires_grad_(False)
    replay = ReplayBuffer(settings, envs.frames[:, -1])
    # A resumed training fills a new buffer, with the policy that it has.
    learning_starts = trainer.step + settings.learning_starts
    next_update = next_target = learning_starts
    # The robust loss grows from nothing once exploration has wound down, and must get its turn.
    earliest_stop = settings.exploration_steps + settings.robust_ramp if settings.robust else 0

    while trainer.should_continue(may_stop=trainer.step >= earliest_stop):
        epsilon = max(settings.final_epsilon, 1 - trainer.step / settings.exploration_steps)
        actions = rng.integers(online.options["actions"], size=settings.n_envs)
        greedy = rng.random(settings.n_envs) >= (0 if settings.noisy else epsilon)
        if greedy.any():
            q = online(trainer.as_input(envs.frames[greedy]))[0]
            actions[greedy] = q.argmax(1).numpy(force=True)
        replay.add(actions, trainer.play(actions), envs.frames[:, -1])

        if not trainer.learning:
            next_update = trainer.step + settings.train_every
        while replay.ready and trainer.step >= next_update:
            next_update += settings.train_every
            done = min(1.0, trainer.step / settings.total_steps)
            batch = replay.sample(settings.first_beta + (1 - settings.first_beta) * done, rng)
            td_target = _td_targets(trainer, target, batch)
            ramp = min(1.0, (trainer.step - settings.exploration_steps) / settings.robust_ramp)
            loss = partial(_loss, trainer, settings, replay, batch, td_target, ramp)
            trainer.learn(loss, batch.states)
        if trainer.step >= next_target:
            next_target += settings.target_every
            target.load_state_dict(online.state_dict())


def _td_targets(trainer: Trainer, target: PixelNetwork, batch: Batch) -> Tensor:
    """(batch, atoms): the target network's return for the action that the online one prefers."""
    reached = trainer.as_input(batch.reached)
    best = trainer.network(reached)[0].argmax(1)
    future = target.scores(target.encode(reached)[0])[torch.arange(len(best)), best]
    rewards, discounts = trainer.as_tensor(batch.rewards), trainer.as_tensor(batch.discounts)
    if future.shape[1] == 1:
        return rewards[:, None] + discounts[:, None] * future
    return projected(future.softmax(1), rewards, discounts)


def _loss(
    trainer: Trainer,
    settings: RainbowSettings,
    replay: ReplayBuffer,
    batch: Batch,
    td_target: Tensor,
    ramp: float,
) -> Loss:
    online: PixelNetwork = trainer.network
    states, actions = trainer.as_input(batch.states), trainer.as_tensor(batch.actions)
    scores = online.scores(online.encode(states)[0])
    q, chosen = online.expectation(scores), scores[torch.arange(len(actions)), actions]
    if settings.atoms == 1:
        losses = F.huber_loss(chosen, td_target, reduction="none")[:, 0]
        errors = (chosen.detach() - td_target)[:, 0].abs()
    else:
        losses = F.kl_div(chosen.log_softmax(1), td_target, reduction="none").sum(1)
        errors = losses.detach().clamp_min(0)
    loss = (trainer.as_tensor(batch.weights) * losses).mean()
    metrics = {"losses/td_loss": loss, "losses/q_values": q.gather(1, actions[:, None]).mean()}

    if settings.robust and ramp > 0:
        radius = 255 * settings.robust_radius * ramp
        if settings.robust == "sa":
            penalty = robust.sa_loss(online, states, q, radius).mean()
            loss = loss + settings.sa_weight * penalty
        else:
            penalty = robust.radial_loss(online, states, q, actions, radius).mean()
            loss = torch.lerp(loss, penalty, robust.RADIAL_SHARE)
        metrics["losses/robust_loss"] = penalty
    return Loss(loss, metrics, partial(replay.prioritise, batch, errors.numpy(force=True)))


def projected(probs: Tensor, rewards: Tensor, discounts: Tensor) -> Tensor:
    """The distribution of r + γZ, with each atom split between its two neighbours on the support
    (Bellemare et al., 2017)."""
    atoms = support(probs)
    moved = (rewards[:, None] + discounts[:, None] * atoms).clamp(-VALUE_LIMIT, VALUE_LIMIT)
    nearness = (1 - (moved[..., None] - atoms).abs() / (atoms[1] - atoms[0])).relu()
    return (probs[:, None] @ nearness)[:, 0]
