"""rsl_rl's checkpoints, from legged_gym's version 1 to version 6."""

from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from rlxray.agents.normaliser import NormaliserStatistics
from rlxray.loaders.checkpoints.policy import PRIVILEGED, Constant, Function, Heads, Rebuilt, Tower
from rlxray.loaders.checkpoints.settings import Settings
from rlxray.loaders.checkpoints.weights import Activation, Weights

EPSILON = 0.01
_OLD = "model_state_dict/"


class Prefixes(NamedTuple):
    """Where the parts of one network lie."""

    own: str
    mlp: str
    rnn: str
    normalisers: tuple[str, ...]


def knows(weights: Weights) -> bool:
    new = ("actor_state_dict/mlp.", "student_state_dict/mlp.")
    noise = weights.first(f"{_OLD}std", f"{_OLD}log_std", f"{_OLD}critic.0.")
    return bool(
        weights.first(*new) or (noise and weights.first(f"{_OLD}actor.0.", f"{_OLD}student.0."))
    )


def rebuild(weights: Weights, settings: Settings, activation: str | None) -> Rebuilt:
    role = "student" if weights.first("student_state_dict/", f"{_OLD}student.") else "actor"
    ours, theirs = (_prefixes(weights, each) for each in (role, "critic"))
    notes: list[str] = []

    def tower(place: Prefixes, role: str) -> Tower:
        layers: list[nn.Module] = [weights.rnn(place.rnn)] if weights.has(place.rnn) else []
        if weights.has(f"{place.mlp}blocks."):
            layers += _residual(weights, place.mlp)
        else:
            kind: Activation
            kind, note = settings.activation(activation, f"{role}/activation", "policy/activation")
            layers += weights.mlp(place.mlp, kind)
            notes.append(note)
        return Tower(_statistics(weights, weights.first(*place.normalisers)), layers)

    actor, critic = tower(ours, role), None
    head, outputs, squash = _head(weights, settings, ours.own, role)
    actor.append(head)
    if weights.has(theirs.mlp):
        critic = tower(theirs, "critic")
        groups = [settings.get(f"obs_groups/{each}") for each in ("actor", "policy", "critic")]
        if critic.width != actor.width or (groups[2] and groups[2] != (groups[0] or groups[1])):
            critic = None
            notes.append(PRIVILEGED)
    for other in ("teacher", "memory_t.", "critic_cnns."):
        weights.ignore(_OLD + other)
    weights.require_all_used(ours.own)
    return Rebuilt(actor, outputs, critic, notes, squash)


def _prefixes(weights: Weights, role: str) -> Prefixes:
    if not weights.has(_OLD):
        own = f"{role}_state_dict/"
        return Prefixes(own, f"{own}mlp.", f"{own}rnn.rnn.", (f"{own}obs_normalizer.",))
    # Up to version 2, the runner kept the normalisers.
    outside = ("critic_obs", "privileged_obs") if role == "critic" else ("obs",)
    normalisers = f"{_OLD}{role}_obs_normalizer.", *(f"{n}_norm_state_dict/" for n in outside)
    return Prefixes(_OLD, f"{_OLD}{role}.", f"{_OLD}memory_{role[0]}.rnn.", normalisers)


def _statistics(weights: Weights, prefix: str | None) -> NormaliserStatistics | None:
    if prefix is None:
        return None
    weights.ignore(prefix)
    mean, deviation = (weights.array(prefix + name) for name in ("_mean", "_std"))
    return NormaliserStatistics(mean, deviation + EPSILON, np.inf)


def _head(
    weights: Weights, settings: Settings, own: str, role: str
) -> tuple[nn.Module, tuple[str, ...], tuple[Tensor, Tensor] | None]:
    """From the last layer's output to the action's distribution."""
    gaussian = ("mean", "log_std")
    for name in ("std", "log_std", "distribution.std_param", "distribution.log_std_param"):
        if own + name in weights.tensors:
            noise = weights.take(own + name)
            log_std = noise if "log" in name else noise.clamp_min(1e-6).log()
            return Heads([nn.Identity(), Constant(log_std)]), gaussian, None
    # Without a noise of its own, the last layer gives two numbers for each action, or only one.
    if weights.has(f"{own}distribution.range_scale"):
        scale, middle = (weights.take(f"{own}distribution.range_{n}") for n in ("scale", "offset"))
        return Function(lambda x: x.chunk(2, 1)[0]), ("mean",), (middle - scale, middle + scale)
    kind = str(settings.get(f"{role}/distribution_cfg/class_name", ""))
    if kind.endswith("BetaDistribution"):
        low, high = settings.get(f"{role}/distribution_cfg/action_range", (-1, 1))

        def beta_mean(x: Tensor) -> Tensor:
            alpha, beta = (nn.functional.softplus(x) + 1).chunk(2, 1)
            return low + (high - low) * alpha / (alpha + beta)

        return Function(beta_mean), ("mean",), None
    if kind.endswith("HeteroscedasticGaussianDistribution") or settings.get("state_dependent_std"):
        keys = (
            f"{role}/distribution_cfg/std_type",
            f"{role}/noise_std_type",
            "policy/noise_std_type",
        )
        logged = "log" in map(settings.get, keys)

        def halves(x: Tensor) -> tuple[Tensor, Tensor]:
            mean, noise = x.chunk(2, 1)
            return mean, noise if logged else noise.clamp_min(1e-6).log()

        return Function(halves), gaussian, None
    if kind or settings.get(f"{role}/class_name") is None:
        raise settings.lacking("which of rsl_rl's own distributions its actions have")
    return nn.Identity(), ("mean",), None


class _Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _residual(weights: Weights, prefix: str) -> list[nn.Module]:
    """Version 6's `ResidualMLP`."""

    def norm(name: str, kind: type[nn.Module] = nn.BatchNorm1d, eps: float = 1e-5) -> nn.Module:
        size = len(weights.tensors[f"{prefix}{name}.weight"])
        return weights.filled(f"{prefix}{name}.", lambda: kind(size, eps=eps))

    layers = [norm("input_norm"), weights.linear(f"{prefix}input_layer.")]
    while weights.has(prefix + (block := f"blocks.{len(layers) - 2}.")):
        halves = [
            (weights.linear(f"{prefix}{block}linear{k}."), norm(f"{block}norm{k}"), nn.ReLU())
            for k in (1, 2)
        ]
        layers.append(_Residual(*halves[0], *halves[1]))
    return [
        *layers,
        norm("output_norm", nn.RMSNorm, 1e-6),
        weights.linear(f"{prefix}output_layer."),
    ]
