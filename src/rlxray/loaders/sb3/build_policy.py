"""Building SB3's own policy class around saved weights."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from rlxray._internal.errors import InputError, blaming
from rlxray.loaders.sb3.known_classes import resolve
from rlxray.loaders.sb3.zip_file import ZipContents


def build_policy(
    saved: ZipContents, policy_class: type | None, policy_kwargs: Mapping[str, Any] | None
) -> nn.Module:
    """`policy_class` and `policy_kwargs` are the user's, and win over the file's."""
    given = dict(policy_kwargs or {})
    make = policy_class or resolve(saved.policy_class, "policy class", "policy_class=YourPolicy")
    settings = {
        key: resolve(value, key, f"policy_kwargs={{{key!r}: ...}}")
        for key, value in saved.policy_kwargs.items()
        if key not in given
    }
    # torch.compile adds this to the names of what it wraps.
    weights = {name.replace("_orig_mod.", ""): w for name, w in saved.weights.items()}
    remedy = "If the agent has layers of your own, pass them as policy_class or policy_kwargs."
    with blaming("The weights do not fit the network that the file describes", remedy):
        _modernise(settings, weights)
        settings |= given
        accepted = inspect.signature(make).parameters
        if saved.use_sde:
            settings["use_sde"] = True
        if "ortho_init" in accepted:
            settings["ortho_init"] = False
        if "optimizer_class" in accepted:
            # Making a real one imports torch's compiler, which takes longer than all the rest.
            settings["optimizer_class"] = lambda *_, **__: None
        schedule = [lambda _: 0.0] if "lr_schedule" in accepted else []
        with _no_larger_than(weights):
            policy = make(saved.observation_space, saved.action_space, *schedule, **settings)
        for name in policy.state_dict().keys() - weights.keys():
            # Before 1.7 the shared extractor had one name; now it has three.
            if name.startswith(("pi_", "vf_")) and name[3:] in weights:
                weights[name] = weights[name[3:]]
        policy.load_state_dict(weights)
    return policy.eval()


def _modernise(settings: dict[str, Any], weights: dict[str, Tensor]) -> None:
    """Rewrite what earlier versions of SB3 saved as the same function in today's layout."""
    if settings.get("sde_net_arch") is None:
        settings.pop("sde_net_arch", None)
    layers = settings.get("net_arch")
    shared = {name: w for name, w in weights.items() if name.startswith("mlp_extractor.shared_net")}
    if isinstance(layers, list) and layers and (shared or isinstance(layers[-1], dict)):
        # Until 1.8, [64, dict(pi=[32], vf=[16])] began with shared layers. Each side gets a copy.
        common = [width for width in layers if not isinstance(width, dict)]
        own = layers[-1] if isinstance(layers[-1], dict) else {}
        settings["net_arch"] = {side: common + own.get(side, []) for side in ("pi", "vf")}
        for side in ("mlp_extractor.policy_net.", "mlp_extractor.value_net."):
            later = {name: weights.pop(name) for name in list(weights) if name.startswith(side)}
            for part, offset in ((shared, 0), (later, 2 * len(common))):
                for name, weight in part.items():
                    index, kind = name.split(".")[2:]
                    weights[f"{side}{int(index) + offset}.{kind}"] = weight
        for name in shared:
            del weights[name]
    if weights.keys() <= {"action_net.weight", "action_net.bias"}:
        # ARS's linear policy was once a bare layer.
        for name in list(weights):
            weights[name.replace(".", ".0.")] = weights.pop(name)


@contextmanager
def _no_larger_than(weights: Mapping[str, Tensor]) -> Iterator[None]:
    """Stops a file from describing a network far larger than the weights that it holds."""
    numbers = 4 * sum(weight.numel() for weight in weights.values()) + 100_000
    tensors = 4 * len(weights) + 100

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal numbers, tensors
        numbers -= 0 if isinstance(parameter, nn.UninitializedParameter) else parameter.numel()
        tensors -= 1
        if min(numbers, tensors) < 0:
            raise InputError("The file describes a network far larger than its weights.")

    with register_module_parameter_registration_hook(count):
        yield
