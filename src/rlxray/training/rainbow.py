"""Rainbow (Hessel et al., 2018): double DQN with n-step, prioritised replay and a dueling head."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray.networks.pixels import VALUE_LIMIT, PixelNetwork, support
from rlxray.training import robust
from rlxray.training.replay import Batch, Replay
from rlxray.training.settings import RainbowSettings
from rlxray.training.workbench import Workbench


def train_rainbow(bench: Workbench, settings: RainbowSettings) -> None:
    online, games, rng = bench.network, bench.games, bench.rng
    target = copy.deepcopy(online).requires_grad_(False)
    replay = Replay(settings, games.frames[:, -1])
    # A resumed training fills a new buffer, with the policy that it has.
    learning_starts = bench.step + settings.learning_starts
    next_update = next_target = learning_starts

    while bench.goes_on(may_stop=not settings.robust or bench.step >= _ramp_end(settings)):
        epsilon = max(settings.final_epsilon, 1 - bench.step / settings.exploration_steps)
        actions = rng.integers(online.options["actions"], size=settings.n_envs)
        greedy = rng.random(settings.n_envs) >= (0 if settings.noisy else epsilon)
        if greedy.any():
            with torch.no_grad():
                q = online(bench.as_input(games.frames[greedy]))[0]
            actions[greedy] = q.argmax(1).numpy(force=True)
        replay.add(actions, bench.play(actions), games.frames[:, -1])

        while replay.ready and bench.step >= next_update:
            next_update += settings.train_every
            done = min(1.0, bench.step / settings.total_steps)
            batch = replay.sample(settings.first_beta + (1 - settings.first_beta) * done, rng)
            errors, figures = _learn(bench, target, batch, settings)
            replay.prioritise(batch, errors.numpy(force=True))
            bench.log({**figures, "charts/epsilon": epsilon}, batch.states)
        if bench.step >= next_target:
            next_target += settings.target_every
            target.load_state_dict(online.state_dict())


def _learn(
    bench: Workbench, target: PixelNetwork, batch: Batch, settings: RainbowSettings
) -> tuple[Tensor, dict[str, Tensor]]:
    """One update. Returns each sample's error, and figures to log."""
    online: PixelNetwork = bench.network
    actions, rewards, discounts, weights = (
        torch.from_numpy(column).to(bench.device)
        for column in (batch.actions, batch.rewards, batch.discounts, batch.weights)
    )
    rows = torch.arange(len(actions), device=bench.device)
    with torch.no_grad():
        reached = bench.as_input(batch.reached)
        best = online(reached)[0].argmax(1)
        future = target.scores(target.encode(reached)[0])[rows, best]

    states = bench.as_input(batch.states)
    scores = online.scores(online.encode(states)[0])
    q, chosen = online.expectation(scores), scores[rows, actions]
    if settings.atoms == 1:
        wanted = rewards + discounts * future[:, 0]
        losses = F.huber_loss(chosen[:, 0], wanted, reduction="none")
        errors = (chosen[:, 0].detach() - wanted).abs()
    else:
        wanted = projected(future.softmax(1), rewards, discounts)
        losses = F.kl_div(chosen.log_softmax(1), wanted, reduction="none").sum(1)
        errors = losses.detach().clamp_min(0)
    loss = (weights * losses).mean()
    figures = {"losses/td_loss": loss, "losses/q_values": q.detach()[rows, actions].mean()}

    ramp = (bench.step - _ramp_end(settings)) / settings.robust_ramp + 1
    if settings.robust and ramp > 0:
        radius = 255 * settings.robust_radius * min(1.0, ramp)
        if settings.robust == "sa":
            penalty = robust.sa_loss(online, states, q, radius).mean()
            loss = loss + settings.sa_weight * penalty
        else:
            penalty = robust.radial_loss(online, states, q, actions, radius).mean()
            loss = torch.lerp(loss, penalty, robust.RADIAL_SHARE)
        figures["losses/robust_loss"] = penalty
    bench.improve(loss)
    return errors, figures


def _ramp_end(settings: RainbowSettings) -> int:
    """The ball grows from nothing once exploration has wound down."""
    return settings.exploration_steps + settings.robust_ramp


def projected(chances: Tensor, rewards: Tensor, discounts: Tensor) -> Tensor:
    """The distribution of r + γZ, with each atom split between its two neighbours on the support
    (Bellemare et al., 2017)."""
    atoms = support(chances)
    moved = (rewards[:, None] + discounts[:, None] * atoms).clamp(-VALUE_LIMIT, VALUE_LIMIT)
    nearness = (1 - (moved[..., None] - atoms).abs() / (atoms[1] - atoms[0])).relu()
    return (chances[:, None] @ nearness)[:, 0]
