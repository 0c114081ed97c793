"""Rainbow (Hessel et al., 2018): double DQN with n-step, prioritised replay and a dueling head."""

import copy
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray.networks.pixels import VALUE_LIMIT, PixelNetwork, support
from rlxray.training import robust
from rlxray.training.cuda_graphs import Graphed
from rlxray.training.inputs import as_input
from rlxray.training.replay_buffer import ReplayBuffer
from rlxray.training.settings import RainbowSettings
from rlxray.training.trainer import Trainer
from rlxray.training.updates import Loss


def train_rainbow(trainer: Trainer, settings: RainbowSettings) -> None:
    online, rng, frames = trainer.network, trainer.rng, trainer.frames()
    target = copy.deepcopy(online).requires_grad_(False)
    replay = ReplayBuffer(settings, frames[:, -1])
    greedy_actions = Graphed(lambda frames: online(as_input(frames))[0].argmax(1), trainer.device)
    td_targets = Graphed(partial(_td_targets, online, target), trainer.device)
    loss = partial(_loss, online, settings)
    # A resumed training fills a new buffer, with the policy that it has.
    learning_starts = trainer.step + settings.learning_starts
    next_update = next_target = learning_starts
    # The robust loss grows from nothing once exploration has wound down, and must get its turn.
    earliest_stop = settings.exploration_steps + settings.robust_ramp if settings.robust else 0

    def update() -> None:
        done = min(1.0, trainer.step / settings.total_steps)
        batch = replay.sample(settings.first_beta + (1 - settings.first_beta) * done, rng)
        td_target = td_targets(batch.reached, batch.rewards, batch.discounts)
        ramp = (trainer.step - settings.exploration_steps) / settings.robust_ramp
        radius = 255 * settings.robust_radius * min(max(ramp, 0), 1) if settings.robust else 0
        inputs = batch.states, batch.actions, td_target, batch.weights, radius
        trainer.learn(
            loss, *inputs, afterwards=lambda done: replay.prioritise(batch.places, done.errors)
        )

    while trainer.should_continue(may_stop=trainer.step >= earliest_stop):
        epsilon = max(settings.final_epsilon, 1 - trainer.step / settings.exploration_steps)
        actions = rng.integers(online.options["actions"], size=settings.n_envs)
        greedy = rng.random(settings.n_envs) >= (0 if settings.noisy else epsilon)
        if greedy.any():
            actions[greedy] = greedy_actions(frames).numpy(force=True)[greedy]

        # Between choosing and playing, so that the update runs while the emulators do.
        if not trainer.learning:
            next_update = trainer.step + settings.train_every
        while replay.ready and trainer.step >= next_update:
            next_update += settings.train_every
            update()
        if trainer.step >= next_target:
            next_target += settings.target_every
            target.load_state_dict(online.state_dict())

        step, frames = trainer.play(actions), trainer.frames()
        replay.add(actions, step, frames[:, -1])


def _td_targets(
    online: PixelNetwork, target: PixelNetwork, frames: Tensor, rewards: Tensor, discounts: Tensor
) -> Tensor:
    """(batch, atoms): the target network's return for the action that the online one prefers."""
    reached = as_input(frames)
    future = _of_actions(target.scores(target.encode(reached)[0]), online(reached)[0].argmax(1))
    if future.shape[1] == 1:
        return rewards[:, None] + discounts[:, None] * future
    return projected(future.softmax(1), rewards, discounts)


def _of_actions(scores: Tensor, actions: Tensor) -> Tensor:
    return scores.take_along_dim(actions[:, None, None], 1)[:, 0]


def _loss(
    online: PixelNetwork,
    settings: RainbowSettings,
    frames: Tensor,
    actions: Tensor,
    td_target: Tensor,
    weights: Tensor,
    radius: float,
) -> Loss:
    states = as_input(frames)
    scores = online.scores(online.encode(states)[0])
    q, chosen = online.expectation(scores), _of_actions(scores, actions)
    if settings.atoms == 1:
        losses = F.huber_loss(chosen, td_target, reduction="none")[:, 0]
        errors = (chosen.detach() - td_target)[:, 0].abs()
    else:
        losses = F.kl_div(chosen.log_softmax(1), td_target, reduction="none").sum(1)
        errors = losses.detach().clamp_min(0)
    loss = (weights * losses).mean()
    metrics = {"losses/td_loss": loss, "losses/q_values": q.gather(1, actions[:, None]).mean()}

    if radius:
        if settings.robust == "sa":
            penalty = robust.sa_loss(online, states, q, radius).mean()
            loss = loss + settings.sa_weight * penalty
        else:
            penalty = robust.radial_loss(online, states, q, actions, radius).mean()
            loss = torch.lerp(loss, penalty, robust.RADIAL_SHARE)
        metrics["losses/robust_loss"] = penalty
    return Loss(loss, metrics, errors)


def projected(probs: Tensor, rewards: Tensor, discounts: Tensor) -> Tensor:
    """The distribution of r + γZ, with each atom split between its two neighbours on the support
    (Bellemare et al., 2017)."""
    atoms = support(probs)
    moved = (rewards[:, None] + discounts[:, None] * atoms).clamp(-VALUE_LIMIT, VALUE_LIMIT)
    nearness = (1 - (moved[..., None] - atoms).abs() / (atoms[1] - atoms[0])).relu()
    return (probs[:, None] @ nearness)[:, 0]
