"""The checkpoints of rl_games' `actor_critic` network."""

import numpy as np
import torch
from torch import nn

from rlxray.agents.normaliser import NormaliserStatistics
from rlxray.loaders.checkpoints.policy import (
    PRIVILEGED,
    Constant,
    Function,
    Heads,
    Rebuilt,
    Tower,
    WithInput,
    restoring,
)
from rlxray.loaders.checkpoints.settings import Settings, activation_named
from rlxray.loaders.checkpoints.weights import Weights

EPSILON, CLIP = 1e-5, 5.0
_NET = "model/a2c_network."


def knows(weights: Weights) -> bool:
    return weights.has(_NET)


def rebuild(weights: Weights, settings: Settings, activation: str | None) -> Rebuilt:
    kind, note = settings.activation(activation, "params/network/mlp/activation", "mlp/activation")
    separate = bool(weights.first(f"{_NET}critic_mlp.", f"{_NET}c_rnn."))

    def body(role: str) -> list[nn.Module]:
        mlp = weights.mlp(f"{_NET}{role if separate else 'actor'}_mlp.", kind, last_too=True)
        own = _NET + f"{role[0]}_" * separate
        if not weights.has(f"{own}rnn."):
            return mlp
        if settings.get("network/rnn/name") is None:
            raise settings.lacking("where its recurrent layer lies")
        rnn = weights.rnn(f"{own}rnn.rnn.")
        layers: list[nn.Module] = [rnn]
        if weights.has(f"{own}layer_norm."):
            layers.append(
                weights.filled(f"{own}layer_norm.", lambda: nn.LayerNorm(rnn.hidden_size))
            )
        layers += [WithInput()] * bool(settings.get("network/rnn/concat_output"))
        if settings.get("network/rnn/before_mlp"):
            return layers + mlp
        return mlp + [WithInput()] * bool(settings.get("network/rnn/concat_input")) + layers

    def after(layer: nn.Module, setting: str) -> nn.Module:
        return nn.Sequential(layer, activation_named(settings.get(setting))())

    choices: list[int] = []
    outputs: tuple[str, ...] = ("logits",)
    if weights.has(f"{_NET}mu."):
        fixed = f"{_NET}sigma" in weights.tensors
        sigma = Constant(weights.take(f"{_NET}sigma")) if fixed else weights.linear(f"{_NET}sigma.")
        noise = after(sigma, "continuous/sigma_activation")
        if settings.get("model/name") == "continuous_a2c":
            noise = nn.Sequential(noise, Function(torch.log))
        head: nn.Module = Heads(
            [after(weights.linear(f"{_NET}mu."), "continuous/mu_activation"), noise]
        )
        outputs = ("mean", "log_std")
    elif places := weights.places(f"{_NET}logits."):
        parts = [weights.linear(f"{_NET}logits.{k}.") for k in places]
        choices = [part.out_features for part in parts]
        head = nn.Sequential(Heads(parts), Function(torch.hstack))
    else:
        head = weights.linear(f"{_NET}logits.")

    inputs, values = (_statistics(weights, name) for name in ("running_mean_std", "value_mean_std"))
    value = [after(weights.linear(f"{_NET}value."), "network/value_activation")]
    value += [restoring(values)] if values else []
    actor, critic = Tower(inputs, [*body("actor"), head]), Tower(inputs, body("critic") + value)
    weights.require_all_used("model/")
    # With a central critic, the network's own is not trained.
    central = weights.has("assymetric_vf_nets/")
    return Rebuilt(
        actor,
        outputs,
        None if central else critic,
        [note, PRIVILEGED * central],
        choices=choices,
        unit_actions="mean" in outputs and settings.get("config/clip_actions", True) is not False,
    )


def _statistics(weights: Weights, name: str) -> NormaliserStatistics | None:
    # Before version 1.4, they lay beside the model.
    outside = "reward_mean_std" if name.startswith("value") else name
    if (prefix := weights.first(f"model/{name}.running_mean", f"{outside}/running_mean")) is None:
        return None
    prefix = prefix.removesuffix("running_mean")
    weights.ignore(prefix)
    mean, variance = (weights.array(f"{prefix}running_{each}") for each in ("mean", "var"))
    return NormaliserStatistics(mean, np.sqrt(variance + EPSILON), CLIP)
