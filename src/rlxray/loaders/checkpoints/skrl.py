"""The checkpoints of skrl's agents, for the models that its instantiators generate."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import nn

from rlxray._internal.errors import InputError
from rlxray.agents.normaliser import NormaliserStatistics
from rlxray.loaders.checkpoints.policy import (
    PRIVILEGED,
    Constant,
    Function,
    Heads,
    Rebuilt,
    Tower,
    restoring,
)
from rlxray.loaders.checkpoints.settings import Settings, activation_named
from rlxray.loaders.checkpoints.weights import Weights

_OUTPUT = re.compile(r"(?:([\d.]+)\*)?(?:(\w+)\()?(?:ACTIONS|ONE)\)?(?:\*([\d.]+))?")
UNSQUASHED = "No settings say whether the policy's output goes through a tanh, so it does not here."


def knows(weights: Weights) -> bool:
    return any(re.match(r"(policy|q_network)/\w+_container\.", name) for name in weights.tensors)


def rebuild(weights: Weights, settings: Settings, activation: str | None) -> Rebuilt:
    role = "policy" if weights.has("policy/") else "q_network"
    kind = str(settings.get(f"models/{role}/class", ""))
    actor = _tower(weights, settings, role, activation)
    outputs: tuple[str, ...] = ("q",) if role == "q_network" else ("mean",)
    if f"{role}/log_std_parameter" in weights.tensors:
        log_std = weights.take(f"{role}/log_std_parameter")
        if settings.get(f"models/{role}/clip_log_std", True):
            limits = {"min": -20, "max": 2}.items()
            log_std = log_std.clamp(*(settings.get(f"{role}/{k}_log_std", v) for k, v in limits))
        actor.append(Heads([nn.Identity(), Constant(log_std)]))
        outputs = ("mean", "log_std")
    elif role == "policy" and kind == "CategoricalMixin":
        logits = settings.get("models/policy/unnormalized_log_prob", True)
        outputs = ("logits",) if logits else ("probabilities",)
    elif role == "policy" and kind != "DeterministicMixin":
        raise settings.lacking("whether its outputs are logits or actions")
    weights.ignore(f"{role}/value_layer.")
    weights.require_all_used(f"{role}/")

    notes = [UNSQUASHED if not kind else f"The layers are as {settings.source} describes them."]
    critic = None
    if weights.has("value/"):
        privileged = _reads_states(settings, "value") and not _reads_states(settings, role)
        critic = None if privileged else _tower(weights, settings, "value", activation)
        if critic is None or critic.width != actor.width:
            critic, notes = None, [*notes, PRIVILEGED]
        elif statistics := _statistics(weights, settings, "value_preprocessor"):
            critic.append(restoring(statistics))
    return Rebuilt(actor, outputs, critic, notes)


def _tower(weights: Weights, settings: Settings, role: str, activation: str | None) -> Tower:
    shared = weights.has(f"{role}/{role}_layer.")
    containers = settings.get(f"models/{'policy' if shared else role}/network")
    if not containers:
        if activation is None:
            raise settings.lacking("which activation its network has", "--activation, such as elu")
        found = (re.match(rf"{role}/(\w+)_container\.", name) for name in weights.tensors)
        containers = [{"name": name} for name in dict.fromkeys(m[1] for m in found if m)]
    layers: list[nn.Module] = []
    for index, container in enumerate(containers):
        previous = containers[index - 1]["name"] if index else "OBSERVATIONS|STATES"
        if (source := container.get("input")) and source not in previous.split("|"):
            raise _unknown(f"the input {source}")
        own = _container(weights, role, container, activation)
        # A model of its own has its output layer at the end of its last container.
        layers += own[:-1] if container is containers[-1] and not shared else own
    layers += [weights.linear(f"{role}/{role}_layer.")] if shared else []

    output = str(settings.get(f"models/{role}/output", "ACTIONS"))
    if not (parsed := _OUTPUT.fullmatch(output.replace(" ", ""))):
        raise _unknown(f"the output {output}")
    scale = float(parsed[1] or 1) * float(parsed[3] or 1)
    layers += [activation_named(parsed[2])(), Function(lambda x: scale * x)]
    return Tower(_statistics(weights, settings, _preprocessor(weights, settings, role)), layers)


def _container(
    weights: Weights, role: str, container: Mapping[str, Any], given: str | None
) -> list[nn.Module]:
    """Each linear layer, and then its activation."""
    prefix = f"{role}/{container['name']}_container."
    if not all(isinstance(each, int) or "linear" in each for each in container.get("layers", ())):
        raise _unknown("a layer that is not linear")
    names, places = given or container.get("activations") or [None], weights.places(prefix)
    names = [names] if isinstance(names, str) else names
    return [
        layer
        for index, place in enumerate(places)
        for layer in (
            weights.linear(f"{prefix}{place}."),
            activation_named(names[min(index, len(names) - 1)])(),
        )
    ]


def _reads_states(settings: Settings, role: str) -> bool:
    """From version 2 on, states are what only a critic sees. Before, they were the observations."""
    first = (settings.get(f"models/{role}/network") or [{}])[0]
    return "STATES" in str(first.get("input"))


def _preprocessor(weights: Weights, settings: Settings, role: str) -> str:
    second_version = settings.get("agent/observation_preprocessor", "absent") != "absent"
    if second_version and _reads_states(settings, role):
        return "state_preprocessor"
    own = second_version or weights.has("observation_preprocessor/")
    return "observation_preprocessor" if own else "state_preprocessor"


def _statistics(weights: Weights, settings: Settings, name: str) -> NormaliserStatistics | None:
    if not weights.has(f"{name}/"):
        return None
    mean, variance = (weights.array(f"{name}/running_{each}") for each in ("mean", "variance"))
    epsilon = float(settings.get(f"{name}_kwargs/epsilon", 1e-8))
    clip = float(settings.get(f"{name}_kwargs/clip_threshold", 5))
    return NormaliserStatistics(mean, np.sqrt(variance) + epsilon, clip)


def _unknown(what: str) -> InputError:
    return InputError(
        f"This skrl model has {what}, which rlxray cannot rebuild. Export the policy to ONNX and "
        "open that, or load it yourself and use rlxray.wrap."
    )
