"""Rainbow (Hessel et al., 2018): double DQN with n-step, prioritised replay and a dueling head."""

import copy
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray.networks.pixels import VALUE_LIMIT, PixelNetwork, support
from rlxray.training import robust
from rlxray.training.replay import Batch, Replay
from rlxray.training.settings import RainbowSettings
from rlxray.training.updates import Lesson
from rlxray.training.workbench import Workbench


def train_rainbow(bench: Workbench, settings: RainbowSettings) -> None:
    online, games, rng = bench.network, bench.games, bench.rng
    target = copy.deepcopy(online).requires_grad_(False)
    replay = Replay(settings, games.frames[:, -1])
    # A resumed training fills a new buffer, with the policy that it has.
    learning_starts = bench.step + settings.learning_starts
    next_update = next_target = learning_starts
    # The robust loss grows from nothing once exploration has wound down, and must get its turn.
    earliest_stop = settings.exploration_steps + settings.robust_ramp if settings.robust else 0

    while bench.goes_on(may_stop=bench.step >= earliest_stop):
        epsilon = max(settings.final_epsilon, 1 - bench.step / settings.exploration_steps)
        actions = rng.integers(online.options["actions"], size=settings.n_envs)
        greedy = rng.random(settings.n_envs) >= (0 if settings.noisy else epsilon)
        if greedy.any():
            q = online(bench.as_input(games.frames[greedy]))[0]
            actions[greedy] = q.argmax(1).numpy(force=True)
        replay.add(actions, bench.play(actions), games.frames[:, -1])

        if not bench.learning:
            next_update = bench.step + settings.train_every
        while replay.ready and bench.step >= next_update:
            next_update += settings.train_every
            done = min(1.0, bench.step / settings.total_steps)
            batch = replay.sample(settings.first_beta + (1 - settings.first_beta) * done, rng)
            wanted = _targets(bench, target, batch)
            ramp = min(1.0, (bench.step - settings.exploration_steps) / settings.robust_ramp)
            lesson = partial(_lesson, bench, settings, replay, batch, wanted, ramp)
            bench.learn(lesson, batch.states)
        if bench.step >= next_target:
            next_target += settings.target_every
            target.load_state_dict(online.state_dict())


def _targets(bench: Workbench, target: PixelNetwork, batch: Batch) -> Tensor:
    """(batch, atoms): the target network's return for the action that the online one prefers."""
    reached = bench.as_input(batch.reached)
    best = bench.network(reached)[0].argmax(1)
    future = target.scores(target.encode(reached)[0])[torch.arange(len(best)), best]
    rewards, discounts = bench.as_tensor(batch.rewards), bench.as_tensor(batch.discounts)
    if future.shape[1] == 1:
        return rewards[:, None] + discounts[:, None] * future
    return projected(future.softmax(1), rewards, discounts)


def _lesson(
    bench: Workbench,
    settings: RainbowSettings,
    replay: Replay,
    batch: Batch,
    wanted: Tensor,
    ramp: float,
) -> Lesson:
    online: PixelNetwork = bench.network
    states, actions = bench.as_input(batch.states), bench.as_tensor(batch.actions)
    scores = online.scores(online.encode(states)[0])
    q, chosen = online.expectation(scores), scores[torch.arange(len(actions)), actions]
    if settings.atoms == 1:
        losses = F.huber_loss(chosen, wanted, reduction="none")[:, 0]
        errors = (chosen.detach() - wanted)[:, 0].abs()
    else:
        losses = F.kl_div(chosen.log_softmax(1), wanted, reduction="none").sum(1)
        errors = losses.detach().clamp_min(0)
    loss = (bench.as_tensor(batch.weights) * losses).mean()
    figures = {"losses/td_loss": loss, "losses/q_values": q.gather(1, actions[:, None]).mean()}

    if settings.robust and ramp > 0:
        radius = 255 * settings.robust_radius * ramp
        if settings.robust == "sa":
            penalty = robust.sa_loss(online, states, q, radius).mean()
            loss = loss + settings.sa_weight * penalty
        else:
            penalty = robust.radial_loss(online, states, q, actions, radius).mean()
            loss = torch.lerp(loss, penalty, robust.RADIAL_SHARE)
        figures["losses/robust_loss"] = penalty
    return Lesson(loss, figures, partial(replay.prioritise, batch, errors.numpy(force=True)))


def projected(chances: Tensor, rewards: Tensor, discounts: Tensor) -> Tensor:
    """The distribution of r + γZ, with each atom split between its two neighbours on the support
    (Bellemare et al., 2017)."""
    atoms = support(chances)
    moved = (rewards[:, None] + discounts[:, None] * atoms).clamp(-VALUE_LIMIT, VALUE_LIMIT)
    nearness = (1 - (moved[..., None] - atoms).abs() / (atoms[1] - atoms[0])).relu()
    return (chances[:, None] @ nearness)[:, 0]
