"""Copies of a module's tree. `deepcopy` fails on one that has kept a tensor with its graph."""

import copy
import inspect
import random
from collections import deque
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlxray._internal.errors import InputError

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)
_WRAPPERS = {
    "OptimizedModule": "_orig_mod",
    "DistributedDataParallel": "module",
    "DataParallel": "module",
}
"""What torch.compile and data parallelism put around a network, and where they keep it."""
_TORCHS_OWN = frozenset(vars(nn.Module()))
_LIBRARIES = ("torch.", "numpy", "gymnasium.", "builtins", "logging", "threading")
MOST_ENTRIES, MOST_NUMBERS = 256, 1 << 16
"""Anything larger, such as a replay buffer, is no state of a forward pass, and stays shared."""


def wrapped_name(module: nn.Module) -> str | None:
    return _wrapped_name(type(module))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _wrapped_name(module_class: type) -> str | None:
    kinds = [kind.__name__ for kind in module_class.__mro__]
    if "FullyShardedDataParallel" in kinds or "FSDPModule" in kinds:
        raise InputError("The network is sharded with FSDP, so no one process can run it alone.")
    return next((_WRAPPERS[kind] for kind in kinds if kind in _WRAPPERS), None)


def unwrapped(module: Any) -> Any:
    name = wrapped_name(module)
    return module if name is None else unwrapped(module._modules[name])


def module_copy(module: nn.Module, seen: dict[nn.Module, nn.Module]) -> nn.Module:
    """In eval mode, uncompiled and on one device. It shares the weights, and nothing that a forward
    pass may write to. `seen` gains each part's copy."""
    if module in seen:
        return seen[module]
    if name := wrapped_name(module):
        copied = seen[module] = module_copy(getattr(module, name), seen)
        if not hasattr(copied, name):  # The user's own `forward` may reach through the wrapper.
            vars(copied)[name] = copied
        return copied
    copied = seen[module] = object.__new__(type(module))
    state = vars(copied)
    state.update(vars(module), training=False)
    state["_modules"] = {
        k: m if m is None else module_copy(m, seen) for k, m in module._modules.items()
    }
    state["_buffers"] = own_buffers(module)
    state.pop("_compiled_call_impl", None)
    state["_forward_hooks"] = state["_forward_hooks"].copy()
    if not type(module).__module__.startswith("torch.nn."):
        for name in state.keys() - _TORCHS_OWN:
            state[name] = _private(state[name], seen, depth=2)
    return copied


def own_buffers(module: nn.Module) -> dict[str, Tensor | None]:
    """A running normaliser may update its buffers even in eval mode."""
    return {name: b if b is None else b.detach().clone() for name, b in module._buffers.items()}


def _private(value: Any, seen: dict[nn.Module, nn.Module], depth: int) -> Any:
    if value is None or isinstance(value, int | float | str | type | nn.Parameter):
        return value
    if isinstance(value, nn.Module):  # SB3 keeps its critics in a plain list too.
        return module_copy(value, seen)
    if isinstance(value, GENERATORS):
        return copy.deepcopy(value)
    if isinstance(value, Tensor):
        return value.detach().clone() if value.numel() <= MOST_NUMBERS else value
    if isinstance(value, np.ndarray):
        return value.copy() if value.size <= MOST_NUMBERS else value
    if not depth or callable(value):
        return value
    if isinstance(value, deque):
        return value.copy() if len(value) <= MOST_ENTRIES else value
    if type(value) in (list, tuple) and len(value) <= MOST_ENTRIES:
        return type(value)(_private(part, seen, depth - 1) for part in value)
    if type(value) is dict and len(value) <= MOST_ENTRIES:
        return {key: _private(part, seen, depth - 1) for key, part in value.items()}
    if _is_plain_class(type(value)) and hasattr(value, "__dict__"):  # type: ignore[arg-type]
        other = object.__new__(type(value))
        vars(other).update(_private(vars(value), seen, depth))
        return other
    return value


@lru_cache(maxsize=256)
def _is_plain_class(kind: type) -> bool:
    return (
        not kind.__module__.startswith(_LIBRARIES)
        and inspect.getattr_static(kind, "__new__") is object.__new__
        and not any(getattr(kind, special, None) for special in ("__del__", "__slots__"))
    )


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """Its `state_dict`, under the names of the plain network, so that one can load it."""
    return module_copy(module, {}).state_dict()


def with_own_weights(module: nn.Module) -> nn.Module:
    seen: dict[nn.Module, nn.Module] = {}
    whole = module_copy(module, seen)
    copies: dict[Tensor, nn.Parameter] = {}  # Tied weights stay tied.
    for copied in set(seen.values()):
        for weight in copied._parameters.values():
            if weight is not None and weight not in copies:
                copies[weight] = nn.Parameter(weight.detach().clone(), weight.requires_grad)
        copied._parameters = {
            name: w if w is None else copies[w] for name, w in copied._parameters.items()
        }
    return whole


def load_weights(module: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Either of the two may come from a compiled or a parallel network."""
    own = {name.replace("_orig_mod.", ""): name for name in module.state_dict()}
    named = {name.replace("_orig_mod.", ""): weight for name, weight in weights.items()}
    if not named.keys() & own.keys():
        named = {name.removeprefix("module."): weight for name, weight in named.items()}
    module.load_state_dict({own.get(name, name): weight for name, weight in named.items()})
